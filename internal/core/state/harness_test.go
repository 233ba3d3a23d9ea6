package state_test

import (
	"bytes"
	"fmt"
	"maps"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	orders = "shop/eu/orders"
	milli  = 1_000_000         // nanoseconds
	epoch  = 1_800_000_000_000 // milliseconds: when every test begins
)

// replica is a State with all that surrounds it on a node: a clock, the limits and the ledger store.
type replica struct {
	*state.State
	t        *testing.T
	nanos    int64
	limits   *logv1.Limits
	ledgers  map[uint64][]record.Record
	pointers map[uint64]pointers
	files    files // if not nil, ledgers go through their real format
}

// eachFormat runs a test at every format.
func eachFormat(t *testing.T, test func(*testing.T, format.Version)) {
	for version := format.V1; version <= format.Latest; version++ {
		t.Run(fmt.Sprint("format ", version), func(t *testing.T) { test(t, version) })
	}
}

// newReplicaAt is a replica of a cluster that was founded at a format.
func newReplicaAt(t *testing.T, version format.Version) *replica {
	r := newReplica(t)
	results, _ := r.apply(command("", &logv1.UpgradeFormat{Format: uint32(version)}))
	must(t, results[0].Err)
	return r
}

// newReplica is at format 1.
func newReplica(t *testing.T) *replica {
	return &replica{
		State: state.New(), t: t, nanos: epoch * milli, ledgers: map[uint64][]record.Record{}, pointers: map[uint64]pointers{},
		limits: &logv1.Limits{SealBytes: 1 << 30, RequestBytes: 1 << 30, Memory: 600_000},
	}
}

func must(t *testing.T, err error) {
	if err != nil {
		t.Helper()
		t.Fatal(err)
	}
}

// apply runs one entry from a buffer that it then overwrites, as the log's reader may.
func (r *replica) apply(commands ...*logv1.Command) ([]state.Result, state.Effects) {
	buffer, err := (&logv1.Entry{UnixNanos: r.nanos, Limits: r.limits, Commands: commands}).MarshalVT()
	must(r.t, err)
	entry := &logv1.Entry{}
	must(r.t, entry.UnmarshalVTUnsafe(buffer))
	results, effects, err := r.Apply(entry)
	must(r.t, err)
	clear(buffer)
	r.carryOut(effects)
	return results, effects
}

func (r *replica) carryOut(effects state.Effects) {
	for _, plan := range effects.Builds {
		records := plan.Records
		for _, input := range plan.Inputs {
			if r.ledgers[input] == nil {
				r.t.Fatalf("bucket %d is merged from %d, which has no ledger", plan.Bucket, input)
			}
			for _, each := range r.ledgers[input] {
				if plan.Keep.Contains(each.Slot) {
					records = append(records, each)
				}
			}
		}
		if len(records) == 0 || r.ledgers[plan.Bucket] != nil {
			r.t.Fatalf("bucket %d is built empty or twice", plan.Bucket)
		}
		if r.files != nil {
			records = r.files.build(r.t, plan)
		}
		r.ledgers[plan.Bucket], r.pointers[plan.Bucket] = records, r.pointersAfter(plan, records)
	}
	for _, bucket := range effects.Drops {
		if r.ledgers[bucket] == nil {
			r.t.Fatalf("bucket %d is dropped, and has no ledger", bucket)
		}
		delete(r.ledgers, bucket)
	}
}

// do applies one op to orders, with a fresh lookup, and expects no refusal.
func (r *replica) do(op proto.Message) state.Result {
	r.t.Helper()
	results, _ := r.apply(r.lookUp(command(orders, op)))
	must(r.t, results[0].Err)
	return results[0]
}

func (r *replica) encode(snapshot *state.Snapshot) []byte {
	var out bytes.Buffer
	must(r.t, snapshot.Encode(&out))
	return out.Bytes()
}

func (r *replica) image() []byte { return r.encode(r.Snapshot()) }

// restored is another replica, made from this one's snapshot.
func (r *replica) restored() *replica {
	s, err := state.Restore(bytes.NewReader(r.image()))
	must(r.t, err)
	return &replica{State: s, t: r.t, nanos: r.nanos, limits: r.limits, ledgers: maps.Clone(r.ledgers), pointers: maps.Clone(r.pointers)}
}

func (r *replica) sealed(t *state.Topic) (held []record.Record) {
	for _, b := range t.Buckets {
		for _, each := range r.ledgers[b.ID] {
			if t.Holds(each.Slot) {
				held = append(held, each)
			}
		}
	}
	return held
}

// held reads a topic's records from its ledgers and mutable bucket, in the order of delivery.
func (r *replica) held(topic string) []record.Record {
	t := r.Topic(topic)
	held := r.sealed(t)
	for each := range t.Mutable.From(0) {
		held = append(held, *each)
	}
	slices.SortFunc(held, func(a, b record.Record) int { return a.Compare(b.Position) })
	return held
}

// lookUp searches the ledgers for a command's keys and ids, as the leader does before it proposes.
func (r *replica) lookUp(c *logv1.Command) *logv1.Command {
	switch op := c.Op.(type) {
	case *logv1.Command_Schedule:
		var keys []string
		for _, body := range bodiesOf(op.Schedule) {
			keys = append(keys, string(body.Key()))
		}
		op.Schedule.Lookup, _ = r.search(c.Topic, keys, op.Schedule.Ids, "")
	case *logv1.Command_Cancel:
		if letters := op.Cancel.DeadLetters; letters != nil {
			op.Cancel.Lookup, _ = r.search(letters.Topic, nil, op.Cancel.Ids, "")
		} else {
			op.Cancel.Lookup, _ = r.search(c.Topic, op.Cancel.Keys, op.Cancel.Ids, op.Cancel.Tag)
		}
	case *logv1.Command_Reschedule:
		var ids []*logv1.ID
		if op.Reschedule.Id != nil {
			ids = append(ids, op.Reschedule.Id)
		}
		op.Reschedule.Lookup, op.Reschedule.Records = r.search(c.Topic, []string{op.Reschedule.Key}, ids, "")
	}
	return c
}

func (r *replica) search(topic string, keys []string, ids []*logv1.ID, tag string) (lookup *logv1.Lookup, waiting []byte) {
	t := r.Topic(topic)
	if t == nil {
		return nil, nil
	}
	lookup = &logv1.Lookup{Incarnation: t.Incarnation, MutableSlot: t.Mutable.FirstSlot}
	for _, each := range r.sealed(t) {
		note := func(item int, byID bool) {
			found := state.FoundIn(t.Retains(), item, &each)
			found.ById = byID
			lookup.Found = append(lookup.Found, found)
			if t.IsWaiting(each.Slot) {
				waiting = each.Append(waiting)
			}
		}
		for i, key := range keys {
			if key != "" && key == string(each.Body.Key()) {
				note(i, false)
			}
		}
		for i, id := range ids {
			if state.IDOf(id) == each.ID && (tag == "" || each.Body.HasTag(tag)) {
				note(i, true)
			}
		}
	}
	return lookup, waiting
}

// subscribe adds a subscription to orders, creating the topic if need be.
func (r *replica) subscribe(name string, kind logv1.SubscriptionType) *state.Subscription {
	s := settings.DefaultSubscription(orders, name)
	s.Type = kind
	r.do(&logv1.PutSubscription{Name: name, Settings: s, Create: settings.DefaultTopic()})
	return r.Topic(orders).Subscription(name)
}

func leaseOf(t *state.Topic, sub uint64, consumer string, length int64, records ...record.Record) *logv1.Lease {
	c := state.PackLease(records, t.Settings.CallerIds)
	c.Subscription, c.Consumer, c.Length = sub, consumer, length
	if t.Retains() {
		c.SinceOrigins = state.SinceOrigins(records)
	}
	return c
}

func ops() protoreflect.OneofDescriptor {
	return (*logv1.Command)(nil).ProtoReflect().Descriptor().Oneofs().ByName("op")
}

// command wraps an op.
func command(topic string, op proto.Message) *logv1.Command {
	c, fields := &logv1.Command{Topic: topic}, ops().Fields()
	for i := range fields.Len() {
		if fields.Get(i).Message() == op.ProtoReflect().Descriptor() {
			c.ProtoReflect().Set(fields.Get(i), protoreflect.ValueOfMessage(op.ProtoReflect()))
		}
	}
	return c
}

// message is one element of a Schedule. With no kind, when is a delay.
type message struct {
	record.Content
	id   *logv1.ID
	kind logv1.WhenKind
	when int64
}

func schedule(messages ...message) *logv1.Schedule {
	c := &logv1.Schedule{Create: settings.DefaultTopic()}
	for _, m := range messages {
		before := len(c.Bodies)
		c.Bodies = m.Append(c.Bodies)
		c.BodySizes = append(c.BodySizes, uint32(len(c.Bodies)-before))
		c.WhenKinds, c.Whens = append(c.WhenKinds, m.kind), append(c.Whens, m.when)
		if m.id != nil {
			c.Ids = append(c.Ids, m.id)
		}
	}
	return c
}

func bodiesOf(c *logv1.Schedule) (bodies []record.Body) {
	rest := c.Bodies
	for _, size := range c.BodySizes {
		bodies, rest = append(bodies, rest[:size]), rest[size:]
	}
	return bodies
}

// firstDeliveries is the receipts that records get with their first lease.
func firstDeliveries(sub *state.Subscription, records ...record.Record) *logv1.Deliveries {
	receipts := make([]state.Receipt, len(records))
	for i, r := range records {
		receipts[i] = state.Receipt{Slot: r.Slot, Number: 1}
	}
	return state.PackReceipts(sub.Incarnation, receipts)
}
