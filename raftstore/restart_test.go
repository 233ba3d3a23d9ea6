package raftstore

import (
	"bytes"
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"
	"time"

	"github.com/morrow/morrow/internal/core/format"
)

func wantError(t *testing.T, err error, parts ...string) {
	t.Helper()
	for _, part := range parts {
		if err == nil || !strings.Contains(err.Error(), part) || strings.Contains(err.Error(), "\n") {
			t.Fatalf("got %v, want one line with %q", err, part)
		}
	}
}

func TestALoneVoterLeadsAtOnceWithItsSnapshotAndLog(t *testing.T) {
	t.Parallel()
	g := newGroup(t, func(c *Config) { c.ElectionTimeout = time.Hour }, "a")
	g.fill("in the snapshot")
	must(t, g.stores["a"].takeSnapshot())
	g.fill("in the log")
	g.stop("a")
	stray := filepath.Join(g.folder("a"), "group-0", "snapshot.tmp")
	must(t, os.WriteFile(stray, []byte("cut short"), 0o600))

	g.start("a")
	g.converge("in the snapshot", "in the log")
	if _, err := os.Stat(stray); err == nil {
		t.Error("an unfinished snapshot was left")
	}
}

func TestAnIdleNodeDeletesTheFilesOfDrainedBuckets(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a")
	s := g.stores["a"]
	g.fill("tiny")
	must(t, s.takeSnapshot())
	if len(ledgerFiles(t, s)) != 1 {
		t.Fatal("a snapshot did not wait for its ledger")
	}
	g.propose(purge())
	eventually(t, "the file to go", func() bool { return len(ledgerFiles(t, s)) == 0 })
}

func TestSnapshotsFollowTheWork(t *testing.T) {
	t.Parallel()
	const limit = 32 << 20
	for name, test := range map[string]struct {
		pressure
		want bool
	}{
		"a long log":                                 {pressure{logBytes: limit}, true},
		"a log shorter than the state":               {pressure{logBytes: limit, lastBytes: limit, since: time.Hour}, false},
		"a short log that is slow to replay":         {pressure{logBytes: 1 << 20, lastBytes: limit, replay: time.Second}, true},
		"the same, where snapshots are slower":       {pressure{logBytes: 1 << 20, lastBytes: limit, replay: time.Second, lastTook: time.Second}, false},
		"idle, with a slow log beside a large state": {pressure{idle: true, lastBytes: limit, replay: time.Second / 2, since: time.Second}, true},
		"idle, with nothing to gain":                 {pressure{idle: true, logBytes: 4 << 10, since: time.Hour}, false},
		"idle, with a log to replay":                 {pressure{idle: true, logBytes: 2 << 20, since: time.Second}, true},
		"idle, with one byte to free":                {pressure{idle: true, reclaimable: 1, since: time.Second}, true},
		"busy, just after a snapshot":                {pressure{reclaimable: 1 << 30, since: time.Second}, false},
		"busy, after a slow snapshot":                {pressure{reclaimable: 1 << 30, since: 10 * time.Second, lastTook: time.Second}, false},
		"busy, a while after a snapshot":             {pressure{reclaimable: 1, since: 5 * time.Second}, true},
		"busy, with a short log and no gain":         {pressure{logBytes: 2 << 20, since: time.Hour}, false},
	} {
		if got := test.callsForSnapshot(limit); got != test.want {
			t.Errorf("%s: got %v", name, got)
		}
	}
}

func TestALogThatCannotBeWrittenStopsTheNodeWithOneLine(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a", "b", "c")
	broken := g.stores[g.follower()]
	must(t, broken.log.Close())
	g.fill("on the other two")
	wantError(t, <-broken.Failed(), "the log "+broken.dir.LogPath())
	if id, _ := broken.Leader(); id != "" {
		t.Error("a failed node still claims to have a leader")
	}
}

func TestAnEntryOfANewerFormatStopsTheNode(t *testing.T) {
	t.Parallel()
	term := newGroup(t, nil, "a").term()
	data := encodeFrame(format.Latest+1, kindCommands, term.number)
	term.store.raft.Apply(data, 0)
	wantError(t, <-term.store.Failed(), fmt.Sprint("format ", format.Latest+1), "newer release")
}

func TestDamageIsNamedByCheckAndStopsAStart(t *testing.T) {
	t.Parallel()
	for name, test := range map[string]struct {
		damage func(t *testing.T, log, snapshot, ledger string) (path string)
		starts bool
	}{
		"log entry": {damage: func(t *testing.T, log, _, _ string) string {
			content, err := os.ReadFile(log)
			must(t, err)
			must(t, os.WriteFile(log, bytes.ReplaceAll(content, []byte("in the log"), []byte("in the fog")), 0o600))
			return log
		}},
		"log cut off":  {damage: func(t *testing.T, log, _, _ string) string { must(t, os.Truncate(log, 9000)); return log }},
		"log missing":  {damage: func(t *testing.T, log, _, _ string) string { must(t, os.Remove(log)); return log }},
		"snapshot":     {damage: func(t *testing.T, _, snapshot, _ string) string { flipByte(t, snapshot, middle); return snapshot }},
		"ledger":       {damage: func(t *testing.T, _, _, ledger string) string { flipByte(t, ledger, middle); return ledger }, starts: true},
		"ledger, gone": {damage: func(t *testing.T, _, _, ledger string) string { must(t, os.Remove(ledger)); return ledger }, starts: true},
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			g := newGroup(t, nil, "a")
			s := g.stores["a"]
			g.fill("in the snapshot")
			must(t, s.folder.MarkAdmitted())
			must(t, s.takeSnapshot())
			g.propose(schedule("in the log"))
			_, err := Check(g.folder("a"))
			wantError(t, err, "in use")
			g.stop("a")
			if report, err := Check(g.folder("a")); err != nil || len(report[0].Damage) > 0 || report[0].Ledgers != 1 || report[0].Entries != 1 {
				t.Fatalf("a sound folder gave %+v, %v", report, err)
			}

			path := test.damage(t, s.dir.LogPath(), s.dir.SnapshotPath(), ledgerFiles(t, s)[0])
			if report, err := Check(g.folder("a")); err != nil || len(report[0].Damage) != 1 || !strings.Contains(report[0].Damage[0], path) {
				t.Errorf("got %+v, %v; want damage in %s alone", report, err, path)
			}
			if test.starts {
				g.start("a")
				g.propose(purge())
			} else {
				_, err = g.open("a")
				wantError(t, err, path)
			}
		})
	}
}

func TestAReplicaStopsAndStartsWhileItsHostStaysOpen(t *testing.T) {
	t.Parallel()
	g := newGroup(t, nil, "a", "b", "c")
	g.fill("before")
	stopped := g.stores["c"]
	stopped.Close()
	g.fill("meanwhile")
	s, err := Open(stopped.cfg)
	must(t, err)
	t.Cleanup(s.Close)
	g.stores["c"] = s
	g.converge("before", "meanwhile")
}
