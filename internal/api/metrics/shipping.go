package metrics

import (
	"math"

	"github.com/morrow/morrow/internal/core/names"
)

func (s *Set) collectShipping(out samples) {
	c := s.sources.Cluster
	id, now := c.Root().Store().Folder().Identity(), c.Root().Store().Now()
	if s.sources.Objects == nil && id.FencedBy == "" {
		return
	}
	out.flag("morrow_fenced", "Whether a standby was promoted in the place of this node's cluster.", id.FencedBy != "")
	out.flag("morrow_fence_owed", "Whether this node was promoted by force, and has yet to fence the old cluster.", id.OwesFence && !id.Standby)
	out.flag("morrow_standby", "Whether this node is a standby.", id.Standby)
	lag := 0.0
	if at := c.Followed(); id.Standby && at == nil {
		lag = math.Inf(1)
	} else if id.Standby {
		lag = now.Sub(*at).Seconds()
	}
	out.gauge("morrow_standby_lag_seconds", "The time since a standby's shippedAt, or +Inf before it has caught up. 0 on any other node.", lag)
	for _, g := range c.Groups() {
		if !s.sources.Ships || id.Standby || g.Store().Term() == nil {
			continue
		}
		lag := math.Inf(1)
		if at, known := g.Store().ShippedAt(); known {
			lag = now.Sub(at).Seconds()
		}
		out.with("group", names.GroupLabel(g.Number())).gauge("morrow_ship_lag_seconds", "The time since the shippedAt of a group that this node leads, or +Inf while it has none.", lag)
	}
}
