package cluster

import (
	"bytes"
	"testing"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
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
