package state

import "github.com/morrow/morrow/internal/core/format"

// Format is the format that the cluster writes.
func (s *State) Format() format.Version { return s.format }

func (s *State) upgradeFormat(to format.Version) error {
	if to <= s.format {
		return nil
	}
	for _, m := range s.members {
		if err := to.RequireReader(m.Id, format.Version(m.Format)); err != nil {
			return err
		}
	}
	if queue, ok := s.requests.(*requestQueue); ok {
		s.requests = queue.upgrade(s.topics, s.now.Floor(), s.limits)
	}
	s.format = to
	return nil
}
