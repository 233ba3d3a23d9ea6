package cluster

import "fmt"

// checkClaim fails for a node that has lost its disk and founded a second cluster
// before the first could reach it.
//
// A claim alone proves nothing: a stale cluster also asks for a restored or recovered
// node, and for a namesake on a reused address. So it takes a leader's claim, on a
// cluster that no one asked for. The claim is kept, so that a restart takes no more messages.
func (c *Cluster) checkClaim() error {
	folder := c.folder
	id := folder.Identity()
	if !id.Tentative {
		return nil
	}
	if c.cfg.BootstrapExpect != 0 && len(c.cfg.Join) == 0 || len(c.Root().store.Servers()) > 1 {
		return folder.SetTentative(false, "")
	}
	if by := c.port.ClaimedBy(); id.ClaimedBy == "" && id.Cluster != "" && by != "" && by != id.Cluster {
		if err := folder.SetTentative(true, by); err != nil {
			return err
		}
		id.ClaimedBy = by
	}
	if id.ClaimedBy == "" {
		return nil
	}
	return fmt.Errorf("node %q founded cluster %s alone, but cluster %s counts it as a member: to rejoin that one, start it with --join on an empty data folder; "+
		"to keep this one and its messages, start it with --bootstrap-expect 1 and no --join", id.Node, id.Cluster, id.ClaimedBy)
}

// warnOfClaim names the danger once, for a sole member that a claim does not stop.
func (c *Cluster) warnOfClaim() {
	if claimant := c.port.Claimant(); claimant != "" && c.Root().leading() != nil && len(c.Root().store.Servers()) == 1 {
		c.claimWarning.Do(func() {
			c.log.Error("this node is a cluster by itself, but another cluster counts its id as a member; if it replaces a lost disk, start it with --join on an empty data folder",
				"claimant", claimant)
		})
	}
}
