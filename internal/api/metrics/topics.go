package metrics

import (
	"cmp"
	"context"
	"maps"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
)

const (
	pulsar     = "pulsar_delayed_message_index_"
	otherLabel = "(other)" // no topic can have this name
	// oldestPatience ends a scrape's long searches of ledgers.
	oldestPatience = 2 * time.Second
)

// figures is the state of one topic, or the sum of several.
type figures struct {
	topic                                       string
	topics, waiting, held, leased, expired      int64
	buckets, loaded, ledgerBytes, overdueMillis int64
	retained, historyBytes, coldBytes           int64
	// partlyRead says that an earlier message may lie in a ledger that could not be read.
	partlyRead bool

	// These are taken inside the View, and read after it.
	subscriptions     []subscription
	ledgers, archived []*ledgerstore.Handle
}

func (f *figures) add(g *figures) {
	f.topics, f.waiting, f.held, f.leased, f.expired = f.topics+g.topics, f.waiting+g.waiting, f.held+g.held, f.leased+g.leased, f.expired+g.expired
	f.buckets, f.loaded, f.ledgerBytes = f.buckets+g.buckets, f.loaded+g.loaded, f.ledgerBytes+g.ledgerBytes
	f.retained, f.historyBytes, f.coldBytes = f.retained+g.retained, f.historyBytes+g.historyBytes, f.coldBytes+g.coldBytes
	f.overdueMillis, f.partlyRead = max(f.overdueMillis, g.overdueMillis), f.partlyRead || g.partlyRead
	f.subscriptions = append(f.subscriptions, g.subscriptions...)
}

func (s *Set) collectTopics(ctx context.Context, grant auth.Grant, out samples) {
	// Each collection holds the log back for a walk of all topics, so they take turns.
	if s.collecting.Acquire(ctx, 1) != nil {
		return
	}
	defer s.collecting.Release(1)
	var clusterID string
	parts := map[string]*figures{}
	reading, cancel := context.WithTimeout(ctx, oldestPatience)
	defer cancel()
	for _, r := range s.sources.Replicas() {
		if r.Store().Term() == nil {
			continue
		}
		var own []*figures
		clusterID, own = r.readTopics(reading, grant)
		for _, f := range own {
			if whole := parts[f.topic]; whole != nil {
				whole.add(f)
			} else {
				parts[f.topic] = f
			}
		}
	}
	if len(parts) == 0 {
		return
	}
	topics := slices.Collect(maps.Values(parts))
	tallies, others := s.assignLabels(topics)
	out = out.with("cluster", clusterID)
	var rest figures
	for _, f := range topics {
		if counted, own := tallies[f.topic]; !own {
			rest.add(f)
		} else if grant.Sees(f.topic) {
			_, namespace := names.Scopes(f.topic)
			f.write(reading, out.with("namespace", namespace).with("topic", names.Scheme+f.topic), &counted)
		}
	}
	if rest.topics > 0 && grant.Sees(auth.Everything) {
		rest.write(reading, out.with("namespace", otherLabel).with("topic", otherLabel), &others)
	}
}

func (r Replica) readTopics(ctx context.Context, grant auth.Grant) (clusterID string, topics []*figures) {
	store, now := r.Store(), r.Store().Now().UnixMilli()
	// Dead letters are due from the start, and wait for a person unless someone has subscribed
	// to them. No rule could leave them out once they are summed with other topics.
	neverLate := map[string]bool{}
	store.View(func(st *state.State) {
		clusterID = st.ClusterID()
		for t := range st.Topics() {
			f := &figures{
				topic: t.Name, topics: 1, waiting: t.Waiting(), held: t.Held, expired: t.Expired,
				buckets: int64(len(t.Buckets)) + 1, loaded: t.Mutable.Held, retained: t.History.Retained(), coldBytes: st.ColdBytes(t),
			}
			for _, sub := range t.Subscriptions {
				f.subscriptions = append(f.subscriptions, r.subscriptionOf(st, t, sub, now))
				if deadLetters := st.Topic(sub.Settings.DeadLetterTopic); deadLetters != nil && len(deadLetters.Subscriptions) == 0 {
					neverLate[deadLetters.Name] = true
				}
			}
			for b := range t.AllBuckets {
				if handle, ok := store.Ledgers().Acquire(b.ID); ok && b.Archived() {
					f.archived = append(f.archived, handle)
				} else if ok {
					f.ledgers = append(f.ledgers, handle)
				}
			}
			topics = append(topics, f)
		}
	})
	letters := r.Actors.Reader().CountLetters()
	for _, f := range topics {
		f.measure(now)
		for i := range f.subscriptions {
			f.subscriptions[i].countOwnLetters(ctx, letters, grant)
		}
	}
	for _, f := range topics {
		f.loaded += r.Actors.Loaded(f.topic)
		if f.held == 0 || neverLate[f.topic] {
			continue
		}
		oldest, err := r.Actors.Reader().Oldest(ctx, backlog.Set{Topic: f.topic})
		f.overdueMillis, f.partlyRead = max(0, now-oldest.Due), err != nil
	}
	return clusterID, topics
}

// measure walks the leases and may open files, so it must not run inside a View.
func (f *figures) measure(now int64) {
	for i := range f.subscriptions {
		sub := &f.subscriptions[i]
		sub.leased = sub.leases.Lasting(now)
		f.leased += sub.leased
	}
	f.ledgerBytes, f.historyBytes = sizeAndRelease(f.ledgers), sizeAndRelease(f.archived)
}

func sizeAndRelease(ledgers []*ledgerstore.Handle) (bytes int64) {
	for _, handle := range ledgers {
		_, size, _ := handle.Stat()
		bytes += size
		handle.Release()
	}
	return bytes
}

// assignLabels hands the labels of deleted topics to the largest of those that
// have none, and returns a copy of the counts.
func (s *Set) assignLabels(topics []*figures) (map[string]tally, tally) {
	slices.SortFunc(topics, func(a, b *figures) int { return cmp.Or(cmp.Compare(b.held, a.held), cmp.Compare(a.topic, b.topic)) })
	exists := make(map[string]bool, len(topics))
	for _, f := range topics {
		exists[f.topic] = true
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	maps.DeleteFunc(s.tallies, func(topic string, _ *tally) bool { return !exists[topic] })
	for _, f := range topics {
		s.tallyOf(f.topic)
	}
	s.assignSubscriptionLabels(topics)
	copies := make(map[string]tally, len(s.tallies))
	for topic, t := range s.tallies {
		copies[topic] = t.clone()
	}
	return copies, s.others.clone()
}

func (f *figures) write(ctx context.Context, out samples, counted *tally) {
	out.gauge(pulsar+"bucket_total", "Immutable buckets, and the mutable one.", float64(f.buckets))
	out.gauge(pulsar+"loaded", "Messages in memory: the mutable bucket and loaded segments.", float64(f.loaded))
	out.gauge(pulsar+"bucket_snapshot_size_bytes", "The size of the buckets' ledgers on one node.", float64(f.ledgerBytes))
	out.gauge("morrow_messages_waiting", "Messages that have gone out in no subscription.", float64(f.waiting))
	out.gauge("morrow_messages_held", "Messages that are waiting or owed.", float64(f.held))
	out.gauge("morrow_messages_leased", "Leases that have not ended, over all subscriptions.", float64(f.leased))
	out.gauge("morrow_messages_retained", "Messages that have an entry in the history.", float64(f.retained))
	out.gauge("morrow_history_bytes", "The size of the ledgers that hold only history, on one node.", float64(f.historyBytes))
	out.gauge("morrow_cold_bytes", "The size of the topic's objects in the object store.", float64(f.coldBytes))
	if f.overdueMillis > 0 || !f.partlyRead {
		out.gauge("morrow_oldest_overdue_seconds", "How long ago the earliest held message came due, or 0. Also 0 for a dead-letter topic with no subscription.", float64(f.overdueMillis)/1000)
	}
	out.counter("morrow_messages_expired_total", "Messages that the ttl has dropped.", float64(f.expired))
	counted.write(out)
	writeSubscriptions(ctx, out, f.subscriptions, counted)
}
