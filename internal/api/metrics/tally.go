package metrics

import (
	"maps"
	"slices"
	"strconv"
	"time"

	"github.com/morrow/morrow/actors"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
)

const maxTopics = 200

// Event is something that happens to a message.
type Event int

// The events that are counted for each topic.
const (
	Scheduled Event = iota
	Delivered
	Acked
	Nacked
	Cancelled
	Snoozed
	Replayed
	DeadLettered
	events
)

// The upper bounds of PIP-195's latency intervals, in milliseconds.
var latencyBounds = [...]int64{50, 100, 500, 1000, 5000, 30000, 60000}

// tally is what this process has counted for a topic.
type tally struct {
	events [events]int64
	ops    [ops]opTally
	push   pushTally
	// lateness is by subscription, for those with labels of their own and for otherLabel.
	lateness map[string]lateness
}

// The operations on a bucket. A load is timed by the coordinator that asked for
// it, since the leader reports it wherever the bucket's actor runs.
const (
	opCreate = iota
	opLoad
	opDelete
	opMerge
	ops
)

type opTally struct {
	succeeded, failed int64
	intervals         [len(latencyBounds) + 1]int64
	millis            int64
}

// tallyOf is called with the lock held.
func (s *Set) tallyOf(topic string) *tally {
	t := s.tallies[topic]
	if t == nil && len(s.tallies) >= maxTopics {
		return &s.others
	}
	if t == nil {
		t = &tally{}
		s.tallies[topic] = t
	}
	return t
}

func (t *tally) clone() tally {
	clone := *t
	clone.lateness = maps.Clone(t.lateness)
	return clone
}

// Count notes that something happened to so many of a topic's messages.
func (s *Set) Count(topic string, event Event, messages int64) {
	if messages == 0 {
		return
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.tallyOf(topic).events[event] += messages
}

// Delivered notes what a poll got, and how late.
func (s *Set) Delivered(topic, subscription string, leased actors.Leased, now time.Time) {
	if len(leased.Grants) == 0 {
		return
	}
	var late lateness
	micros := now.UnixMicro()
	for _, g := range leased.Grants {
		if g.Number == 1 {
			seconds := float64(micros-leased.Records[g.Index].Due*1000) / 1e6
			s.lateness.Observe(seconds)
			late.observe(seconds)
		}
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	t := s.tallyOf(topic)
	t.events[Delivered] += int64(len(leased.Grants))
	label := s.labelOf(t, subscription)
	t.lateness[label] = t.lateness[label].plus(late)
}

// DeadLettered implements actors.Observer.
func (s *Set) DeadLettered(topic string, messages int64) { s.Count(topic, DeadLettered, messages) }

// Loaded implements actors.Observer.
func (s *Set) Loaded(topic string, took time.Duration, ok bool) { s.observe(topic, opLoad, took, ok) }

// ObserveLedger is for the ledger store.
func (s *Set) ObserveLedger(topic string, op ledgerstore.Op, took time.Duration, err error) {
	if topic == "" {
		return
	}
	s.observe(topic, [...]int{ledgerstore.OpCreate: opCreate, ledgerstore.OpDelete: opDelete, ledgerstore.OpMerge: opMerge}[op], took, err == nil)
}

func (s *Set) observe(topic string, op int, took time.Duration, ok bool) {
	s.mu.Lock()
	defer s.mu.Unlock()
	o := &s.tallyOf(topic).ops[op]
	if !ok {
		o.failed++
		return
	}
	interval, _ := slices.BinarySearch(latencyBounds[:], took.Milliseconds())
	o.succeeded++
	o.intervals[interval]++
	o.millis += took.Milliseconds()
}

func (t *tally) write(out samples) {
	for event, series := range [events]struct{ name, help string }{
		Scheduled:    {"scheduled", "Messages stored by Schedule."},
		Delivered:    {"delivered", "Leases granted, repeated deliveries included."},
		Acked:        {"acked", "Deliveries ended by Ack."},
		Nacked:       {"nacked", "Deliveries ended by Nack, releases included."},
		Cancelled:    {"cancelled", "Ids and keys that Cancel found, and messages that CancelByTag did."},
		Snoozed:      {"snoozed", "Deliveries that were put off with no attempt used."},
		Replayed:     {"replayed", "Retained messages that Replay gave to a subscription again."},
		DeadLettered: {"dead_lettered", "Messages moved to a dead-letter topic."},
	} {
		out.counter("morrow_messages_"+series.name+"_total", series.help, float64(t.events[event]))
	}
	t.push.write(out)
	for op, name := range [ops]string{opCreate: "create", opLoad: "load", opDelete: "delete", opMerge: "merge"} {
		t.ops[op].write(out.with("type", name))
	}
}

// write keeps Pulsar's shape, which is no Prometheus histogram: each interval counts only itself.
func (o *opTally) write(out samples) {
	const count, countHelp = pulsar + "bucket_op_count", "Operations on buckets."
	out.with("state", "succeed").counter(count, countHelp, float64(o.succeeded))
	out.with("state", "failed").counter(count, countHelp, float64(o.failed))
	out.with("state", "all").counter(count, countHelp, float64(o.succeeded+o.failed))

	const latency = pulsar + "bucket_op_latency_ms"
	for i, n := range o.intervals {
		bound := "overflow"
		if i < len(latencyBounds) {
			bound = strconv.FormatInt(latencyBounds[i], 10)
		}
		out.with("quantile", bound).counter(latency, "Operations that took longer than the bound before, and at most this many milliseconds.", float64(n))
	}
	out.counter(latency+"_count", "Operations that were timed.", float64(o.succeeded))
	out.counter(latency+"_sum", "Milliseconds that they took.", float64(o.millis))
}
