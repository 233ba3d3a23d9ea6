//go:build browser

package console_test

import (
	"testing"
	"time"

	"github.com/chromedp/chromedp/kb"
	"google.golang.org/protobuf/types/known/timestamppb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func (s scene) firstStep(t *testing.T) {
	b := s.visit(t, "")
	b.see("Schedule a first message", "The cluster is healthy", "curl "+s.url+"/morrow.v1.QueueService/Schedule")
	b.picture("empty")
	b.until(`() => {
		const [, url, body] = document.querySelector("pre").textContent.match(/^curl (\S+).* -d '(.*)'$/s);
		return fetch(url, {method: "POST", headers: {"content-type": "application/json"}, body});
	}`)
	b.see("public/default/greetings")
}

func (s scene) deleted(t *testing.T) {
	s.subscribe(t, "gone", "", "audit")
	b := s.visit(t, "topic?topic=gone")
	// The subscription goes at the last moment, when no look ahead could have helped.
	b.until(`() => {
		const real = fetch;
		return window.fetch = async (path, request) => {
			if (path.endsWith("/PutSubscription")) {
				await real(path.replace("Put", "Delete"), {...request, body: '{"topic":"gone","subscription":"audit"}'});
			}
			return real(path, request);
		};
	}`)
	b.press("Pause audit")
	b.press("Pause")
	b.see("Nothing changed: audit was deleted.", "No one has subscribed", "No sealed buckets")

	do(t, s.api.DeleteTopic, `"topic":"gone"`)
	b.see("There is no such topic")
	b.seeNo("No sealed buckets", "No one has subscribed", "does not exist")
	b.open(s.url + "/#/cluster?topic=gone")
	b.see("There is no such topic")
	b.seeNo("No sealed buckets")
}

func (s scene) lateness(t *testing.T) {
	s.schedule(t, "unpolled", due("", -90*time.Minute))
	s.schedule(t, "dying", due("", 0))
	s.kill(t, "dying", "", "")
	do(t, s.api.Reschedule, `"topic":"dying-default-DLQ","id":%q,"deliverAt":"2020-01-01T00:00:00Z"`, do(t, s.api.Peek, `"topic":"dying-default-DLQ"`).Messages[0].Id)
	b := s.visit(t, "?filter=unpolled")
	b.until(`() => document.querySelector("tbody .badge.bad")?.textContent.startsWith("1h 3")`)
	b.press("public/default/unpolled")
	b.see("No one has subscribed", "public/default/unpolled is 1h 3", "the oldest by 1h 3")
	b.open(s.url + "/#/topic?topic=dying-default-DLQ")
	b.see("wait here for a redrive")
	b.seeNo("Overdue", "late")
	do(t, s.api.DeleteTopic, `"topic":"unpolled"`)
}

func (s scene) chart(t *testing.T) {
	berlin := must(time.LoadLocation("Europe/Berlin"))(t)
	year, month, day := time.Now().In(berlin).Date()
	tomorrow, dayAfter := time.Date(year, month, day+1, 0, 0, 0, 0, berlin), time.Date(year, month, day+2, 0, 0, 0, 0, berlin)
	afternoon := time.Date(year, month, day+1, 14, 0, 0, 0, berlin)
	longDay := time.Date(2060, 10, 31, 0, 0, 0, 0, berlin)
	times := []time.Time{tomorrow.Add(-time.Millisecond), tomorrow, dayAfter.Add(-time.Millisecond), dayAfter, afternoon.Add(time.Hour), longDay.Add(24 * time.Hour)}
	for i := range 304 {
		times = append(times, afternoon.Add(time.Duration(i)*time.Second))
	}
	var messages []*morrowv1.NewMessage
	for _, at := range times {
		messages = append(messages, &morrowv1.NewMessage{DeliverAt: timestamppb.New(at)})
	}
	s.schedule(t, "calendar", messages...)

	b := s.visit(t, "topic?topic=calendar")
	b.see("Today", "Tomorrow")
	b.until(`date => {
		const day = document.querySelector(".days a[href$='" + date + "']");
		return day.textContent.endsWith(" 307") && (day.click() ?? true);
	}`, tomorrow.Format(time.DateOnly))
	b.see("307 messages due on", "The busiest hour is", "14:00 to 15:00", ": 304 messages")
	b.until(`() => document.querySelector(".bars").focus() ?? true`)
	b.keys(kb.ArrowRight)
	b.see("15:00 to 16:00", ": 1 message")
	b.keys("\r")
	b.see("1 message in all")

	b.onPhone()
	b.open(s.url + "/#/topic?topic=calendar&day=" + tomorrow.Format(time.DateOnly))
	b.tap(".bars > :last-child")
	b.see("23:00 to 00:00")
	b.tap(".readout a")
	b.see("1 message in all", "23:59:59")

	b.open(s.url + "/#/topic?topic=calendar&day=2060-10-31")
	b.see("1 message due on", "23:00 to 00:00")
	b.until(`() => document.querySelector(".bars").children.length === 25`)
	b.press("Year")
	b.see("309 messages due in these 12 months. 1 later.")
}

func (s scene) phone(t *testing.T) {
	s.subscribe(t, "pocket", "", "worker")
	b := s.visit(t, "topic?topic=pocket")
	b.onPhone()
	b.see("of 0 held")
	b.until(`() => {
		document.querySelector("[aria-label='Pause worker']").focus();
		getSelection().selectAllChildren(document.querySelector("th"));
		document.querySelector(".scroller").scrollLeft = 120;
		return true;
	}`)
	s.schedule(t, "pocket", due("", time.Hour))
	b.see("of 1 held")
	b.until(`() => document.querySelector(".scroller").scrollLeft === 120 && document.activeElement.ariaLabel === "Pause worker" && String(getSelection()) === "Name"`)
}
