//go:build browser

package console_test

import (
	"flag"
	"fmt"
	"math"
	"math/rand/v2"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/chromedp/chromedp"
	"golang.org/x/sync/errgroup"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

var (
	pictures = flag.String("pictures", "", "a folder that gets a picture of each page")
	topics   = flag.Int("topics", 120, "how many small topics the tour adds; at least 50")
)

const reminders = "shop/mail/reminders"

// picture keeps the page as a desktop and a phone show it, if pictures are wanted.
func (b *tab) picture(name string) {
	if *pictures == "" {
		return
	}
	keep := func(name string) {
		png := must(chromedp.Run(b.ctx, chromedp.FullScreenshot(100)))(b.t)
		if err := os.WriteFile(filepath.Join(*pictures, name+".png"), png, 0o600); err != nil {
			b.t.Fatal(err)
		}
	}
	keep(name)
	b.onPhone()
	keep(name + "-phone")
	b.do(chromedp.EmulateViewport(1280, 800))
}

// stock fills the cluster as a shop would: reminders that come due in daily waves, some
// with workers and some dead, a topic that is late, and many small ones.
func (s scene) stock(t *testing.T) {
	must(s.api.PutTopic(t.Context(), &morrowv1.PutTopicRequest{
		Topic: reminders, Config: &morrowv1.TopicConfig{MinIndexCountPerBucket: new(int32(5000)), MaxEntriesPerLedger: new(int32(5000))},
	}))(t)
	for _, name := range []string{"mailer", "audit"} {
		must(s.api.PutSubscription(t.Context(), &morrowv1.PutSubscriptionRequest{Topic: reminders, Subscription: name}))(t)
	}
	random, order := rand.New(rand.NewPCG(1, 2)), 0
	batch := func(n int, hours, spread float64) (messages []*morrowv1.NewMessage) {
		for range n {
			order++
			due := time.Now().Add(time.Duration((hours + spread*math.Sqrt(random.Float64()*random.Float64())) * float64(time.Hour)))
			messages = append(messages, &morrowv1.NewMessage{
				Key: fmt.Sprint("order-", order), DeliverAt: timestamppb.New(due), Properties: map[string]string{"locale": "de-DE", "template": "cart-reminder"},
				Payload: fmt.Appendf(nil, `{"order":%d,"to":"customer-%d@example.com","items":[{"sku":"A-%d","quantity":2}]}`, order, random.IntN(9000), random.IntN(900)),
			})
		}
		return messages
	}
	s.schedule(t, reminders, batch(16, 0, 0)...)
	for _, reason := range []string{"550 mailbox unavailable", "timeout after 30s", "template cart-reminder has no locale pt-BR"} {
		s.kill(t, reminders, "mailer", reason)
	}
	s.poll(t, reminders, "mailer", 13)
	s.poll(t, reminders, "audit", 16)
	for _, wave := range [][2]float64{{0.2, 12}, {7, 17}, {15, 6}, {20, 40}} {
		s.schedule(t, reminders, batch(5000, wave[0], wave[1])...)
	}
	s.schedule(t, "shop/payments/retries", batch(340, -0.4, 1)...)

	var group errgroup.Group
	group.SetLimit(200)
	for i := range *topics {
		request := &morrowv1.ScheduleRequest{
			Topic: fmt.Sprintf("tenant-%05d/jobs/exports", i), Messages: []*morrowv1.NewMessage{{Delay: durationpb.New(time.Duration(i+1) * time.Hour)}},
		}
		group.Go(func() error {
			_, err := s.api.Schedule(t.Context(), request)
			return err
		})
	}
	if err := group.Wait(); err != nil {
		t.Fatal(err)
	}
}

func (s scene) tour(t *testing.T) {
	s.stock(t)
	describe := func() *morrowv1.GetTopicResponse {
		return must(s.api.GetTopic(t.Context(), &morrowv1.GetTopicRequest{Topic: reminders}))(t)
	}
	b := openTab(t, s.browser, "status of 404")
	began := time.Now()
	b.open(s.url)
	b.see(" late", "page 1 of")
	t.Logf("the first page took %s with over %d topics", time.Since(began), *topics)
	b.until(`() => document.querySelectorAll("tbody tr").length === 50 && document.querySelector("tbody tr:first-child .badge.bad")`)
	b.picture("topics")
	b.press("Next page")
	b.see("page 2 of")
	b.search("mail/")
	b.see("2 topics", "reminders-mailer-DLQ")

	b.press(reminders)
	b.see("in these 24 hours", "Each bar spans")
	b.picture("topic")
	b.set("[aria-label=Theme]", "dark")
	b.press("Month")
	b.see("messages due in these 31 days")
	b.picture("topic-dark")
	b.set("[aria-label=Theme]", "")
	b.press("Pause audit")
	b.press("Pause")
	b.see("Paused audit.", "Resume")
	if audit := describe().Subscriptions[0]; !audit.Config.GetPaused() {
		t.Errorf("not paused: %v", audit)
	}

	b.set("[aria-label='Time zone']", "UTC")
	b.press("Day")
	b.see("in these 24 hours", "by due time, in UTC")
	b.until(`() => window.middle = document.querySelector(".bars").getBoundingClientRect().y + 100`)
	b.do(chromedp.MouseClickXY(600, must(chromedp.Run(b.ctx, chromedp.Evaluate[float64]("middle")))(t)))
	b.see("In due order", "Next page")
	b.until(`() => location.hash.includes("from=") && !document.body.innerText.includes("leased")`)
	b.set("[aria-label='Time zone']", "")

	b.press("Messages")
	b.see("order-16", "leased")
	b.picture("messages")
	b.press("Next page")
	b.see("First page")
	b.search("order-17\r")
	b.see("cart-reminder", "In each subscription")
	b.picture("message")
	b.press("Deliver now")
	b.picture("dialog")
	b.press("Deliver now")
	b.see("It was moved to")
	if got := s.poll(t, reminders, "mailer", 1); len(got) != 1 || got[0].Key != "order-17" {
		t.Errorf("after Deliver now, Poll gave %v", got)
	}
	b.press("Dead letters")
	b.see("550 mailbox unavailable")
	b.picture("dead-letters")

	b.press("Cluster")
	bucket := describe().Buckets[0]
	b.until(`name => {
		const move = document.querySelector("[aria-label='" + name + "']");
		return move && (move.click(), move.click(), true);
	}`, "Move bucket "+bucket.Id)
	b.see("New node")
	b.until(`() => document.querySelectorAll("dialog").length === 1`)
	b.press("Move")
	b.see("is now served by")
	if after := describe().Buckets[0]; after.Node == bucket.Node {
		t.Errorf("the bucket is still on %s", after.Node)
	}
	b.press("Drain " + s.node.ID)
	b.press("Drain")
	b.see("End drain")
	b.picture("cluster")
	b.press("End drain " + s.node.ID)
	b.press("End drain")
	b.see("is back in service")
}
