package state

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// ClusterID is empty until the first leader has named the cluster.
func (s *State) ClusterID() string { return s.clusterID }

// Members returns the members by id. Neither the list nor a member changes later.
func (s *State) Members() []*logv1.Member { return s.members }

// Member returns nil if there is none with that id.
func (s *State) Member(id string) *logv1.Member {
	if i, ok := s.searchMember(id); ok {
		return s.members[i]
	}
	return nil
}

// Secede readies restored or recovered state for a new cluster. The old cluster gave out ids
// that this state never saw, and so may another that was restored from it earlier. New ids
// leap past both, by a ledger for each millisecond since 1970.
func (s *State) Secede(now Instant) {
	s.clusterID, s.members, s.hosts = "", nil, nil
	s.lastLedger += uint64(max(now.Floor(), 0))
	for _, t := range s.topics {
		t.nextID = record.ID{}
	}
	if s.catalogue != nil {
		s.secedeCatalogue(now)
	}
	if s.share != nil {
		s.secedeShare(now)
	}
}

// SkipBuckets has new buckets' ids leap, as Secede does those of messages. A group that is recovered keeps
// its place in the object store, where its lost replicas may have put buckets that it never saw.
func (s *State) SkipBuckets(now Instant) {
	s.lastBucket = max(s.lastBucket, uint64(max(now.Floor(), 0)))
}

// PauseAll pauses every subscription of a state that has seceded.
func (s *State) PauseAll() {
	for _, name := range slices.Sorted(maps.Keys(s.topics)) {
		t := s.topics[name]
		for _, sub := range t.Subscriptions {
			settings := proto.CloneOf(sub.Settings)
			settings.Paused = true
			s.defineSubscription(t, sub.Name, settings)
		}
	}
}

func (s *State) searchMember(id string) (int, bool) {
	return slices.BinarySearchFunc(s.members, id, func(m *logv1.Member, id string) int { return strings.Compare(m.Id, id) })
}

func (s *State) nameCluster(id string) {
	if s.clusterID == "" {
		s.clusterID = strings.Clone(id)
	}
}

func (s *State) putMember(m *logv1.Member) {
	s.removeMember(m.Id)
	i, _ := s.searchMember(m.Id)
	s.members = slices.Insert(slices.Clone(s.members), i, detach(m))
}

func (s *State) removeMember(id string) {
	if i, ok := s.searchMember(id); ok {
		s.members = slices.Delete(slices.Clone(s.members), i, i+1)
	}
}

type message[T any] interface {
	*T
	proto.Message
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// detach copies a message with its strings, which proto.Clone would leave
// pointing into the log entry.
func detach[T any, M message[T]](m M) M {
	encoded, _ := m.MarshalVT() // generated code for plain fields cannot fail
	copied := M(new(T))
	_ = copied.UnmarshalVT(encoded)
	return copied
}
