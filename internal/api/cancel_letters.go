package api

import (
	"context"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// lettersGate is that of the ways back from a topic's dead letters. Each Cancel that reaches
// them shares it, and each step of a Redrive or Replay has it alone.
func lettersGate(topic string) string { return topic + " letters" }

// proposeRevival is for a step that brings messages back. Between the steps of a Cancel, it
// would turn a dead letter that has yet to be reached into a held message that was passed.
func (c call) proposeRevival(command *logv1.Command) (state.Result, error) {
	g := c.gates.enter(lettersGate(c.topic))
	defer c.gates.leave(lettersGate(c.topic))
	g.Lock()
	defer g.Unlock()
	if err := c.ctx.Err(); err != nil {
		return state.Result{}, err
	}
	// The gate stays shut until the command is applied, even if the caller leaves.
	c.ctx = context.WithoutCancel(c.ctx)
	return c.propose(command)
}

// withLetters cancels held messages, after which no more of them can die, and then their dead
// letters. Those pass the filter, and match gives the item of the call that each belongs to.
func (x *cancellation) withLetters(filter backlog.Filter, match matcher, cancelHeld func() error) error {
	g := x.gates.enter(lettersGate(x.topic))
	defer x.gates.leave(lettersGate(x.topic))
	g.RLock()
	defer g.RUnlock()

	incarnation, topics, err := x.deadLetterTopics()
	if err == nil {
		err = cancelHeld()
	}
	for _, topic := range topics {
		if err == nil && !x.finished() {
			err = x.cancelLetters(backlog.Set{Topic: topic, Filter: filter}, incarnation, match)
		}
	}
	if err != nil || x.finished() {
		return err
	}
	return x.cancel(&logv1.Cancel{})
}

// matcher is nil in a call by tag, which has no items.
type matcher func(key string, origin record.ID) (item int, ok bool)

// deadLetterTopics refuses a token that could not Redrive from one of them.
func (c call) deadLetterTopics() (incarnation uint64, topics []string, err error) {
	err = c.view(func(s *state.State, t *state.Topic) error {
		incarnation, topics = t.Incarnation, defaultDeadLetterTopics(s, t.Name)
		for _, sub := range t.Subscriptions {
			topic := sub.Settings.DeadLetterTopic
			if topics = append(topics, topic); topic != names.DeadLetterTopic(t.Name, sub.Name) {
				if err := auth.FromContext(c.ctx).Check(auth.Consume, topic); err != nil {
					return err
				}
			}
		}
		return nil
	})
	slices.Sort(topics)
	return incarnation, slices.Compact(topics), c.confirm(err)
}

// defaultDeadLetterTopics includes those of subscriptions that are gone or now name another:
// one that is made again can redrive from there.
func defaultDeadLetterTopics(s *state.State, topic string) (topics []string) {
	prefix := topic + "-"
	for t := range s.Topics() {
		if rest, ok := strings.CutPrefix(t.Name, prefix); ok {
			if end := strings.LastIndexByte(rest, '-'); end > 0 && t.Name == names.DeadLetterTopic(topic, rest[:end]) {
				topics = append(topics, t.Name)
			}
		}
	}
	return topics
}

func (x *cancellation) cancelLetters(set backlog.Set, incarnation uint64, match matcher) error {
	var ids []record.ID
	letters := &logv1.DeadLetters{Topic: set.Topic, Incarnation: incarnation}
	flush := func() (err error) {
		if len(ids) > 0 {
			there := x.call
			there.topic = set.Topic
			err = there.untilFresh(func() error { return x.cancelIDs(set.Topic, ids, letters) })
		}
		ids, letters = nil, &logv1.DeadLetters{Topic: set.Topic, Incarnation: incarnation}
		return err
	}
	for r, err := range x.reader.Scan(x.ctx, set, record.Position{}, record.End.Due) {
		if isMissing(err) {
			break
		}
		if err == nil && len(ids) == maxCancelled {
			err = flush()
		}
		if err != nil || x.finished() {
			return err
		}
		content := r.Body.Unpack()
		letter, ok := state.ReadLetter(&content)
		if !ok || letter.Topic != x.topic {
			continue
		}
		if match != nil {
			item, ok := match(content.Key, letter.ID)
			if !ok {
				continue
			}
			letters.Items = append(letters.Items, uint32(item))
		}
		ids, letters.Homes = append(ids, r.ID), append(letters.Homes, state.HomeOfLetter(&content, incarnation))
	}
	return flush()
}

// cancelWithLetters is Cancel by ids or keys.
func (c call) cancelWithLetters(op *logv1.Cancel, req repeatable, search backlog.Search) (result state.Result, err error) {
	x := cancellation{steps: steps{call: c}}
	op.Unfinished = true
	if x.request, err = c.request(req, op); err != nil {
		return result, err
	}
	byKey, byID := firstIndexes(op.Keys), firstIndexes(search.IDs)
	match := func(key string, origin record.ID) (item int, ok bool) {
		if item, ok = byKey[key]; !ok {
			item, ok = byID[origin]
		}
		return item, ok
	}
	err = x.withLetters(backlog.Filter{Keys: op.Keys}, match, func() error {
		return c.untilFresh(func() error {
			found, err := c.find(search)
			if op.Lookup = found.Lookup; err != nil {
				return err
			}
			return x.cancel(op)
		})
	})
	return state.Result{Answer: x.answer, Repeat: x.repeat}, x.explain(err)
}

func firstIndexes[T comparable](items []T) map[T]int {
	first := make(map[T]int, len(items))
	for i, item := range slices.Backward(items) {
		first[item] = i
	}
	return first
}
