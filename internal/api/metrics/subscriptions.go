package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
)

// So many subscriptions have labels of their own. The second bound keeps one topic from taking them all.
const maxSubscriptions, maxSubscriptionsOfTopic = 500, 50

// labelOf gives a subscription a label if there is room, or else returns otherLabel. It is called with the lock held.
func (s *Set) labelOf(t *tally, subscription string) string {
	if t.lateness == nil {
		t.lateness = map[string]lateness{}
	}
	if _, own := t.lateness[subscription]; own {
		return subscription
	}
	if t == &s.others || s.labelled >= maxSubscriptions || t.labelled() >= maxSubscriptionsOfTopic {
		return otherLabel
	}
	t.lateness[subscription] = lateness{}
	s.labelled++
	return subscription
}

func (t *tally) labelled() int {
	if _, summed := t.lateness[otherLabel]; summed {
		return len(t.lateness) - 1
	}
	return len(t.lateness)
}

// assignSubscriptionLabels hands the labels of deleted subscriptions to the largest of those that have
// none. It is called with the lock held, once the topics have their labels.
func (s *Set) assignSubscriptionLabels(topics []*figures) {
	s.labelled = 0
	for _, f := range topics {
		if t := s.tallies[f.topic]; t != nil {
			maps.DeleteFunc(t.lateness, func(name string, _ lateness) bool {
				return name != otherLabel && !slices.ContainsFunc(f.subscriptions, func(sub subscription) bool { return sub.name == name })
			})
			s.labelled += t.labelled()
		}
	}
	for _, f := range topics {
		if t := s.tallies[f.topic]; t != nil {
			slices.SortStableFunc(f.subscriptions, func(a, b subscription) int { return cmp.Compare(b.backlog, a.backlog) })
			for _, sub := range f.subscriptions {
				s.labelOf(t, sub.name)
			}
		}
	}
}

// subscription is the state of one, in one partition.
type subscription struct {
	name                         string
	backlog, leased, deadLetters int64
	letterTopic                  string

	leases *state.LeaseSnapshot
	set    backlog.Set
	reader *backlog.Reader
	now    int64
}

// subscriptionOf is called inside a View.
func (r Replica) subscriptionOf(st *state.State, t *state.Topic, sub *state.Subscription, now int64) subscription {
	part := subscription{
		name: sub.Name, backlog: t.Waiting() + sub.Owed(), letterTopic: sub.Settings.DeadLetterTopic,
		leases: sub.SnapshotLeases(), set: backlog.Set{Topic: t.Name, Subscription: sub.Incarnation}, reader: r.Actors.Reader(), now: now,
	}
	if letters := st.Topic(part.letterTopic); letters != nil {
		part.deadLetters = letters.Waiting()
	}
	return part
}

// countOwnLetters leaves out those of others that share the dead-letter topic. Until
// they have been told apart all count, so that no alert ends early.
func (sub *subscription) countOwnLetters(ctx context.Context, letters *backlog.LetterCount, grant auth.Grant) {
	if sub.deadLetters == 0 {
		return
	}
	if own := letters.Of(ctx, sub.letterTopic, sub.set.Topic, sub.name); own != nil {
		sub.deadLetters = *own
	} else if !grant.Sees(sub.letterTopic) {
		sub.deadLetters = 0
	}
}

// overdue may read ledgers.
func (sub *subscription) overdue(ctx context.Context) (due, millis int64, err error) {
	if sub.backlog == 0 {
		return 0, 0, nil
	}
	if err := ctx.Err(); err != nil {
		return 0, 0, err
	}
	oldest, err := sub.reader.Oldest(ctx, sub.set)
	if err != nil || oldest.Due > sub.now {
		return 0, 0, err
	}
	due, err = sub.reader.Due(ctx, sub.set.Topic, sub.set.Subscription, sub.now)
	return max(0, due-sub.leased), sub.now - oldest.Due, err
}

// writeSubscriptions sums the parts that share a label.
func writeSubscriptions(ctx context.Context, out samples, parts []subscription, counted *tally) {
	byLabel := map[string][]subscription{}
	for _, part := range parts {
		label := part.name
		if _, own := counted.lateness[label]; !own {
			label = otherLabel
		}
		byLabel[label] = append(byLabel[label], part)
	}
	for label, parts := range byLabel {
		out := out.with("subscription", label)
		var sum subscription
		for _, part := range parts {
			sum.backlog, sum.leased, sum.deadLetters = sum.backlog+part.backlog, sum.leased+part.leased, sum.deadLetters+part.deadLetters
		}
		out.gauge("morrow_subscription_backlog", "Messages that are waiting, or owed to the subscription.", float64(sum.backlog))
		out.gauge("morrow_subscription_leased", "The subscription's leases that have not ended.", float64(sum.leased))
		out.gauge("morrow_subscription_dead_letters", "The subscription's dead letters that wait.", float64(sum.deadLetters))
		counted.lateness[label].write(out)
		// The others may be thousands, and each would cost reads.
		if label != otherLabel {
			writeOverdue(ctx, out, parts)
		}
	}
}

// writeOverdue writes nothing rather than too little, if a ledger is damaged or the scrape's time is up.
func writeOverdue(ctx context.Context, out samples, parts []subscription) {
	var total, longest int64
	for _, part := range parts {
		due, millis, err := part.overdue(ctx)
		if err != nil {
			return
		}
		total, longest = total+due, max(longest, millis)
	}
	out.gauge("morrow_subscription_due", "Messages of the subscription's backlog that are due and under no lease.", float64(total))
	out.gauge("morrow_subscription_oldest_overdue_seconds", "How long ago the earliest message of the subscription's backlog came due, or 0.", float64(longest)/1000)
}
