package state_test

import (
	"bytes"
	"cmp"
	"errors"
	"flag"
	"fmt"
	"math/rand/v2"
	"reflect"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

var seeds = flag.Uint64("seeds", 20, "how many random histories to run beside the model")

const historySteps = 500

// layout is all that decides where records lie, and that no caller should notice.
type layout struct {
	perBucket, perSegment, buckets int32
	sealBytes                      int64
	upkeepEvery                    int // steps between seals, merges and moves, on average
}

var layouts = []layout{
	{perBucket: 1, perSegment: 1, buckets: -1, sealBytes: 1, upkeepEvery: 1 << 30}, // buckets of one message
	{perBucket: 1, perSegment: 2, buckets: 2, sealBytes: 1 << 30, upkeepEvery: 2},
	{perBucket: 4, perSegment: 3, buckets: 3, sealBytes: 600, upkeepEvery: 4},
	{perBucket: 1, perSegment: 1, buckets: 8, sealBytes: 1, upkeepEvery: 3},
	{perBucket: 50_000, perSegment: -1, buckets: 64, sealBytes: 1 << 30, upkeepEvery: 1 << 30}, // never sealed
}

func TestRandomHistoriesMatchTheModel(t *testing.T) {
	seen, ran := map[string]bool{}, uint64(0)
	for seed := range *seeds {
		t.Run(fmt.Sprint("seed ", seed), func(t *testing.T) {
			runHistory(t, seed, layouts[seed%uint64(len(layouts))], nil, seen)
			ran++
		})
	}
	if ran < *seeds {
		return // a failure, or -run, left some out
	}
	wanted := []string{
		"stale lookup", "old lookup accepted", "repeat", "duplicate", "replaced", "lost", "dead letter", "redriven", "expired",
		"REASON_QUOTA_EXCEEDED", "REASON_DELAY_TOO_LONG", "REASON_PAYLOAD_TOO_LARGE", "REASON_REQUEST_ID_REUSED", "REASON_INVALID_ID",
		"REASON_REQUEST_ID_FORGOTTEN", "REASON_INCOMPLETE", "REASON_NO_LEADER", "REASON_NODE_TOO_OLD", "upgraded", "REASON_WRONG_TOPIC_KIND", "REASON_TOPIC_NOT_FOUND", "REASON_SUBSCRIPTION_NOT_FOUND",
		"cold history", "several objects", "tombstone",
		"recurred", "replayed", "cancelled by tag", "OUTCOME_ACKED", "OUTCOME_DEAD_LETTERED", "OUTCOME_CANCELLED", "OUTCOME_REPLACED", "OUTCOME_EXPIRED",
		shared.String(), exclusive.String(), failover.String(), keyShared.String(),
	}
	for i := range ops().Fields().Len() {
		// Those of the catalogue have a model of their own.
		if name := string(ops().Fields().Get(i).Name()); name != "catalogue" && name != "adopt" {
			wanted = append(wanted, name)
		}
	}
	for _, event := range wanted {
		if !seen[event] {
			t.Errorf("no history had: %s", event)
		}
	}
}

func TestOneHistoryGivesTheSameDeliveriesAtAnyBucketAndSegmentSize(t *testing.T) {
	const seed = 1000
	want := runHistory(t, seed, layouts[0], files{}, map[string]bool{})
	if len(want) < 50 {
		t.Fatalf("only %d deliveries", len(want))
	}
	for _, l := range layouts[1:] {
		if got := runHistory(t, seed, l, files{}, map[string]bool{}); !slices.Equal(got, want) {
			t.Errorf("with %+v:\n%s\nwith buckets of one message:\n%s", l, strings.Join(got, "\n"), strings.Join(want, "\n"))
		}
	}
}

// history runs one log on the model, on a replica, and on a twin that is restored from it now and then.
type history struct {
	proposer
	t          *testing.T
	twin       *replica
	upkeep     *rand.Rand
	left       map[uint64]backlogPast // by subscription
	seen       map[string]bool
	deliveries []string
	trimmed    map[uint64][]byte // by topic
}

func runHistory(t *testing.T, seed uint64, l layout, store files, seen map[string]bool) (deliveries []string) {
	// Even seeds begin at the latest format. Odd ones begin at the first, and most upgrade on the way.
	version := []format.Version{format.Latest, format.V1}[seed%2]
	r := newReplicaAt(t, version)
	r.files, r.limits.SealBytes, r.limits.Memory = store, l.sealBytes, 3000
	m := &model{topics: map[string]*modelTopic{}, quotas: map[string]int64{}, members: map[string]*logv1.Member{}, format: version, memory: r.limits.Memory}
	h := &history{
		proposer: proposer{Rand: rand.New(rand.NewPCG(seed, 1)), replica: r, model: m, layout: l, granted: map[uint64][]state.Receipt{}},
		t:        t, twin: r.restored(), upkeep: rand.New(rand.NewPCG(seed, 2)), left: map[uint64]backlogPast{}, seen: seen, trimmed: map[uint64][]byte{},
	}
	snapshot, image := r.Snapshot(), r.image()
	for step := range historySteps {
		// Round steps meet the edges of leases and due times. The clock also steps back.
		r.nanos += oneOf[int64](h.Rand, 0, 0, 0, milli/2, milli, 10*milli, 50*milli, 100*milli)
		if h.oneIn(60) {
			r.nanos += oneOf[int64](h.Rand, -400, 2000) * milli
		}
		if seed%4 == 2 && step == historySteps/5 {
			h.step(command("", &logv1.Grouping{Groups: 3}))
		}
		entry := []*logv1.Command{h.next()}
		for !looksUp(entry[len(entry)-1]) && h.oneIn(5) {
			entry = append(entry, h.next())
		}
		if h.step(entry...); h.oneIn(8) {
			h.trim()
		}
		if h.upkeep.IntN(6) == 0 {
			h.raiseFloor()
		}
		if h.upkeep.IntN(l.upkeepEvery) == 0 {
			h.keepUp()
		}
		if h.oneIn(25) || step == historySteps-1 {
			if !bytes.Equal(r.encode(snapshot), image) {
				t.Fatal("later entries changed a snapshot")
			}
			h.checkDigests(image, snapshot.Digest())
			if snapshot, image = r.Snapshot(), r.image(); !bytes.Equal(image, h.twin.image()) {
				t.Fatal("the restored replica has another snapshot")
			}
			h.twin = r.restored()
			for name := range m.topics {
				h.checkTopic(r, name)
				h.checkTopic(h.twin, name)
			}
			h.checkCluster(h.twin)
		}
	}
	h.see("upgraded", r.Format() > version)
	return h.deliveries
}

func looksUp(c *logv1.Command) bool {
	return c.GetSchedule() != nil || c.GetCancel() != nil || c.GetReschedule() != nil
}

// step applies an entry in which only the last command may have a lookup.
func (h *history) step(entry ...*logv1.Command) {
	last := entry[len(entry)-1]
	topic, lookup := h.replica.Topic(cmp.Or(last.GetCancel().GetDeadLetters().GetTopic(), last.Topic)), cmp.Or(last.GetSchedule().GetLookup(), last.GetCancel().GetLookup(), last.GetReschedule().GetLookup())
	old := looksUp(last) && topic != nil && (lookup.GetIncarnation() != topic.Incarnation || lookup.GetMutableSlot() != topic.Mutable.FirstSlot)

	h.model.begin(h.replica.nanos)
	results, effects := h.replicate(entry...)
	stale := looksUp(last) && errors.Is(results[len(entry)-1].Err, state.ErrStale)
	if stale && !old && len(entry) == 1 && last.GetCancel().GetFromSlot() == 0 {
		h.t.Fatalf("a current lookup is called stale: %v", last)
	}
	if stale {
		entry = entry[:len(entry)-1]
	}
	h.see("stale lookup", stale)
	h.see("old lookup accepted", old && results[len(results)-1].Err == nil)
	for i, c := range entry {
		if got, want := results[i], h.model.apply(c, results[i]); !sameResult(got, want) {
			h.t.Fatalf("at %d, %v\n got %+v\nwant %+v", h.model.nanos, c, got, want)
		}
		h.note(c, results[i])
	}
	for name := range h.model.written {
		if !slices.Contains(effects.Topics, name) {
			h.t.Fatalf("%v changed %s, and reports only %v", entry, name, effects.Topics)
		}
	}
	h.check(effects)
	if cancel := last.GetCancel(); stale && cancel.GetFromSlot() > 0 {
		h.cancelSealed(last)
	} else if stale {
		h.step(h.replica.lookUp(last))
	}
}

// cancelSealed ends a call by tag as the leader does after a seal: it names what has been written meanwhile.
func (h *history) cancelSealed(c *logv1.Command) {
	again := proto.CloneOf(c)
	op := again.GetCancel()
	for _, it := range h.model.topics[c.Topic].ever {
		if it.Slot >= op.FromSlot && it.isHeld() && it.Body.HasTag(op.Tag) {
			op.Ids = append(op.Ids, state.LogID(it.ID))
		}
	}
	op.FromSlot = 0
	h.step(h.replica.lookUp(again))
}

// trim proposes all of a topic's outcomes, due or not, and once more what it proposed the last time.
func (h *history) trim() {
	t := h.replica.Topic(oneOf(h.Rand, orders, orders, tracker, deadLetters))
	if t == nil || !t.Retains() {
		return
	}
	outcomes := h.replica.archived(&t.History.Outcomes)
	h.model.untrimmed = map[uint64]bool{}
	for _, r := range outcomes {
		h.model.untrimmed[r.Slot] = true
	}
	c := command(t.Name, &logv1.Trim{Incarnation: t.Incarnation, Records: record.AppendAll(slices.Clone(h.trimmed[t.Incarnation]), outcomes)})
	h.trimmed[t.Incarnation] = record.AppendAll(nil, outcomes)
	h.step(c)
}

// replicate applies an entry to both replicas, and checks invariant 5.
func (h *history) replicate(entry ...*logv1.Command) ([]state.Result, state.Effects) {
	results, effects := h.replica.apply(entry...)
	h.twin.nanos = h.replica.nanos
	if !slices.ContainsFunc(results, func(r state.Result) bool { return r.Err == nil && !r.Repeat }) {
		h.twin.apply()
		if !bytes.Equal(h.replica.image(), h.twin.image()) || len(effects.Builds)+len(effects.Drops) > 0 {
			h.t.Fatalf("%v was refused or a repeat, and the replica differs from one that never saw it", entry)
		}
	}
	twinResults, twinEffects := h.twin.apply(entry...)
	if !slices.EqualFunc(results, twinResults, sameResult) || !reflect.DeepEqual(effects, twinEffects) {
		h.t.Fatalf("%v\ngave %+v, %+v\nand after a restore %+v, %+v", entry, results, effects, twinResults, twinEffects)
	}
	for _, plan := range effects.Builds {
		if plan.Cut.MaxRecords != int(h.layout.perSegment) && plan.Cut.TimeStep != 0 { // a cold one has its own
			h.t.Fatalf("bucket %d is cut by %+v", plan.Bucket, plan.Cut)
		}
	}
	return results, effects
}

func sameResult(a, b state.Result) bool {
	return (a.Err == nil) == (b.Err == nil) && refusal.Reason(a.Err) == refusal.Reason(b.Err) &&
		errors.Is(a.Err, state.ErrStale) == errors.Is(b.Err, state.ErrStale) &&
		proto.Equal(a.Answer, b.Answer) && a.Repeat == b.Repeat &&
		slices.Equal(a.Grants, b.Grants) && a.End == b.End && slices.Equal(a.Lost, b.Lost) && a.Removed == b.Removed
}

func (h *history) see(event string, happened bool) { h.seen[event] = h.seen[event] || happened }

func (h *history) note(c *logv1.Command, r state.Result) {
	h.see(string(c.ProtoReflect().WhichOneof(ops()).Name()), r.Err == nil)
	h.see(refusal.Reason(r.Err).String(), true)
	h.see("repeat", r.Repeat)
	h.see("duplicate", c.GetSchedule() != nil && len(r.Answer.GetStanding()) > 0)
	h.see("replaced", len(r.Answer.GetReplaced()) > 0)
	h.see("lost", len(r.Lost) > 0)
	h.see("dead letter", c.GetNack() != nil && r.Removed > 0)
	h.see("redriven", c.GetRedrive() != nil && r.Answer.GetMoved() > 0)
	h.see("replayed", c.GetReplay() != nil && r.Answer.GetMoved() > 0)
	h.see("cancelled by tag", r.Answer.GetMetOwed() > 0)
	h.see("recurred", h.model.recurred)
	h.see("expired", c.GetDrop().GetOnlyExpired() && r.Removed > 0)
	for _, g := range r.Grants {
		t, lease, slot := h.model.topics[c.Topic], c.GetLease(), int64(0)
		for _, step := range lease.Slots[:g.Index+1] {
			slot += step
		}
		sub, it := t.incarnate(lease.Subscription), t.ever[slot-1]
		h.see(sub.settings.Type.String(), true)
		h.granted[sub.incarnation] = append(h.granted[sub.incarnation], state.Receipt{Slot: it.Slot, Number: g.Number})
		h.deliveries = append(h.deliveries, fmt.Sprintf("%s %s %v %s due %d attempt %d", t.name, sub.name, it.ID, it.content.Payload, it.Due, g.Attempt))
	}
}

// keepUp seals, merges, moves or offloads buckets. The model takes no part, since nothing that it knows may change.
func (h *history) keepUp() {
	t := h.replica.Topic(oneOf(h.upkeep, orders, orders, tracker, tracker, deadLetters))
	if t == nil {
		return
	}
	ids := []uint64{h.upkeep.Uint64N(50)} // perhaps gone, or another topic's
	for b := range t.AllBuckets {
		ids = append(ids, b.ID)
	}
	from, nodes := h.upkeep.IntN(len(ids)), []string{"c", "a", "b"}
	c := oneOf(h.upkeep,
		command(t.Name, &logv1.Seal{}),
		command(t.Name, cmp.Or(t.PlanMerge(format.V2), &logv1.Merge{})),
		command(t.Name, &logv1.Merge{Runs: []*logv1.Merge_Run{{Buckets: ids[from:min(len(ids), from+1+h.upkeep.IntN(3))]}, {Buckets: someOf(h.upkeep, 3, ids)}}}),
		command(t.Name, &logv1.MoveBucket{Bucket: ids[from], Node: oneOf(h.upkeep, nodes...)}),
		command("", &logv1.Place{Hosts: nodes[h.upkeep.IntN(3):]}),
	)
	if h.upkeep.IntN(3) == 0 {
		c = h.coldOp(t, ids[from])
	}
	results, effects := h.replicate(c)
	h.note(c, results[0])
	h.check(effects)

	if move := c.GetMoveBucket(); move != nil && results[0].Err == nil && t.Bucket(move.Bucket).Node != move.Node {
		h.t.Fatalf("%v left the bucket on %s", c, t.Bucket(move.Bucket).Node)
	}
	for _, a := range c.GetPlace().GetHosts() {
		for _, b := range c.GetPlace().GetHosts() {
			if h.replica.BucketsOn(a) > h.replica.BucketsOn(b)+1 {
				h.t.Fatalf("%v left %d buckets on %s and %d on %s", c, h.replica.BucketsOn(a), a, h.replica.BucketsOn(b), b)
			}
		}
	}
}
