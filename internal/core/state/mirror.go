package state

import (
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// groupShift is where a group's number stands in the ledgers of the ids that it assigns.
const groupShift = 52

// GroupOf tells which group assigned an id.
func GroupOf(id record.ID) uint32 { return uint32(id.Ledger >> groupShift) }

// Share is nil unless this is a data group under a catalogue. It does not change later.
func (s *State) Share() *logv1.Share { return s.share }

// Definition is the topic without its messages. Sources are as a data group has them.
func (t *Topic) Definition() *logv1.Definition {
	d := &logv1.Definition{Name: t.Name, Source: t.Source, Settings: t.Settings}
	for _, sub := range t.Subscriptions {
		d.Subscriptions = append(d.Subscriptions, &logv1.Definition_Subscription{Name: sub.Name, Source: sub.Source, Settings: sub.Settings})
	}
	return d
}

// Used reports whether the topic has had a message.
func (t *Topic) Used() bool { return t.nextSlot != firstSlot }

// defines reports whether a command is one that a data group leaves to the catalogue.
func (s *State) defines(c *logv1.Command) bool {
	switch op := c.Op.(type) {
	case *logv1.Command_PutTopic, *logv1.Command_DeleteTopic, *logv1.Command_PutSubscription, *logv1.Command_DeleteSubscription, *logv1.Command_PutQuota:
		return true
	case *logv1.Command_Schedule:
		return op.Schedule.Create != nil && s.topics[c.Topic] == nil
	}
	return false
}

// checkRoute refuses a command that was prepared before the cluster had groups, or for an earlier topic of that name.
func (s *State) checkRoute(c *logv1.Command) error {
	switch t := s.topics[c.Topic]; {
	case s.share == nil:
	case s.defines(c):
		return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "the catalogue is taking over topics and quotas; nothing was changed")
	case c.Source != 0 && (t == nil || t.Source != c.Source):
		return NoTopic(c.Topic)
	}
	return nil
}

func (s *State) group(c *logv1.Grouping) {
	if s.share == nil && s.catalogue == nil {
		s.share = &logv1.Share{Grouping: detach(c)}
	}
}

func (s *State) mirror(c *logv1.Mirror) error {
	switch {
	case s.catalogue != nil || s.share != nil && s.share.Group != c.Group:
		return errMalformed
	case c.Revision < s.share.GetRevision():
		return ErrStale
	}
	next := &logv1.Share{Group: c.Group, Revision: c.Revision, Assignment: s.share.GetAssignment(), Seceded: s.share.GetSeceded()}
	if c.Assignment != nil {
		next.Assignment = detach(c.Assignment)
	}
	s.share, s.lastLedger = next, s.lastLedger|uint64(c.Group)<<groupShift
	for _, name := range c.Deleted {
		if t := s.topics[name]; t != nil {
			s.deleteTopic(t)
			s.touch(t)
		}
	}
	for _, d := range c.Topics {
		s.mirrorTopic(d)
	}
	for _, q := range c.Quotas {
		s.putQuota(&logv1.PutQuota{Scope: q.Scope, MaxPending: q.MaxPending})
	}
	return nil
}

// mirrorTopic takes a topic of another source, and its subscriptions, for those of the definition.
func (s *State) mirrorTopic(d *logv1.Definition) {
	t := s.topics[d.Name]
	if t == nil {
		t = s.newTopic(d.Name, d.Settings)
	} else if settings := t.Feasible(d.Settings); !proto.Equal(t.Settings, settings) {
		s.configureTopic(t, settings)
	}
	linked := t.Source == d.Source
	t.Source = d.Source
	for _, sub := range slices.Clone(t.Subscriptions) {
		i, ok := slices.BinarySearchFunc(d.Subscriptions, sub.Name, func(o *logv1.Definition_Subscription, name string) int { return strings.Compare(o.Name, name) })
		if !ok || linked && sub.Source != d.Subscriptions[i].Source {
			_ = s.deleteSubscription(t, sub.Name) // it exists
		}
	}
	for _, each := range d.Subscriptions {
		sub := t.Subscription(each.Name)
		if sub == nil || !proto.Equal(sub.Settings, each.Settings) {
			sub = s.defineSubscription(t, each.Name, each.Settings)
		}
		sub.Source = each.Source
	}
	s.recordEndings()
	s.touch(t)
}

// Feasible returns settings that the topic can take. The catalogue cannot know that it has had a message.
func (t *Topic) Feasible(settings *logv1.TopicSettings) *logv1.TopicSettings {
	if t.Used() && settings.CallerIds != t.Settings.CallerIds {
		settings = proto.CloneOf(settings)
		settings.CallerIds, settings.MaxAttempts = t.Settings.CallerIds, t.Settings.MaxAttempts
	}
	return settings
}

func (s *State) secedeShare(now Instant) {
	if s.share.Grouping != nil {
		s.share = nil // its founders are gone
		return
	}
	s.share = &logv1.Share{Group: s.share.Group, Revision: s.share.Revision, Seceded: now.Floor()}
}
