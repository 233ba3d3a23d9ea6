package ledgerstore

import (
	"context"

	"github.com/morrow/morrow/internal/core/record"
)

// Recalling reports whether a recall is not yet built. Until it is, the node needs objects
// that the registry no longer names, and a bucket that is not cold may give cold records.
func (s *Store) Recalling() bool { return s.recalling.Load() > 0 }

// countRecall needs the lock.
func (s *Store) countRecall(plan record.Plan, change int32) {
	if plan.Recall {
		s.recalling.Add(change)
	}
}

// fetchRecalled is for a recall that has failed. A node that was away for long finds the
// objects deleted, while its peers have the result, or that of a later merge.
func (s *Store) fetchRecalled(ctx context.Context, e *entry) bool {
	s.mu.Lock()
	wanted := append(s.holdMergesOf(e), e)
	e.refs++
	s.mu.Unlock()
	defer s.release(wanted...)
	for _, each := range wanted {
		if s.fetch(ctx, each) == nil {
			return true
		}
	}
	return false
}
