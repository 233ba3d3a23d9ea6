package state_test

import (
	"cmp"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	tracker     = "shop/us/tracker"
	deadLetters = "shop/eu/dead"
)

// proposer makes random commands that are well formed, and often ill advised.
// Its choices do not depend on how records lie in buckets.
type proposer struct {
	*rand.Rand
	replica *replica
	model   *model
	layout  layout
	serial  int
	once    bool // the command that was just made must be proposed now, and not again
	past    []*logv1.Command
	granted map[uint64][]state.Receipt // by subscription
}

func oneOf[T any](r *rand.Rand, choices ...T) T { return choices[r.IntN(len(choices))] }

// someOf picks up to most of the last few elements, with repeats.
func someOf[T any](r *rand.Rand, most int, from []T) (picked []T) {
	for range min(len(from), 1+r.IntN(most)) {
		picked = append(picked, oneOf(r, from[max(0, len(from)-16):]...))
	}
	return picked
}

func (p *proposer) oneIn(n int) bool { return p.IntN(n) == 0 }

// next may hold a command back, or send an old one again, with the lookup that it had then.
func (p *proposer) next() *logv1.Command {
	if len(p.past) > 0 && p.oneIn(6) {
		return oneOf(p.Rand, p.past[max(0, len(p.past)-oneOf(p.Rand, 3, 12, 100)):]...)
	}
	c := p.replica.lookUp(p.underCatalogue(p.fresh()))
	if (c.GetSchedule() != nil || c.GetCancel() != nil || c.GetReschedule() != nil || c.GetRedrive() != nil || c.GetReplay() != nil) && p.oneIn(3) {
		c.Request = &logv1.Request{Id: p.requestID(), Content: p.Uint64()}
		if p.oneIn(3) {
			c.Request.FirstTry = p.model.now - oneOf[int64](p.Rand, 0, 500, 3000, 5000)
		}
	}
	if p.once {
		p.once = false
		return c
	}
	if p.past = append(p.past, c); p.oneIn(10) {
		return p.next()
	}
	return c
}

func (p *proposer) fresh() *logv1.Command {
	if p.oneIn(40) {
		node := oneOf(p.Rand, "a", "b", "c")
		return command("", oneOf[proto.Message](p.Rand,
			&logv1.PutQuota{Scope: oneOf(p.Rand, "shop", "shop/eu", "shop/us", "sho"), MaxPending: oneOf[int64](p.Rand, 0, 0, 12, 40)},
			&logv1.Member{Id: node, Version: fmt.Sprint("v", p.IntN(9)), Format: uint32(oneOf(p.Rand, format.V1, format.Latest))},
			&logv1.UpgradeFormat{Format: uint32(oneOf(p.Rand, format.V1, format.Latest, format.Latest))},
			oneOf[proto.Message](p.Rand, &logv1.RemoveMember{Id: node}, &logv1.NameCluster{Id: node}),
		))
	}
	name := oneOf(p.Rand, orders, orders, orders, orders, tracker, tracker, tracker, deadLetters)
	t := p.model.topics[name]
	if t == nil || len(t.subs) == 0 {
		t = cmp.Or(t, &modelTopic{name: name, settings: &logv1.TopicSettings{CallerIds: name == tracker}})
		return command(name, oneOf[proto.Message](p.Rand, p.schedule(t), p.putTopic(t), p.putSubscription(t), p.putSubscription(t), &logv1.Seal{}))
	}
	if p.newFormat() && p.oneIn(8) {
		return p.laterOp(t, oneOf(p.Rand, t.subs...))
	}
	return command(name, p.op(t, oneOf(p.Rand, t.subs...)))
}

func (p *proposer) op(t *modelTopic, sub *modelSub) proto.Message {
	switch n := p.IntN(200); {
	case n < 40:
		return p.schedule(t)
	case n < 92:
		return p.lease(t, sub)
	case n < 110:
		return &logv1.Ack{Deliveries: state.PackReceipts(sub.incarnation, p.receipts(t, sub))}
	case n < 134:
		return p.nack(t, sub)
	case n < 140:
		return &logv1.Release{Deliveries: state.PackReceipts(sub.incarnation, p.receipts(t, sub))}
	case n < 150:
		return &logv1.Extend{Deliveries: state.PackReceipts(sub.incarnation, p.receipts(t, sub)), Length: oneOf[int64](p.Rand, 0, 100, 900)}
	case n < 154:
		return &logv1.Cancel{Keys: []string{p.key(), p.key()}}
	case n < 158:
		return &logv1.Cancel{Ids: []*logv1.ID{p.id(t), p.id(t)}}
	case n < 168:
		kind, when := p.when()
		return oneOf(p.Rand, &logv1.Reschedule{Id: p.id(t), WhenKind: kind, When: when}, &logv1.Reschedule{Key: p.key(), WhenKind: kind, When: when})
	case n < 173:
		c := &logv1.Drop{Incarnation: t.incarnation, OnlyExpired: !p.oneIn(3)}
		records := recordsOf(someOf(p.Rand, 5, t.ever))
		for _, r := range records {
			c.Found = append(c.Found, state.FoundIn(t.settings.Retention > 0, 0, &r))
		}
		if c.OnlyExpired {
			c.Successors = p.successors(records)
		}
		return c
	case n < 183:
		c := &logv1.Redrive{Subscription: sub.incarnation, DeadLetterTopic: sub.settings.DeadLetterTopic, Max: p.Int64N(3), Last: p.oneIn(2)}
		if from := p.model.topics[c.DeadLetterTopic]; from != nil {
			c.DeadLetterIncarnation, c.Records = from.incarnation, record.AppendAll(nil, recordsOf(someOf(p.Rand, 8, from.ever)))
		}
		return c
	case n < 194:
		return p.putSubscription(t)
	case n < 198:
		return p.putTopic(t)
	default:
		leave := &logv1.DeleteSubscription{Name: sub.name}
		return oneOf[proto.Message](p.Rand, &logv1.Purge{}, &logv1.DeleteTopic{}, leave, leave)
	}
}

func recordsOf(items []*item) (records []record.Record) {
	for _, it := range items {
		records = append(records, it.Record)
	}
	return records
}

func (p *proposer) requestID() string { return fmt.Sprint("request-", p.IntN(40)) }

func (p *proposer) key() string { return fmt.Sprint("key-", p.IntN(6)) }

func (p *proposer) id(t *modelTopic) *logv1.ID {
	if len(t.ever) > 0 && !p.oneIn(4) {
		return state.LogID(someOf(p.Rand, 1, t.ever)[0].ID)
	}
	return &logv1.ID{Ledger: p.Uint64N(8), Entry: p.Uint32N(4)}
}

func (p *proposer) when() (logv1.WhenKind, int64) {
	switch p.IntN(4) {
	case 0:
		return logv1.WhenKind_WHEN_KIND_AT, p.replica.nanos/milli/100*100 + 100*(p.Int64N(8)-4)
	case 1:
		return logv1.WhenKind_WHEN_KIND_LEVEL, p.Int64N(5)
	default:
		return logv1.WhenKind_WHEN_KIND_DELAY, oneOf[int64](p.Rand, 0, 0, 0, 1, 50, 100, 1000, 1001)
	}
}

func (p *proposer) schedule(t *modelTopic) *logv1.Schedule {
	messages, withIDs := make([]message, 1+p.IntN(5)), t.settings.CallerIds != p.oneIn(40)
	for i := range messages {
		p.serial++
		m := &messages[i]
		m.Payload = fmt.Append(nil, p.serial, strings.Repeat(".", oneOf(p.Rand, 0, 0, 0, 10, 40)))
		m.Key, m.OrderingKey = oneOf(p.Rand, "", p.key()), oneOf(p.Rand, "", "x", "x", "y")
		m.Properties = oneOf(p.Rand, nil, map[string]string{"colour": "red"})
		m.Extras = p.extras(t, m.Key)
		if m.kind, m.when = p.when(); withIDs {
			m.id = &logv1.ID{Ledger: p.Uint64N(8), Entry: p.Uint32N(4)}
		}
	}
	c := schedule(messages...)
	c.Replace, c.Create = p.oneIn(2), p.createOrNot(t.name)
	c.Supersede = c.Replace && p.newFormat() && p.oneIn(3)
	if p.newFormat() && p.oneIn(4) {
		c.DeduplicateFor = oneOf[int64](p.Rand, 300, 2000, 60_000)
		for range messages {
			c.DeduplicationIds = append(c.DeduplicationIds, oneOf(p.Rand, "", "a", "b", "request-1"))
		}
	}
	return c
}

func (p *proposer) createOrNot(name string) *logv1.TopicSettings {
	if p.oneIn(5) {
		return nil
	}
	return p.topicSettings(name)
}

func (p *proposer) topicSettings(name string) *logv1.TopicSettings {
	s := settings.DefaultTopic()
	s.MinIndexCountPerBucket, s.MaxIndexesPerSegment, s.MaxNumBuckets = p.layout.perBucket, p.layout.perSegment, p.layout.buckets
	s.MaxTimeStepPerSegment = 50 * int64(p.layout.perBucket)
	s.CallerIds = (name == tracker) != p.oneIn(12)
	s.MaxEntriesPerLedger, s.MaxAttempts = 1+p.Int32N(4), oneOf[int32](p.Rand, -1, 3)
	s.MaxDelay, s.Ttl = oneOf[int64](p.Rand, 0, 0, 1000), oneOf[int64](p.Rand, 0, 0, 400)
	s.MaxPending, s.MaxPayloadBytes = oneOf[int64](p.Rand, 0, 0, 15), oneOf[int32](p.Rand, 100, 100, 100, 42)
	s.DelayLevels = []int64{10, oneOf[int64](p.Rand, 100, 200), 300}
	if p.newFormat() {
		s.OffloadBeyond = 1000
		s.Retention = oneOf[int64](p.Rand, 0, 300, 1500, 1500, 10_000)
	}
	return s
}

func (p *proposer) putTopic(t *modelTopic) *logv1.PutTopic {
	return &logv1.PutTopic{Settings: p.topicSettings(t.name), Revision: t.revision}
}

func (p *proposer) putSubscription(t *modelTopic) *logv1.PutSubscription {
	name := oneOf(p.Rand, "billing", "mail", "audit")
	s := settings.DefaultSubscription(t.name, name)
	s.Type, s.Lease = oneOf(p.Rand, shared, exclusive, failover, keyShared, keyShared), oneOf[int64](p.Rand, 100, 300)
	s.MaxAttempts, s.MaxLeased = oneOf[int32](p.Rand, 0, 0, 1, 2, -1), oneOf[int32](p.Rand, 3, 100, 100)
	s.RetryDelays, s.Paused = []int64{20, 150}, p.oneIn(15)
	if p.newFormat() && p.oneIn(4) {
		s.Push = &logv1.PushSettings{Url: "https://" + name + ".example", Secrets: []string{"whsec_" + name}, Timeout: 100, MaxConcurrency: 1 + p.Int32N(4)}
	}
	if to := oneOf(p.Rand, deadLetters, deadLetters, deadLetters, tracker, s.DeadLetterTopic); to != t.name {
		s.DeadLetterTopic = to
	}
	return &logv1.PutSubscription{
		Name: name, Settings: s, Revision: cmp.Or(t.named(name), &modelSub{}).revision, Create: p.createOrNot(t.name), OnlyFirst: p.oneIn(8),
	}
}

// lease asks either for the backlog as the buckets give it, or for any records at all.
func (p *proposer) lease(t *modelTopic, sub *modelSub) *logv1.Lease {
	topic := p.replica.Topic(t.name)
	asked := recordsOf(someOf(p.Rand, 6, t.ever))
	if !p.oneIn(4) {
		asked = slices.DeleteFunc(p.replica.held(t.name), func(r record.Record) bool { return !topic.Counts(topic.Subscription(sub.name), r.Slot) })
		asked = asked[:min(len(asked), oneOf(p.Rand, 1, 2, 6, 20))]
	}
	c := leaseOf(topic, sub.incarnation, oneOf(p.Rand, "ann", "ann", "bob"), oneOf[int64](p.Rand, 100, 100, 300, 2000), asked...)
	c.Successors = p.successors(asked)
	return c
}

func (p *proposer) receipts(t *modelTopic, sub *modelSub) []state.Receipt {
	if p.oneIn(3) {
		return someOf(p.Rand, 4, p.granted[oneOf(p.Rand, sub, sub, oneOf(p.Rand, t.subs...)).incarnation])
	}
	var receipts []state.Receipt
	for _, it := range someOf(p.Rand, 4, t.leased(sub)) {
		receipts = append(receipts, state.Receipt{Slot: it.Slot, Number: sub.leases[it].number})
	}
	return receipts
}

func (p *proposer) nack(t *modelTopic, sub *modelSub) *logv1.Nack {
	receipts := p.receipts(t, sub)
	c := &logv1.Nack{
		Deliveries: state.PackReceipts(sub.incarnation, receipts), Delay: oneOf(p.Rand, nil, nil, new(int64(0)), new(int64(70))),
		DeadLetter: p.oneIn(6), OnlyExhausted: p.oneIn(5), Reason: "it failed", Create: p.topicSettings(deadLetters),
	}
	c.Snooze = p.newFormat() && !c.DeadLetter && !c.OnlyExhausted && p.oneIn(4)
	for _, r := range receipts {
		c.Records = t.ever[r.Slot-1].Append(c.Records)
	}
	return c
}
