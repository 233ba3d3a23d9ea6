package importer

import (
	"fmt"
	"strings"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// checkRoom refuses an import that max_pending would stop midway. It takes every row for a new message.
func (i *Import) checkRoom(j *journal) error {
	needed := j.Rows - j.Done
	if !j.SentAt.IsZero() {
		needed -= batchRows // these may be among the held already
	}
	if i.NoQuotaCheck || needed <= 0 {
		return nil
	}
	own := &morrowv1.Quota{Scope: i.Topic, MaxPending: i.Existing.GetConfig().GetMaxPending(), Held: i.Existing.GetHeld()}
	for _, quota := range append([]*morrowv1.Quota{own}, i.Quotas...) {
		if quota.MaxPending > 0 && strings.HasPrefix(i.Topic+"/", quota.Scope+"/") && quota.Held+needed > quota.MaxPending {
			return &Conflict{fmt.Sprintf("%d rows do not fit: %s holds %d messages, and its max-pending is %d; "+
				"raise that, or give --no-quota-check if many of the keys are there already", needed, quota.Scope, quota.Held, quota.MaxPending)}
		}
	}
	return nil
}
