package state_test

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"slices"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// modelCatalogue counts everything afresh.
type modelCatalogue struct {
	groups []*logv1.Group
	topics map[string][]uint32
}

func (m *modelCatalogue) place(partitions int) (placed []uint32) {
	load := func(g *logv1.Group) (n int) {
		for _, groups := range m.topics {
			if slices.Contains(groups, g.Id) {
				n++
			}
		}
		if g.Leaderless {
			n += 1000
		}
		return n + int(g.Weight)
	}
	for range partitions {
		var best *logv1.Group
		for _, g := range m.groups {
			if !slices.Contains(placed, g.Id) && (best == nil || load(g) < load(best)) {
				best = g
			}
		}
		placed = append(placed, best.Id)
	}
	return placed
}

func TestTheCataloguePlacesPartitionsAsItsModelDoes(t *testing.T) {
	for seed := range *seeds {
		random, r := rand.New(rand.NewPCG(seed, 3)), newReplicaAt(t, format.V2)
		m := &modelCatalogue{groups: []*logv1.Group{{}}, topics: map[string][]uint32{}}
		r.apply(command("", &logv1.Catalogue{Groups: m.groups}))
		for range 100 {
			name, revision := fmt.Sprint("shop/eu/topic-", random.IntN(8)), r.Revision()
			placed, config := m.topics[name], settings.DefaultTopic()
			var op proto.Message
			refuse := false
			switch n := random.IntN(10); {
			case n < 2:
				g := &logv1.Group{Id: uint32(random.IntN(len(m.groups) + 1)), Weight: random.Uint32N(3), Leaderless: random.IntN(4) == 0}
				m.groups = slices.Replace(m.groups, int(g.Id), min(int(g.Id)+1, len(m.groups)), g)
				name, op = "", &logv1.Catalogue{Groups: []*logv1.Group{g}}
			case n < 4:
				group := uint32(random.IntN(len(m.groups)))
				if !slices.Contains(placed, group) {
					m.topics[name] = append(placed, group)
				}
				name, op = "", &logv1.Adopt{Group: group, Topics: []*logv1.Definition{{Name: name, Settings: config}}}
			case placed != nil:
				delete(m.topics, name)
				op = &logv1.DeleteTopic{}
			default:
				config.Partitions = 1 + random.Int32N(4)
				if op, refuse = (&logv1.PutTopic{Settings: config}), int(config.Partitions) > len(m.groups); !refuse {
					m.topics[name] = m.place(int(config.Partitions))
				}
			}
			if results, _ := r.apply(command(name, op)); refuse != (results[0].Err != nil) || r.Revision() <= revision {
				t.Fatalf("seed %d: %v gave %v, at revision %d after %d", seed, op, results[0].Err, r.Revision(), revision)
			}
			if random.IntN(5) == 0 {
				image := r.image()
				if r = r.restored(); !bytes.Equal(image, r.image()) {
					t.Fatalf("seed %d: the restored catalogue has another snapshot", seed)
				}
			}
			checkPlacements(t, r.State, m)
		}
	}
}

func checkPlacements(t *testing.T, s *state.State, m *modelCatalogue) {
	if s.TopicCount() != len(m.topics) || !slices.EqualFunc(s.Catalogue().Groups, m.groups, func(a, b *logv1.Group) bool { return proto.Equal(a, b) }) {
		t.Fatalf("%d topics and %v, want %d and %v", s.TopicCount(), s.Catalogue(), len(m.topics), m.groups)
	}
	for name, want := range m.topics {
		if got := s.Topic(name).Groups; !slices.Equal(got, want) {
			t.Fatalf("%s is on the groups %v, want %v", name, got, want)
		}
	}
}
