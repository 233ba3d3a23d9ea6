package state

import (
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Format is the format that the cluster writes.
func (s *State) Format() format.Version { return s.format }

func (s *State) upgradeFormat(to format.Version) error {
	if to <= s.format {
		return nil
	}
	for _, m := range s.members {
		if format.Version(m.Format) < to {
			return refusal.New(morrowv1.Reason_REASON_NODE_TOO_OLD, "",
				"node %s reads formats up to %d, not %d: upgrade it first", refusal.Quote(m.Id), m.Format, to)
		}
	}
	s.format = to
	return nil
}
