package state

import (
	"cmp"
	"slices"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The catalogue's state is an ordinary one whose topics never get a message. The
// commands that define topics, subscriptions and quotas work in it unchanged.

// Placement is where the catalogue has put a topic.
type Placement struct {
	// Groups has the group of each partition. Those beyond the topic's setting
	// hold only dead letters. It is replaced, never changed.
	Groups []uint32
	// TakesLetters says that a key may lie in any partition, since dead letters stay in their group.
	TakesLetters bool
}

// Catalogue is nil unless this is the catalogue's state, and it is filled. It does not change later.
func (s *State) Catalogue() *logv1.Catalogue { return s.catalogue }

// Revision grows, in the catalogue, with every change.
func (s *State) Revision() uint64 { return s.lastRevision }

// Partitions is how many a topic was created with.
func Partitions(settings *logv1.TopicSettings) int { return max(int(settings.GetPartitions()), 1) }

func (s *State) putCatalogue(c *logv1.Catalogue) error {
	next := &logv1.Catalogue{}
	if s.catalogue != nil {
		next = proto.CloneOf(s.catalogue)
	}
	next.WantedGroups, next.WantedReplicas = max(next.WantedGroups, c.WantedGroups), cmp.Or(c.WantedReplicas, next.WantedReplicas)
	for _, g := range c.Groups {
		switch id := int(g.Id); {
		case id < len(next.Groups):
			next.Groups[id] = detach(g)
		case id == len(next.Groups):
			next.Groups = append(next.Groups, detach(g))
		default:
			return errMalformed
		}
	}
	if len(next.Groups) == 0 || s.share != nil {
		return errMalformed
	}
	s.catalogue = next
	return nil
}

// placeTopic puts a new topic's partitions on the groups that bear least.
func (s *State) placeTopic(t *Topic) {
	groups := slices.Clone(s.catalogue.Groups)
	load := func(g *logv1.Group) int { return s.partitions[g.Id] + int(g.Weight) }
	slices.SortStableFunc(groups, func(a, b *logv1.Group) int {
		return cmp.Or(falseFirst(a.Leaderless, b.Leaderless), cmp.Compare(load(a), load(b)))
	})
	for _, g := range groups[:min(Partitions(t.Settings), len(groups))] {
		s.addPartition(t, g.Id)
	}
	if len(t.Groups) > 1 {
		for _, other := range s.topics {
			t.TakesLetters = t.TakesLetters || slices.ContainsFunc(other.Subscriptions, func(sub *Subscription) bool { return sub.Settings.DeadLetterTopic == t.Name })
		}
	}
}

func falseFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return 1
	}
	return -1
}

func (s *State) addPartition(t *Topic, group uint32) {
	t.Groups = append(slices.Clip(t.Groups), group)
	s.partitions[group]++
}

// noteLetters follows a change of a subscription.
func (s *State) noteLetters(sub *Subscription) {
	if letters := s.topics[sub.Settings.DeadLetterTopic]; letters != nil && len(letters.Groups) > 1 {
		letters.TakesLetters = true
	}
}

func (s *State) adopt(c *logv1.Adopt) error {
	if s.share != nil {
		return errMalformed
	}
	for _, d := range c.Topics {
		t := s.topics[d.Name]
		if t == nil {
			// A partition alone cannot tell where it stood among the others.
			settings := proto.CloneOf(d.Settings)
			settings.Partitions = 0
			t = s.newTopic(d.Name, settings)
			for _, sub := range d.Subscriptions {
				s.defineSubscription(t, sub.Name, sub.Settings)
			}
		}
		if !slices.Contains(t.Groups, c.Group) {
			s.addPartition(t, c.Group)
			t.TakesLetters = len(t.Groups) > 1
		}
	}
	return nil
}

// checkPartitions takes no current settings for a new topic.
func (s *State) checkPartitions(name string, current, next *logv1.TopicSettings) error {
	wrong := func(field, format string, args ...any) error {
		return refusal.New(morrowv1.Reason_REASON_WRONG_TOPIC_KIND, field, format, args...)
	}
	switch wanted, groups := Partitions(next), max(len(s.catalogue.GetGroups()), 1); {
	case current != nil && wanted != Partitions(current):
		return wrong("config.partitions", "cannot become %d: %q was created with %d, and that is fixed", wanted, name, Partitions(current))
	case current != nil && next.PartitionBy != current.PartitionBy:
		return wrong("config.partitionBy", "cannot change: it was fixed when %q was created", name)
	case wanted > 1 && next.CallerIds:
		return wrong("config.callerIds", "needs a topic with one partition, and %q has %d", name, wanted)
	case wanted > groups:
		return refusal.New(morrowv1.Reason_REASON_QUORUM_AT_RISK, "config.partitions",
			"is %d, but each partition needs a group of its own, and the cluster has %d: run `morrow cluster groups %d` first", wanted, groups, wanted)
	}
	return nil
}

func checkSubscriptionType(t *Topic, settings *logv1.SubscriptionSettings) error {
	partitions := Partitions(t.Settings)
	switch kind := settings.GetType(); {
	case partitions == 1:
	case kind == logv1.SubscriptionType_SUBSCRIPTION_TYPE_EXCLUSIVE || kind == logv1.SubscriptionType_SUBSCRIPTION_TYPE_FAILOVER:
		return refusal.New(morrowv1.Reason_REASON_WRONG_TOPIC_KIND, "config.type",
			"EXCLUSIVE and FAILOVER need a topic with one partition, and %q has %d", t.Name, partitions)
	case kind == logv1.SubscriptionType_SUBSCRIPTION_TYPE_KEY_SHARED && t.Settings.PartitionBy != logv1.PartitionBy_PARTITION_BY_ORDERING_KEY:
		return refusal.New(morrowv1.Reason_REASON_WRONG_TOPIC_KIND, "config.type",
			"KEY_SHARED needs one partition or partitionBy ORDERING_KEY, and %q has %d partitions by KEY", t.Name, partitions)
	}
	return nil
}

// secedeCatalogue forgets where the replicas are, which the groups then tell it. Revisions
// leap past any that the groups have seen and this state has not.
func (s *State) secedeCatalogue(now Instant) {
	next := proto.CloneOf(s.catalogue)
	for _, g := range next.Groups {
		g.Replicas, g.Leader = nil, ""
	}
	next.LostAfter = s.lastRevision
	s.lastRevision += uint64(max(now.Floor(), 0))
	next.LostUntil, s.catalogue = s.lastRevision, next
}
