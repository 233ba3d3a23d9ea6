//go:build browser

package console_test

import (
	"context"
	"fmt"
	"strings"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func (s scene) findMoveCancel(t *testing.T) {
	id := s.schedule(t, "orders", &morrowv1.NewMessage{Key: "order-17", Payload: []byte(`{"order":9007199254740993}`), Delay: durationpb.New(time.Hour)})
	get := &morrowv1.GetRequest{Topic: "orders", Id: id}
	b := s.visit(t, "")
	b.press("public/default/orders")
	b.see("1 message due in these 24 hours")
	b.search("order-17\r")
	b.see(`"order": 9007199254740993`, "waiting")

	b.press("Reschedule")
	b.set("dialog[open] input", "2060-01-31T17:30:05")
	b.keys("\r")
	b.see("It was moved to 2060-01-31 17:30:05 GMT+1")
	if due := must(s.api.Get(t.Context(), get))(t).Message.DeliverAt.AsTime(); !due.Equal(time.Date(2060, 1, 31, 16, 30, 5, 0, time.UTC)) {
		t.Errorf("the message is due at %s", due)
	}
	b.set("[aria-label='Time zone']", "UTC")
	b.see("2060-01-31 16:30:05 UTC")
	b.set("[aria-label='Time zone']", "")

	b.press("Cancel")
	b.see("Cancel this message?")
	b.keys("\r") // goes back
	b.until(`() => !document.querySelector("dialog[open]")`)
	must(s.api.Get(t.Context(), get))(t)

	// The first answer is lost. Only with the same request id does the second try learn the true outcome.
	b.loseAnswers("Cancel", 1)
	b.press("Cancel")
	b.press("Cancel the message")
	b.see("The node does not answer", "This may have taken effect")
	b.press("Cancel the message")
	b.see("Cancelled. No one has received it.", "No such message is held")
	if _, err := s.api.Get(t.Context(), get); connect.CodeOf(err) != connect.CodeNotFound {
		t.Errorf("after the cancel, Get gave %v", err)
	}
}

func (s scene) findAll(t *testing.T) {
	out := s.schedule(t, "twice", due("order-1", 0))
	s.poll(t, "twice", "", 1)
	waiting := s.schedule(t, "twice", due("order-1", time.Hour))
	b := s.visit(t, "topic?topic=twice")
	b.search("order-1 \r")
	b.see("2 held messages", out, waiting, "leased", "not yet due")
	b.press(out)
	b.see("gone out")
	b.search(" " + waiting + " \r")
	b.see("Deliver now")
}

func (s scene) retriedOnce(t *testing.T) {
	s.subscribe(t, "retried", "", "a", "b")
	s.schedule(t, "retried", due("the-retried", 0))
	s.nack(t, "retried", "a", `"delay":"3600s"`)
	s.nack(t, "retried", "b", `"delay":"7200s"`)
	b := s.visit(t, "messages?topic=retried")
	b.see("the-retried", "1 message in all")
}

func (s scene) clockChange(t *testing.T) {
	secondTime := time.Date(2060, 10, 31, 1, 30, 0, 0, time.UTC) // that Berlin's clocks show 02:30
	s.schedule(t, "clocks", &morrowv1.NewMessage{Key: "k", DeliverAt: timestamppb.New(secondTime)})
	b := openTab(t, s.browser)
	b.open(s.url + "/#/message?topic=clocks&find=k")
	b.press("Reschedule")
	b.see("The clocks show that time twice")
	b.press("Reschedule")
	b.see("It was moved to 2060-10-31 02:30:00 GMT+1")

	const heldBack = `() => !document.querySelector("dialog[open] form").checkValidity()`
	b.press("Reschedule")
	b.set("dialog[open] input", "2060-03-28T02:30")
	b.see("A clock change skips that time")
	b.until(heldBack)
	b.set("dialog[open] input", "2060-10-31T02:15")
	b.until(heldBack)
	b.set("dialog[open] select", "2060-10-31T00:15:00.000Z")
	b.press("Reschedule")
	b.see("It was moved to 2060-10-31 02:15:00 GMT+2")
}

func (s scene) reschedule(t *testing.T) {
	do(t, s.api.PutTopic, `"topic":"moved","config":{"ttl":"3600s","maxDelay":"1500000000s"}`)
	id := s.schedule(t, "moved", due("k", time.Hour))
	b := s.visit(t, "message?topic=moved&id="+id, "status of 400")
	b.press("Reschedule")
	b.set("dialog[open] input", "2020-01-31T12:00")
	b.see("The message will be dropped", "ttl drops what is still waiting 1h after")
	b.until(`() => {
		const input = document.querySelector("dialog[open] input");
		input.value = new Date(Date.now() - 600_000).toLocaleString("sv-SE").replace(" ", "T");
		return input.dispatchEvent(new Event("input"));
	}`)
	b.see("That time has passed", "after its due time, which leaves")
	b.set("dialog[open] input", "2110-01-31T12:00")
	b.seeNo("will be dropped", "has passed")
	b.press("Reschedule")
	b.see("That time is too far ahead")
	b.seeNo("deliverAt")

	// Both tries take effect. The third must not get the first one's answer and change nothing.
	b.loseAnswers("Reschedule", 2)
	for _, year := range []int{2060, 2061, 2060} {
		b.until(`() => !document.querySelector("[aria-busy=true]")`)
		b.set("dialog[open] input", fmt.Sprint(year, "-01-31T12:00"))
		b.press("Reschedule")
		b.eventually(func(context.Context) error {
			if at := do(t, s.api.Get, `"topic":"moved","id":%q`, id).Message.DeliverAt.AsTime(); at.Year() != year {
				return fmt.Errorf("the message is due at %s, not in %d", at, year)
			}
			return nil
		})
	}
	b.see("It was moved to 2060-01-31 12:00:00")
}

func (s scene) download(t *testing.T) {
	// The versions differ only beyond what the page shows of them.
	replace := func(ending string) string {
		payload := []byte(strings.Repeat("x\n", 1<<15) + ending)
		return must(s.api.Schedule(t.Context(), &morrowv1.ScheduleRequest{
			Topic: "files", OnConflict: morrowv1.OnConflict_ON_CONFLICT_REPLACE,
			Messages: []*morrowv1.NewMessage{{Key: "k", Payload: payload, Delay: durationpb.New(time.Hour)}},
		}))(t).Results[0].Id
	}
	first := replace("old")
	b := s.visit(t, "message?topic=files&find=k")
	b.see(first, "Download")
	b.see(replace("new"))
	b.until(`() => URL.createObjectURL = blob => (blob.text().then(text => window.saved = text), "#")`)
	b.until(`() => HTMLAnchorElement.prototype.click = () => {}`)
	b.press("Download")
	b.until(`() => window.saved?.endsWith("new")`)
}
