package state_test

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

func (p *proposer) newFormat() bool { return p.model.format >= format.V2 }

func (p *proposer) tag() string { return oneOf(p.Rand, "red", "green") }

func (p *proposer) extras(t *modelTopic, key string) *logv1.Extras {
	if !p.newFormat() || p.oneIn(2) {
		return nil
	}
	extras := &logv1.Extras{Tags: []string{p.tag()}}
	if key != "" && (!t.settings.CallerIds && p.oneIn(3) || p.oneIn(30)) {
		extras.Series = &logv1.Series{Every: 200, Occurrence: 1, Count: 1 + p.Int32N(4), Until: oneOf(p.Rand, 0, 0, p.model.now+500)}
	}
	return extras
}

// successors has a rule of its own: the state machine takes whatever times the leader gives.
func (p *proposer) successors(records []record.Record) (c *logv1.Successors) {
	for _, r := range records {
		if series := state.LiveSeries(r.Body); series != nil && series.Occurrence < series.Count {
			c = cmp.Or(c, &logv1.Successors{})
			c.Records, c.Dues = r.Append(c.Records), append(c.Dues, r.Due+series.Every)
		}
	}
	return c
}

// laterOp is one that needs format 2.
func (p *proposer) laterOp(t *modelTopic, sub *modelSub) *logv1.Command {
	var op proto.Message
	switch n := p.IntN(10); {
	case n < 5:
		records := recordsOf(someOf(p.Rand, 10, t.ever))
		slices.SortFunc(records, func(a, b record.Record) int { return a.Compare(b.Position) })
		op = &logv1.Replay{Subscription: sub.incarnation, Records: record.AppendAll(nil, records), Unfinished: p.oneIn(2)}
	case n < 6:
		op = &logv1.Cancel{Tag: p.tag(), Ids: []*logv1.ID{p.id(t), p.id(t)}, Unfinished: true}
	case n < 7:
		// The leader has dealt with all before this slot, and so with the other records of these messages.
		from := 1 + uint64(max(0, len(t.ever)-p.IntN(6)))
		for _, it := range slices.Backward(t.ever) {
			if it.Slot < from && it.isHeld() && slices.ContainsFunc(t.withID(it.ID), func(other *item) bool { return other.Slot >= from }) {
				from = it.Slot
			}
		}
		p.once = true
		op = &logv1.Cancel{Tag: p.tag(), FromSlot: from}
	case n < 8:
		drop := &logv1.Drop{Incarnation: t.incarnation, History: true}
		for _, it := range someOf(p.Rand, 3, t.ever) {
			drop.Found = append(drop.Found, state.FoundAt(0, &it.Record))
		}
		op = drop
	default:
		op = p.cancelLetters(t, sub.settings.DeadLetterTopic)
	}
	c := command(t.name, op)
	if p.oneIn(3) {
		c.SoFar, _ = (&logv1.Answer{Moved: 2, MetOwed: 1, Unfinished: true}).MarshalVT()
	}
	return c
}

func (p *proposer) cancelLetters(t *modelTopic, from string) *logv1.Cancel {
	c := &logv1.Cancel{Unfinished: true, DeadLetters: &logv1.DeadLetters{Topic: from, Incarnation: t.incarnation}}
	for _, it := range someOf(p.Rand, 3, cmp.Or(p.model.topics[from], &modelTopic{}).ever) {
		c.Ids, c.DeadLetters.Items = append(c.Ids, state.LogID(it.ID)), append(c.DeadLetters.Items, p.Uint32N(3))
		c.DeadLetters.Homes = append(c.DeadLetters.Homes, state.HomeOfLetter(&it.content, t.incarnation))
	}
	return c
}
