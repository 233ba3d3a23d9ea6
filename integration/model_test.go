package integration

import (
	"cmp"
	"fmt"
	"slices"
	"time"
)

// modelMessage is one subscription's copy of a message.
type modelMessage struct {
	name, lane string
	due        time.Time
	turn       int // breaks ties of due
	attempt    int32
	open       bool      // it has a lease, which may have ended
	end        time.Time // zero once released
}

func (m *modelMessage) compare(other *modelMessage) int {
	return cmp.Or(m.due.Compare(other.due), cmp.Compare(m.turn, other.turn))
}

func (m *modelMessage) String() string {
	return fmt.Sprintf("%s/%s(due %s open %t end %s)", m.name, m.lane, m.due.Format(time.TimeOnly), m.open, m.end.Format(time.TimeOnly))
}

// modelSubscription is the contract's order and blocking, on plain lists.
type modelSubscription struct {
	keyShared bool
	maxLeased int
	paused    bool
	backlog   []*modelMessage
	out       []*modelMessage // keyed messages that have gone out and are not settled, in that order
}

func (s *modelSubscription) find(name string) *modelMessage {
	if i := slices.IndexFunc(s.backlog, func(m *modelMessage) bool { return m.name == name }); i >= 0 {
		return s.backlog[i]
	}
	return nil
}

func (s *modelSubscription) remove(name string) {
	named := func(m *modelMessage) bool { return m.name == name }
	s.backlog, s.out = slices.DeleteFunc(s.backlog, named), slices.DeleteFunc(s.out, named)
}

// free lists, in order, what may be the next message of a poll that has taken some already.
// It also counts the due messages that their key blocks.
func (s *modelSubscription) free(now time.Time, taken []*modelMessage) (free []*modelMessage, blocked int) {
	slices.SortFunc(s.backlog, (*modelMessage).compare)
	room := s.maxLeased
	for _, m := range s.backlog {
		if m.open {
			room--
		}
	}
	first := map[string]*modelMessage{} // of each lane
	held := map[string]bool{}
	for _, m := range slices.Concat(s.out, s.backlog) {
		if !slices.Contains(taken, m) {
			first[m.lane], held[m.lane] = cmp.Or(first[m.lane], m), held[m.lane] || m.end.After(now)
		}
	}
	for _, m := range s.backlog {
		switch {
		case s.paused || m.due.After(now) || m.end.After(now):
		case s.keyShared && m.lane != "" && (held[m.lane] || first[m.lane] != m):
			blocked++
		case m.open || room > 0 || slices.Contains(s.out, m):
			free = append(free, m)
		}
	}
	return free, blocked
}

func (s *modelSubscription) lease(m *modelMessage, end time.Time) {
	if m.open && !m.end.IsZero() {
		m.attempt++
	}
	m.open, m.end = true, end
	if s.keyShared && m.lane != "" && !slices.Contains(s.out, m) {
		s.out = append(s.out, m)
	}
}
