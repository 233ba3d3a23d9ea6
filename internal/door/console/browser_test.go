//go:build browser

package console_test

import (
	"context"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/url"
	"os"
	"path/filepath"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	_ "github.com/morrow/morrow/internal/node" // so that a change to it voids cached results
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// scene is a browser and a follower of three nodes without tokens.
type scene struct {
	browser context.Context
	cluster *testcluster.Test
	api     testcluster.Client
	node    string
	url     string
}

func TestInChromium(t *testing.T) {
	c := testcluster.New(t, testcluster.Options{Nodes: 3})
	follower := c.Follower()
	s := scene{startBrowser(t), c, follower.GRPC(), follower.ID, follower.URL()}
	t.Run("a message is found by key, moved and cancelled", s.findMoveCancel)
	t.Run("so is one that SQS sent", s.sqsMessage)
	t.Run("a time at a clock change is never guessed", s.clockChange)
	t.Run("a page offers and does only what still applies", s.stalePage)
	t.Run("a dead letter is read and redriven", s.redrive)
	t.Run("markup shows as text", s.markup)
	t.Run("a page of another origin changes nothing", s.foreignPage)
	t.Run("a token with few rights gets what it may see", s.tokens)
	t.Run("an operator goes through every page", s.tour)
}

// must stops the test at a failed call: must(call())(t).
func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func (s scene) schedule(t *testing.T, topic string, messages ...*morrowv1.NewMessage) string {
	t.Helper()
	return must(s.api.Schedule(t.Context(), &morrowv1.ScheduleRequest{Topic: topic, Messages: messages}))(t).Results[0].Id
}

func (s scene) poll(t *testing.T, topic, subscription string, most int32) []*morrowv1.Message {
	t.Helper()
	return must(s.api.Poll(t.Context(), &morrowv1.PollRequest{
		Topic: topic, Subscription: subscription, Max: most, Wait: durationpb.New(time.Minute), Lease: durationpb.New(time.Hour),
	}))(t).Messages
}

// kill turns the next message that is due into a dead letter.
func (s scene) kill(t *testing.T, topic, subscription, reason string) {
	t.Helper()
	receipts := []string{s.poll(t, topic, subscription, 1)[0].Receipt}
	must(s.api.Nack(t.Context(), &morrowv1.NackRequest{Topic: topic, Subscription: subscription, Receipts: receipts, DeadLetter: true, Reason: reason}))(t)
}

func (s scene) findMoveCancel(t *testing.T) {
	id := s.schedule(t, "orders", &morrowv1.NewMessage{Key: "order-17", Payload: []byte(`{"order":9007199254740993}`), Delay: durationpb.New(time.Hour)})
	get := &morrowv1.GetRequest{Topic: "orders", Id: id}
	b := openTab(t, s.browser, "status of 404")
	b.open(s.url)
	b.press("public/default/orders")
	b.see("About 1 message in the next day")
	b.search("order-17\r")
	b.see(`"order": 9007199254740993`, "waiting")

	b.press("Reschedule")
	b.set("dialog input", "2060-01-31T17:30:05")
	b.keys("\r")
	b.see("It is now due at 2060-01-31 17:30:05 GMT+1")
	if due := must(s.api.Get(t.Context(), get))(t).Message.DeliverAt.AsTime(); !due.Equal(time.Date(2060, 1, 31, 16, 30, 5, 0, time.UTC)) {
		t.Errorf("the message is due at %s", due)
	}
	b.set("[aria-label='Time zone']", "UTC")
	b.see("2060-01-31 16:30:05 UTC")
	b.set("[aria-label='Time zone']", "")

	b.press("Cancel")
	b.see("Cancel this message?")
	b.keys("\r") // goes back
	b.until(`() => !document.querySelector("dialog")`)
	must(s.api.Get(t.Context(), get))(t)

	// The first answer is lost. Only with the same request id does the second try learn the true outcome.
	b.until(`() => {
		const real = fetch;
		return window.fetch = async (...request) => {
			const response = await real(...request);
			if (!request[0].endsWith("/Cancel")) return response;
			window.fetch = real;
			throw new TypeError("lost");
		};
	}`)
	b.press("Cancel")
	b.press("Cancel the message")
	b.see("The node does not answer")
	b.press("Cancel the message")
	b.see("Cancelled. No one has received it.", "No such message is held")
	if _, err := s.api.Get(t.Context(), get); connect.CodeOf(err) != connect.CodeNotFound {
		t.Errorf("after the cancel, Get gave %v", err)
	}
}

func (s scene) clockChange(t *testing.T) {
	secondTime := time.Date(2060, 10, 31, 1, 30, 0, 0, time.UTC) // that Berlin's clocks show 02:30
	s.schedule(t, "clocks", &morrowv1.NewMessage{Key: "k", DeliverAt: timestamppb.New(secondTime)})
	b := openTab(t, s.browser)
	b.open(s.url + "/#/message?topic=clocks&find=k")
	b.press("Reschedule")
	b.see("The clocks show that time twice")
	b.press("Reschedule")
	b.see("It is now due at 2060-10-31 02:30:00 GMT+1")

	const heldBack = `() => !document.querySelector("dialog form").checkValidity()`
	b.press("Reschedule")
	b.set("dialog input", "2060-03-28T02:30")
	b.see("A clock change skips that time")
	b.until(heldBack)
	b.set("dialog input", "2060-10-31T02:15")
	b.until(heldBack)
	b.set("dialog select", "2060-10-31T00:15:00.000Z")
	b.press("Reschedule")
	b.see("It is now due at 2060-10-31 02:15:00 GMT+2")
}

func (s scene) stalePage(t *testing.T) {
	const topic = "stale"
	must(s.api.PutSubscription(t.Context(), &morrowv1.PutSubscriptionRequest{Topic: topic, Subscription: "audit"}))(t)
	s.schedule(t, topic, &morrowv1.NewMessage{Key: "due"})
	b := openTab(t, s.browser)
	b.open(s.url + "/#/message?topic=stale&find=due")
	b.see("Reschedule")
	b.until(`() => !document.body.innerText.includes("Deliver now")`)

	b.press("Overview")
	b.press("Pause audit")
	must(s.api.DeleteSubscription(t.Context(), &morrowv1.DeleteSubscriptionRequest{Topic: topic, Subscription: "audit"}))(t)
	b.press("Pause")
	b.see("Nothing changed: audit was deleted.", "No one has subscribed")
}

func (s scene) redrive(t *testing.T) {
	id := s.schedule(t, "invoices", &morrowv1.NewMessage{Key: "invoice-1"}, &morrowv1.NewMessage{Key: "invoice-2"})
	s.kill(t, "invoices", "", "the card was declined")
	s.kill(t, "invoices", "", "no such customer")
	b := openTab(t, s.browser, "status of 404")
	b.open(s.url + "/#/message?topic=invoices&find=invoice-1")
	b.see("That key is among the dead letters")
	b.press("Dead letters")
	b.see("the card was declined", "no such customer")
	b.press("Redrive") // the first row's
	b.see("Redrive this dead letter?")
	b.press("Redrive")
	b.see("1 message went back to default.", "default (1)")
	if got := s.poll(t, "invoices", "", 10); len(got) != 1 || got[0].Id != id || got[0].Attempt != 1 {
		t.Errorf("after the redrive, Poll gave %v", got)
	}
}

func (s scene) markup(t *testing.T) {
	markup := func(place string) string { return `<b class="markup">` + place + `</b><script>throw 1</script>&amp;#` }
	message := &morrowv1.NewMessage{Key: markup("key"), Payload: []byte(markup("payload")), Properties: map[string]string{markup("name"): markup("value")}}
	s.schedule(t, "markup", message)
	s.kill(t, "markup", "", markup("reason"))
	s.schedule(t, "markup", message)

	b := openTab(t, s.browser, "status of 400")
	asText := func(texts ...string) {
		t.Helper()
		b.see(texts...)
		b.until(`() => !document.querySelector(".markup")`)
	}
	b.open(s.url + "/#/messages?topic=markup")
	asText(markup("key"), markup("payload"))
	b.set("input[type=search]", markup("key"))
	b.press("Find")
	asText(markup("key"), markup("payload"), markup("name"), markup("value"))
	b.press("Hex")
	asText("0000  3c 62 20 63")
	b.press("Cancel")
	asText("Cancel this message?")
	b.press("Go back")
	b.press("Dead letters")
	asText(markup("key"), markup("reason"))
	b.open(s.url + "/#/topic?topic=" + url.QueryEscape(markup("topic")))
	asText(markup("topic"), "The node refused this")
}

func (s scene) foreignPage(t *testing.T) {
	s.schedule(t, "guarded", &morrowv1.NewMessage{Delay: durationpb.New(time.Hour)})
	site := httptest.NewServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		fmt.Fprint(w, `<!doctype html><link rel="icon" href="data:,"><title>Another site</title>`)
	}))
	defer site.Close()
	const send = `(url, mode, type) => fetch(url, {method: "POST", mode, body: new Blob(['{"topic":"guarded"}'], {type})}).catch(() => {})`
	purge := s.url + "/morrow.v1.AdminService/PurgeTopic"
	held := func() int64 {
		return must(s.api.GetTopic(t.Context(), &morrowv1.GetTopicRequest{Topic: "guarded"}))(t).Held
	}

	b := openTab(t, s.browser, "Failed to load resource", "blocked by CORS policy", "frame-ancestors")
	b.open(site.URL)
	b.until(send, purge, "cors", "application/json")
	b.waitForLog("blocked by CORS policy", 1)
	// These need no preflight, and so reach the node.
	for i, contentType := range []string{"text/plain", "application/json", ""} {
		b.until(send, purge, "no-cors", contentType)
		b.waitForLog("status of 403", i+1)
	}
	b.until(`src => document.body.appendChild(Object.assign(document.createElement("iframe"), {src}))`, s.url)
	b.waitForLog("frame-ancestors", 1)
	if held() != 1 {
		t.Fatal("the other site has purged the topic")
	}

	b.open(s.url)
	b.until(send, purge, "cors", "application/json")
	b.eventually(func(context.Context) error {
		if n := held(); n != 0 {
			return fmt.Errorf("the same call from the console's origin has left %d", n)
		}
		return nil
	})
}

func (s scene) tokens(t *testing.T) {
	const admin, producer = "the-admins-own-token", "the-producers-own-token"
	file := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(file, []byte(admin+" admin:*\n"+producer+" produce:shop\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	node := testcluster.New(t, testcluster.Options{Flags: []string{"--auth-file", file}, Token: admin}).Leader()
	s.api = node.GRPC()
	for _, topic := range []string{"shop/eu/orders", "bank/eu/secrets"} {
		s.schedule(t, topic, &morrowv1.NewMessage{Delay: durationpb.New(time.Hour)})
	}

	b := openTab(t, s.browser, "status of 401", "status of 403")
	b.open(node.URL() + "/#/topic?topic=shop/eu/orders")
	b.see("This node wants a token")
	b.keys("a-wrong-token\r")
	b.see("The node does not know that token")
	b.picture("sign-in")
	b.keys(producer + "\r")
	b.see("About 1 message in the next day")
	b.press("Messages")
	b.see("Your token does not allow this", "consume")
	b.press("Topics")
	b.see("Nothing is late", "shop/eu/orders")
	b.until(`token => !document.body.innerText.includes("secrets") && !location.href.includes(token)`, producer)
	b.press("Sign out")
	b.see("This node wants a token")
	b.until(`() => !document.body.innerText.includes("orders")`)
}
