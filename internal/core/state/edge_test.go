package state_test

import (
	"bytes"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

func TestSlotsCross65536(t *testing.T) {
	r := newReplica(t)
	billing, mail := r.subscribe("billing", keyShared), r.subscribe("mail", shared)
	r.do(schedule(make([]message, 65_535-4)...))
	r.do(&logv1.Purge{})
	r.do(schedule(slices.Repeat([]message{{Content: record.Content{OrderingKey: "x"}}}, 4)...))
	before := r.held(orders)
	if last := before[3].Slot; last != 65_535 {
		t.Fatalf("the last slot is %d", last)
	}

	// The retry is the first record across, and keeps its place in its lane.
	r.take(billing, "", 100, before[0])
	r.do(&logv1.Nack{Deliveries: firstDeliveries(billing, before[0]), Records: before[0].Append(nil), Delay: new(int64(0)), Create: settings.DefaultTopic()})
	r.do(schedule(message{}))
	all := r.held(orders)
	if all[4].Slot != 65_537 {
		t.Errorf("the slot after 65,535 is %d: a full container of a bitmap is slow to clear", all[4].Slot)
	}
	r.do(&logv1.Seal{})
	r.do(&logv1.Merge{Runs: []*logv1.Merge_Run{{Buckets: r.Buckets()}}})
	if r = r.restored(); !slices.EqualFunc(r.held(orders), all, sameRecord) {
		t.Fatalf("held %v, want %v", r.held(orders), all)
	}
	if r.take(billing, "", 100, all[1]) != 0 || r.take(billing, "", 100, all[4], all[1], all[2], all[3], all[5]) != 5 {
		t.Fatal("the retry does not lead its lane")
	}
	r.take(mail, "", 100, all...)
	r.do(&logv1.Ack{Deliveries: firstDeliveries(mail, all...)})
	r.do(&logv1.DeleteSubscription{Name: "billing"})
	if held := r.Topic(orders).Held; held != 0 || len(r.ledgers) != 0 {
		t.Errorf("%d are held in %d ledgers", held, len(r.ledgers))
	}
}

func TestAKeyThatIsReplacedAgainAndAgainKeepsTheMutableBucketSmall(t *testing.T) {
	r := newReplica(t)
	r.do(schedule(message{Content: record.Content{Key: "bystander"}}))
	c := schedule(slices.Repeat([]message{{Content: record.Content{Key: "debounce", Payload: make([]byte, 50)}}}, 50)...)
	c.Replace = true
	for range 100_000 / 50 {
		r.do(c)
		if got := r.Topic(orders).Mutable.Bytes(); got > 32<<10 {
			t.Fatalf("the mutable bucket has grown to %d bytes", got)
		}
	}
	if held := r.held(orders); len(held) != 2 || held[1].ID != (record.ID{Ledger: 3}) || len(r.ledgers) != 0 {
		t.Fatalf("held %v with %d ledgers, want the bystander and the last replacement", held, len(r.ledgers))
	}
	r.do(&logv1.Cancel{Keys: []string{"debounce", "bystander"}})
	if got := r.Topic(orders).Mutable.Bytes(); got != 0 {
		t.Errorf("%d bytes are left", got)
	}
}

func TestACommandOfANewerFormatStopsTheNodeBeforeItsEntryApplies(t *testing.T) {
	newer := &logv1.Command{}
	must(t, newer.UnmarshalVT(protowire.AppendBytes(protowire.AppendTag(nil, 999, protowire.BytesType), nil)))
	r := newReplica(t)
	_, _, err := r.Apply(&logv1.Entry{UnixNanos: r.nanos, Limits: r.limits, Commands: []*logv1.Command{command(orders, schedule(message{})), newer}})
	if err == nil || !strings.Contains(err.Error(), "upgrade") || r.TopicCount() != 0 {
		t.Errorf("got %v with %d topics", err, r.TopicCount())
	}
	if results, _ := r.apply(&logv1.Command{}); results[0].Err != nil {
		t.Errorf("a barrier: %v", results[0].Err)
	}
}

func TestAMalformedCommandIsRefusedAndChangesNothing(t *testing.T) {
	r := newReplica(t)
	sub := r.subscribe("billing", shared)
	r.do(schedule(message{Content: record.Content{Key: "k"}}, message{}))
	r.take(sub, "", 100, r.held(orders)[1])
	r.do(&logv1.Seal{})
	before := r.image()

	uneven := &logv1.Deliveries{Subscription: sub.Incarnation, Slots: []int64{2}, Numbers: []uint32{1, 1}}
	short, noWhen := schedule(message{}, message{}), schedule(message{})
	short.Bodies, noWhen.Whens = short.Bodies[:4], nil
	lookup, _ := r.search(orders, []string{"k"}, nil, "")
	for i, op := range []proto.Message{
		short, noWhen,
		&logv1.Lease{Subscription: sub.Incarnation, Slots: []int64{1}},
		&logv1.Ack{Deliveries: uneven}, &logv1.Release{Deliveries: uneven}, &logv1.Extend{Deliveries: uneven},
		&logv1.Nack{Deliveries: firstDeliveries(sub, r.held(orders)[1]), Create: settings.DefaultTopic()},
		&logv1.Reschedule{Key: "k", Lookup: lookup},
		&logv1.Redrive{Subscription: sub.Incarnation, Records: []byte{9}},
		&logv1.Place{Hosts: []string{"a"}},
	} {
		if results, _ := r.apply(command(orders, op)); results[0].Err == nil || !bytes.Equal(r.image(), before) {
			t.Fatalf("%d: %T gave %v, or changed the state", i, op, results[0].Err)
		}
	}
}

func TestATrackerAnswersWithOneRangeWhereverItsEntriesLie(t *testing.T) {
	r, s := newReplica(t), settings.DefaultTopic()
	s.CallerIds = true
	r.do(&logv1.PutTopic{Settings: s})
	sub := r.subscribe("billing", shared)
	for _, entry := range []uint32{8, 1, 5, 2, 7, 3, 6, 4} {
		if r.do(schedule(message{id: &logv1.ID{Ledger: 7, Entry: entry}})); entry == 2 {
			r.do(&logv1.Seal{})
		}
	}
	r.take(sub, "", 100, r.held(orders)[2:6]...)
	if got := r.Topic(orders).HeldEntries(7, 0, 1<<32-1).ToArray(); !slices.Equal(got, []uint32{1, 2, 3, 4, 5, 6, 7, 8}) {
		t.Errorf("held entries: %v", got)
	}
}

func TestATopicHasAtMostAThousandSubscriptions(t *testing.T) {
	r := newReplica(t)
	for i := range 1000 {
		r.subscribe(fmt.Sprint(i), shared)
	}
	results, _ := r.apply(command(orders, &logv1.PutSubscription{Name: "more", Settings: settings.DefaultSubscription(orders, "more")}))
	if err := results[0].Err; err == nil || !strings.Contains(err.Error(), "1000 subscriptions") {
		t.Errorf("got %v", err)
	}
}

func TestASnapshotThatIsCutShortDoesNotRestore(t *testing.T) {
	r := newReplica(t)
	r.subscribe("billing", shared)
	r.repeats("request")
	image := r.image()
	for n := range image {
		if _, err := state.Restore(bytes.NewReader(image[:n])); err == nil {
			t.Fatalf("%d of %d bytes restored", n, len(image))
		}
	}
}
