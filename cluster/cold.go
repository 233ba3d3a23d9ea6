package cluster

// CaughtUp implements cold.Node.
func (g *Group) CaughtUp() bool {
	if g.Standby() {
		return g.Followed() != nil
	}
	if g.leading() != nil {
		return true
	}
	last := g.contact.Load()
	return last != nil && g.store.Applied() >= last.caughtUpIndex
}

// DiskIsFull implements cold.Node.
func (g *Group) DiskIsFull() bool { return g.disk.Load().full }

// Settled implements cold.Members.
func (l *leader) Settled(applied uint64) bool { return doneWithObjects(l.nodes(), applied) }

// doneWithObjects does not wait for a minority that is down or behind: it gets its ledgers from the others.
func doneWithObjects(nodes []node, applied uint64) bool {
	voters, done := 0, 0
	for _, n := range nodes {
		if n.unknown || n.healthy && n.report.UsesObjects {
			return false
		}
		if n.Voter {
			if voters++; n.healthy && n.report.AppliedIndex >= applied {
				done++
			}
		}
	}
	return 2*done > voters
}
