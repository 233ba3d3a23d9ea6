//go:build browser

package console_test

import (
	"context"
	"fmt"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/base/certs/certstest"
	_ "github.com/morrow/morrow/internal/node" // so that a change to it voids cached results
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// scene is a browser and a follower of three nodes without tokens.
type scene struct {
	browser context.Context
	cluster *testcluster.Test
	node    *testcluster.Node
	api     testcluster.Client
	url     string
}

func TestInChromium(t *testing.T) {
	authority := certstest.NewAuthority(t)
	files := authority.Issue(t, t.TempDir(), "127.0.0.1")
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{"--push-allow=127.0.0.1"}})
	follower := c.Follower()
	s := scene{startBrowser(t, files), c, follower, follower.GRPC(), follower.URL()}
	t.Run("an empty node shows a first step that works", s.firstStep)
	t.Run("a message is found by key, moved and cancelled", s.findMoveCancel)
	t.Run("so is one that SQS sent", s.sqsMessage)
	t.Run("Find shows every held message with a pasted key", s.findAll)
	t.Run("a message that two subscriptions retry is listed once", s.retriedOnce)
	t.Run("a time at a clock change is never guessed", s.clockChange)
	t.Run("Reschedule warns of the past, and reports the time that stands", s.reschedule)
	t.Run("Download gives the bytes of the message that is shown", s.download)
	t.Run("what was deleted meanwhile stays deleted, and the page says so", s.deleted)
	t.Run("a dead letter is found, told for what it is and redriven", s.deadLetter)
	t.Run("topics that share a dead-letter topic keep their letters apart", s.sharedLetters)
	t.Run("Redrive is offered only for what it can move", s.immovableLetters)
	t.Run("the list and a topic's page agree on lateness", s.lateness)
	t.Run("bars follow the calendar, and open what they count", s.chart)
	t.Run("a refresh on a phone keeps the scroll, the focus and the selection", s.phone)
	t.Run("a series shows its next times, and a tag its messages", s.seriesAndTags)
	t.Run("history is read and replayed", s.history)
	t.Run("push shows its last errors", s.push)
	t.Run("cold bytes, a standby's lag and a fence are shown", s.objectStore)
	t.Run("an older format offers the upgrade, until it is done", s.format)
	t.Run("markup shows as text", s.markup)
	t.Run("a page of another origin changes nothing", s.foreignPage)
	t.Run("over TLS, each right gets its own pages and buttons", func(t *testing.T) { s.rights(t, authority, files) })
	t.Run("an operator goes through every page", s.tour)
	t.Run("the figures of a frozen node are stale", s.frozen)
	t.Run("a node with no majority names those that it cannot reach", s.noMajority)
	t.Run("a follower's page outlasts a change of leader", s.leaderChange)
	t.Run("groups and partitions are shown", s.groups)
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

type request[R any] interface {
	*R
	proto.Message
}

// do makes a call whose request is written as the members of a JSON object.
func do[R, A any, P request[R]](t *testing.T, method func(context.Context, P) (A, error), members string, args ...any) A {
	t.Helper()
	req := P(new(R))
	if err := protojson.Unmarshal(fmt.Appendf(nil, "{"+members+"}", args...), req); err != nil {
		t.Fatal(err)
	}
	return must(method(t.Context(), req))(t)
}

// due is a message that comes due after a delay, which may be negative.
func due(key string, delay time.Duration) *morrowv1.NewMessage {
	return &morrowv1.NewMessage{Key: key, DeliverAt: timestamppb.New(time.Now().Add(delay))}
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

// nack gives back the next message that is due.
func (s scene) nack(t *testing.T, topic, subscription, how string) {
	t.Helper()
	do(t, s.api.Nack, `"topic":%q,"subscription":%q,"receipts":[%q],%s`, topic, subscription, s.poll(t, topic, subscription, 1)[0].Receipt, how)
}

// kill turns the next message that is due into a dead letter.
func (s scene) kill(t *testing.T, topic, subscription, reason string) {
	t.Helper()
	s.nack(t, topic, subscription, fmt.Sprintf(`"deadLetter":true,"reason":%q`, reason))
}

// subscribe takes the members of a config.
func (s scene) subscribe(t *testing.T, topic, config string, names ...string) {
	t.Helper()
	for _, name := range names {
		do(t, s.api.PutSubscription, `"topic":%q,"subscription":%q,"config":{%s}`, topic, name, config)
	}
}

// visit opens a tab at a page of the console. A topic or message that is looked for in vain is a 404.
func (s scene) visit(t *testing.T, page string, expected ...string) *tab {
	t.Helper()
	b := openTab(t, s.browser, append(expected, "status of 404")...)
	b.open(s.url + "/#/" + page)
	return b
}
