package cluster

import (
	"bytes"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

func (s *site) expectFormat(want format.Version) {
	s.t.Helper()
	leader, _ := s.leader()
	leader.store.View(func(st *state.State) {
		if st.Format() != want {
			s.t.Errorf("the cluster is at format %d, want %d", st.Format(), want)
		}
	})
}

func TestANewClusterStartsAtTheNewestFormatThatAllItsFoundersAllow(t *testing.T) {
	t.Parallel()
	for capped, want := range map[string]format.Version{"none": format.Latest, "a": format.V1, "c": format.V1} {
		t.Run(capped, func(t *testing.T) {
			s := newSite(t)
			s.caps = map[string]format.Version{capped: format.V1}
			s.startThree()
			s.expectFormat(want)
		})
	}
}

func TestARestartARecoveryAndARestoreKeepTheFormat(t *testing.T) {
	s := newSite(t)
	s.caps = map[string]format.Version{"a": format.V1}
	n := s.start("a", 1, 1)
	s.settle("a")
	var backup bytes.Buffer
	must(t, n.store.Backup(t.Context(), &backup))
	s.caps = nil
	for _, offline := range []func() error{
		func() error { return nil },
		func() error { return raftstore.Recover(s.dir + "/a") },
		func() error {
			s.dir = t.TempDir()
			return raftstore.Restore(s.dir+"/a", "a", bytes.NewReader(backup.Bytes()))
		},
	} {
		n.stop()
		must(t, offline())
		n = s.start("a", 1, 1)
		s.settle("a")
		s.expectFormat(format.V1)
	}
}

func (s *site) upgrade() error {
	return s.call(func(n *testNode, term *raftstore.Term) error {
		_, err := n.UpgradeFormat(s.t.Context(), term)
		return err
	})
}

// expectNoUpgrade also checks that no entry was written that would stop an older release.
func (s *site) expectNoUpgrade(want string) {
	s.t.Helper()
	if err := s.upgrade(); refusal.Reason(err) != morrowv1.Reason_REASON_NODE_TOO_OLD || !strings.Contains(err.Error(), want) {
		s.t.Fatalf("got %v, want %q", err, want)
	}
	for id, n := range s.nodes {
		if layout := n.store.Folder().Identity().Layout; layout != format.V1 {
			s.t.Fatalf("the folder of %s has layout %d", id, layout)
		}
	}
}

func TestAnUpgradeNeedsEveryMembersAnswerOfNow(t *testing.T) {
	s := newSite(t)
	s.caps = map[string]format.Version{"a": format.V1}
	s.start("a", 1, 1)
	b := s.start("b", 2, 0, 1)
	s.start("c", 3, 0, 1)
	s.settle("a", "b", "c")
	must(t, s.call(func(n *testNode, term *raftstore.Term) error { return n.Drain(t.Context(), term, "b", false) }))
	s.expectHosts("a", "c")
	eventually(t, "b to follow", func() bool { return b.leading() == nil })

	// The leader's probes stay on their connection, so its record of b still says that it reads the latest.
	b.port.Handle(peerv1.Purpose_PURPOSE_PROBE, func(conn *peer.Conn) {
		report := proto.CloneOf(b.report())
		report.Member.Format = uint32(format.V1)
		if conn.Receive(new(peerv1.ProbeRequest)) == nil {
			_ = conn.Send(report)
		}
	})
	s.expectNoUpgrade(`node "b" reads formats up to 1`)
	b.stop()
	s.expectNoUpgrade(`node "b" does not answer`)
	s.start("b", 2, 0, 1)
	must(t, s.call(func(n *testNode, term *raftstore.Term) error { return n.Drain(t.Context(), term, "b", true) }))
	s.settle("a", "b", "c")

	joining := raftstore.Server{Node: peer.Node{ID: "d", Disk: "d", Address: raftAt(4)}}
	must(t, s.call(func(_ *testNode, term *raftstore.Term) error { return term.PutServer(t.Context(), joining) }))
	s.expectNoUpgrade(`node "d" does not answer`)
	must(t, s.call(func(_ *testNode, term *raftstore.Term) error { return term.RemoveServer(t.Context(), joining) }))

	must(t, s.upgrade())
	s.expectFormat(format.Latest)
	s.start("e", 5, 0, 1)
	s.settle("a", "b", "c", "e")
	s.nodes["e"].stop()
	must(t, s.upgrade()) // a repeat needs no one's answer
}
