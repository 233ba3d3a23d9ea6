//go:build browser

package console_test

import (
	"fmt"
	"testing"
)

// stale waits until the page gives its figures' age as a warning, and no longer says that anything is well.
func (b *tab) stale(texts ...string) {
	b.t.Helper()
	b.see(append(texts, "Stale: ", "s old")...)
	b.seeNo("healthy", "Nothing is late")
}

func (s scene) frozen(t *testing.T) {
	b := s.visit(t, "cluster", "net::ERR_", "status of 503")
	b.see("The cluster is healthy", "Updated ")
	b.until(`() => getSelection().selectAllChildren(document.querySelector(".banner")) ?? true`)
	b.until(`() => AbortSignal.timeout = () => new AbortController().signal`)
	s.node.Pause()
	defer s.node.Resume()
	// No call times out and the page's clock stops, so a page that needs longer never notices.
	b.until(`() => {
		const real = window.realNow = Date.now, end = real() + 10_000;
		return Date.now = () => Math.min(real(), end);
	}`)
	b.stale("The node does not answer")
	b.picture("frozen")
	b.until(`() => Date.now = realNow`)
	s.node.Resume()
	b.see("The cluster is healthy", "Updated ")
}

func (s scene) noMajority(t *testing.T) {
	others := s.cluster.Others(s.node)
	b := s.visit(t, "", "status of 503")
	b.see("The cluster is healthy")
	s.cluster.Partition(s.node)
	defer s.cluster.WaitWhole()
	defer s.cluster.Heal()
	b.stale("There is no majority", fmt.Sprintf("This node, %s, cannot reach %s and %s.", s.node.ID, others[0].ID, others[1].ID))
	b.picture("no-majority")
}

func (s scene) leaderChange(t *testing.T) {
	leader := s.cluster.Leader()
	s.url = s.cluster.Follower().URL()
	b := s.visit(t, "", "status of 503")
	b.see("led by " + leader.ID)
	leader.Kill()
	b.see(leader.ID+": down", "Updated ")
	s.cluster.Start(leader)
	b.see("The cluster is healthy", "led by "+s.cluster.Leader().ID)
}
