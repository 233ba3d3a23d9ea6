package api

import (
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// requireLabels carries out a request's ifLabels. A call that has them creates no topic.
func (c *call) requireLabels(wanted map[string]string) error {
	const field = "ifLabels"
	if c.mustExist = len(wanted) > 0; !c.mustExist {
		return nil
	}
	return c.confirm(c.view(func(s *state.State, t *state.Topic) error {
		if err := s.Format().Require(format.V2, field); err != nil {
			return err
		}
		for name, value := range wanted {
			if has := settings.Label(t.Settings, name); has != value {
				return refusal.New(morrowv1.Reason_REASON_LABELS_DIFFER, field,
					"the label %s is %s, not %s", refusal.Quote(name), refusal.Quote(has), refusal.Quote(value))
			}
		}
		return nil
	}))
}
