package client

import (
	"context"
	"path"
	"slices"
	"sync"

	"google.golang.org/protobuf/proto"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// strays are the shared requests that go on with the item of a caller who has left. A repeat must
// have the same content, so it could undo that caller's next change, as by storing what was
// just cancelled. Later changes to the topic therefore wait for them.
type strays struct {
	mu   sync.Mutex
	open []stray
}

type stray struct {
	topic string // the name's last part, which is the same in its short and full forms
	ended <-chan struct{}
}

// named reports whether a later call could refer to the item, or expect to follow it.
func (it item) named() bool {
	m := it.message
	return m == nil || m.Key != "" || m.ID != "" || m.OrderingKey != "" || len(m.Tags) > 0
}

func (s *strays) add(topic string, ended <-chan struct{}) {
	if added := (stray{path.Base(topic), ended}); !slices.Contains(s.prune(), added) {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.open = append(s.open, added)
	}
}

// prune forgets those that have ended, and returns a copy of the rest.
func (s *strays) prune() []stray {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.open = slices.DeleteFunc(s.open, func(each stray) bool {
		select {
		case <-each.ended:
			return true
		default:
			return false
		}
	})
	return slices.Clone(s.open)
}

// await holds a change back, unless it is about deliveries, which no stray can undo.
func (s *strays) await(ctx context.Context, change proto.Message) {
	switch change.(type) {
	case *morrowv1.PollRequest, *morrowv1.AckRequest, *morrowv1.NackRequest, *morrowv1.ExtendRequest:
		return
	}
	about, ok := change.(interface{ GetTopic() string })
	if !ok {
		return
	}
	for _, each := range s.prune() {
		if each.topic == path.Base(about.GetTopic()) {
			select {
			case <-each.ended:
			case <-ctx.Done():
			}
		}
	}
}
