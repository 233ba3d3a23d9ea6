package raftstore

import (
	"bytes"
	"testing"

	"github.com/hashicorp/raft"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/datadir"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore/internal/snapshot"
)

func lastFrameFormat(t *testing.T, s *Store) format.Version {
	var entry raft.Log
	must(t, s.log.GetLog(s.lastIndex(), &entry))
	return formatOfFrame(entry.Data)
}

// expectFolderAt checks the layout and the snapshot of a folder that no store has open.
func expectFolderAt(t *testing.T, dir string, want format.Version) {
	t.Helper()
	folder, err := datadir.OpenExisting(dir)
	must(t, err)
	defer folder.Close()
	file, err := snapshot.Read(folder.Replica(0).SnapshotPath())
	must(t, err)
	defer file.Close()
	_, held, err := snapshot.ReadBody(file)
	must(t, err)
	got := [...]format.Version{folder.Identity().Layout, file.Format, format.Version(file.Manifest.Version), held.Format()}
	if got != [...]format.Version{want, want, want, want} {
		t.Errorf("the layout, snapshot, manifest and state have the formats %d, want %d", got, want)
	}
}

func TestEveryWriterWritesTheFormatInUse(t *testing.T) {
	t.Parallel()
	eachFormat(t, func(t *testing.T, version format.Version) {
		g := newGroupAt(t, version, nil, "a")
		g.fill("one")
		s := g.stores["a"]
		if got := lastFrameFormat(t, s); got != version {
			t.Errorf("an entry has format %d", got)
		}
		var backup bytes.Buffer
		must(t, s.Backup(t.Context(), &backup))
		// The magic, the framing's version, the section's chunk and the head of the first data come before it.
		if got := format.Version(backup.Bytes()[8+4+17+5]); got != version {
			t.Errorf("the backup has format %d", got)
		}
		must(t, s.raft.Snapshot().Error())
		g.stop("a")
		expectFolderAt(t, g.folder("a"), version)
		must(t, Restore(g.folder("b"), "b", bytes.NewReader(backup.Bytes())))
		expectFolderAt(t, g.folder("b"), version)
	})
}

func TestAFolderIsClosedToOlderReleasesOnceItHoldsAnUpgradeThatIsNotYetApplied(t *testing.T) {
	t.Parallel()
	g := newGroupAt(t, format.V1, nil, "a")
	follower := g.start("b")
	must(t, g.term().PutServer(t.Context(), Server{Node: follower.port.Self()}))
	follower.View(func(*state.State) { // keeps it from applying
		g.propose(upgrade(format.V2))
		eventually(t, "the layout to rise", func() bool { return follower.folder.Identity().Layout == format.V2 })
		if follower.Format() != format.V1 {
			t.Error("the follower uses a format that it does not know to be committed")
		}
	})
	eventually(t, "the follower to apply the upgrade", func() bool { return follower.Format() == format.V2 })
}

func TestASnapshotThatSkipsTheUpgradeRaisesTheFormat(t *testing.T) {
	t.Parallel()
	g := newGroupAt(t, format.V1, func(c *Config) { c.SnapshotBytes, c.TrailBytes = 1, 1 }, "a", "b", "c")
	away := g.follower()
	g.stop(away)
	g.propose(upgrade(format.V2))
	upgraded := g.term().store.Applied()
	g.fill("one")
	for id, s := range g.stores {
		eventually(t, id+" to drop the upgrade from its log", func() bool {
			g.propose(&logv1.Command{})
			first, _ := s.log.FirstIndex()
			return first > upgraded
		})
	}
	s := g.start(away)
	eventually(t, "the snapshot", func() bool { return s.installed.Load() > 0 })
	g.stop(away)
	expectFolderAt(t, g.folder(away), format.V2)
}

// unknownField has a number that no message uses.
var unknownField = protowire.AppendVarint(protowire.AppendTag(nil, 9999, protowire.VarintType), 1)

func TestAnUnknownFieldDeepInAnEntryStopsTheNode(t *testing.T) {
	t.Parallel()
	term := newGroup(t, nil, "a").term()
	command := schedule("one")
	command.GetSchedule().Create.ProtoReflect().SetUnknown(unknownField)
	if _, err := term.Propose(t.Context(), command); err == nil {
		t.Fatal("the command was applied")
	}
	wantError(t, <-term.store.Failed(), "TopicSettings has a field 9999", "newer release")
}

func TestAnUnknownFieldInAStoredStateIsNotSkipped(t *testing.T) {
	member := &logv1.Member{Id: "a"}
	member.ProtoReflect().SetUnknown(unknownField)
	head, err := (&logv1.StateImage{Members: []*logv1.Member{member}}).MarshalVT()
	must(t, err)
	_, err = state.Restore(bytes.NewReader(protowire.AppendBytes(nil, head)))
	wantError(t, err, "Member has a field 9999", "newer release")
}
