package baseline

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"flag"
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

var write = flag.String("write", "", "store this version's data and protos as a release, such as v1")

// The node's clock is injected, so the day on which a test runs does not matter.
var (
	began  = time.Date(2030, 1, 1, 0, 0, 0, 0, time.UTC)
	stored = began.Add(2 * time.Minute)
	// nextDay is past every lease and retry, and nextAge past every due time.
	nextDay = began.Add(24 * time.Hour)
	nextAge = began.AddDate(60, 0, 0)
)

func TestWrite(t *testing.T) {
	if *write == "" {
		t.Skip("it runs only with -write")
	}
	if !regexp.MustCompile(`^v[0-9.]+$`).MatchString(*write) {
		t.Fatalf("-write is %q, and must be a name such as v1 or v1.2", *write)
	}
	protos := goTool(t, "tool", "-modfile=tools/buf.mod", "buf", "build", "--exclude-source-info", "-o", "-")
	t.Run("one group", func(t *testing.T) {
		w := newWriter(t, protos)
		w.fill("snapshot")
		w.awaitSnapshot()
		snapshots := w.snapshotsTaken()
		w.fill("log")
		w.changeSnapshotted()
		w.saveData()
		if w.snapshotsTaken() != snapshots {
			t.Fatal("a further snapshot has cut the log short")
		}
		requireSnapshotAndLog(t, filepath.Join(w.draft, folderFile))
		w.keepAs(*write)
	})
	// The folder has the logs of the groups, and the backup has their snapshots.
	t.Run("groups", func(t *testing.T) {
		w := newWriter(t, protos)
		w.fillGroups()
		w.saveData()
		w.keepAs(*write + "-groups")
	})
}

func newWriter(t *testing.T, protos []byte) *writer {
	draft := t.TempDir()
	image := filepath.Join(draft, protosFile)
	check(t, os.WriteFile(image, protos, 0o600))
	// With so short a trail, the log cannot stand in for the snapshot.
	c := newCaller(t, image, "--log-keep", "1KiB", "--push-allow", "127.0.0.1", "--object-grace", "12s")
	w := &writer{caller: c, draft: draft, started: time.Now()}
	w.setClock(began)
	w.Start(w.node)
	return w
}

func (w *writer) save(name string, content []byte) {
	check(w.t, os.WriteFile(filepath.Join(w.draft, name), content, 0o600))
}

func (w *writer) saveData() {
	if time.Since(w.started) > stored.Sub(began) {
		w.t.Fatal("the machine is too slow: the node's clock has passed", stored)
	}
	backup, err := w.node.Backup(w.t.Context())
	check(w.t, err)
	w.save(backupFile, backup)
	folder, objects := w.crashedFolders()
	w.save(folderFile, folder)
	w.save(storeFile, objects)
}

// keepAs takes the answers from the node that wrote the data and never read it back. It keeps a draft only if that opens.
func (w *writer) keepAs(name string) {
	w.save(expectedFile, w.record().format(w.t))
	if w.t.Run("opens", func(t *testing.T) { openRelease(t, w.draft) }) {
		dir := filepath.Join("testdata", name)
		check(w.t, os.RemoveAll(dir))
		check(w.t, os.CopyFS(dir, os.DirFS(w.draft)))
	}
}

func (w *writer) snapshotsTaken() float64 {
	return scrape(w.t, w.node)["morrow_snapshots_taken_total"].Metric[0].Counter.GetValue()
}

// awaitSnapshot writes the megabyte of log after which an idle node takes one.
func (w *writer) awaitSnapshot() {
	before := w.snapshotsTaken()
	_, err := w.node.GRPC().Schedule(w.t.Context(), &morrowv1.ScheduleRequest{Topic: "ballast", Messages: []*morrowv1.NewMessage{{Payload: make([]byte, 1<<20)}}})
	check(w.t, err)
	w.Eventually(func(context.Context) error {
		if w.snapshotsTaken() == before {
			return errors.New("no snapshot was taken")
		}
		return nil
	})
	w.must("DeleteTopic", `{"topic":"ballast"}`)
}

// crashedFolders packs the data folder and the object store while the process is frozen, which is what kill -9 would leave.
func (w *writer) crashedFolders() (packed, objects []byte) {
	w.node.Pause()
	defer w.node.Resume()
	w.Eventually(func(context.Context) (err error) {
		before := packed
		if packed, err = pack(w.node.Dir); err == nil && !bytes.Equal(packed, before) {
			err = errors.New("the folder is still changing")
		}
		return err
	})
	objects, err := pack(w.store)
	check(w.t, err)
	return packed, objects
}

func requireSnapshotAndLog(t *testing.T, archive string) {
	dir := t.TempDir()
	unpack(t, archive, dir)
	reports, err := raftstore.Check(dir)
	check(t, err)
	report := reports[0]
	if t.Logf("%+v", *report); report.SnapshotIndex == 0 || report.Entries == 0 || report.Ledgers == 0 {
		t.Fatal("the folder lacks a snapshot, a log after it, or ledgers")
	}
}

// record takes the steps that the writer has planned, in order.
func (w *writer) record() expected {
	want := expected{Cluster: w.clusterID(), Stored: stored}
	w.setClock(stored)
	w.planReads()
	for at, steps := range w.plan {
		for i, s := range steps {
			if i == 0 {
				s.Clock = map[phase]time.Time{dayLater: nextDay, ageLater: nextAge}[phase(at)]
			}
			got := w.take(s)
			if got.Refusal != s.Refusal || s.Call == "Poll" && s.Refusal == "" && bytes.Count(got.Response, []byte(`"id":`)) != s.Drain {
				w.t.Fatalf("%s %s should give %d messages and the refusal %q, and gave %s%s", s.Call, s.Request, s.Drain, s.Refusal, got.Refusal, got.Response)
			}
			if !bytes.Contains(got.Response, s.Response) {
				w.t.Fatalf("%s %s should give %s, and gave %s", s.Call, s.Request, s.Response, got.Response)
			}
			want.Steps = append(want.Steps, got)
		}
	}
	return want
}

// format gives each step a line, and each message, topic, bucket and subscription in it a further one.
func (e expected) format(t *testing.T) []byte {
	var lines []string
	for _, s := range e.Steps {
		line, err := json.Marshal(s)
		check(t, err)
		call, response, answered := strings.Cut(string(line), `"response":`)
		if answered {
			call += "\n  \"response\":" + regexp.MustCompile(`([\[,])(\{"(?:id|name|topic|startLedger)")`).ReplaceAllString(response, "$1\n    $2")
		}
		lines = append(lines, call)
	}
	return fmt.Appendf(nil, "{\"cluster\":%q,\"stored\":%q,\"steps\":[\n%s\n]}\n", e.Cluster, e.Stored.Format(time.RFC3339), strings.Join(lines, ",\n"))
}
