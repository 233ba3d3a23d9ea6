package scenario

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/morrow/morrow/bench/internal/usage"
)

const stageTime = 15 * time.Second

// phase is done in stages, each of which leaves no call open.
type phase struct {
	name  string
	stage func(ctx context.Context, record *phaseRecord, until time.Time) (done bool, err error)
}

// journal is what a run has done and measured so far. It is saved after each stage.
type journal struct {
	Size    int64
	Payload int
	Began   time.Time
	Phases  map[string]*phaseRecord

	path string
}

// phaseRecord adds up a phase's stages. Sizes are in bytes, and those that are no peak are from its end.
type phaseRecord struct {
	Done                 bool
	Took                 time.Duration
	Server               usage.Spent
	PeakRssAnon, RssAnon int64
	PeakDisk, Disk, Held int64
	Restarts             []time.Duration
}

func openJournal(dir string, size int64, payload int) (*journal, error) {
	j := &journal{Size: size, Payload: payload, Began: time.Now(), Phases: map[string]*phaseRecord{}, path: filepath.Join(dir, "journal.json")}
	data, err := os.ReadFile(j.path)
	if errors.Is(err, fs.ErrNotExist) {
		return j, errors.Join(os.MkdirAll(dir, 0o700), j.save())
	}
	if err == nil {
		err = json.Unmarshal(data, j)
	}
	if err == nil && (j.Size != size || j.Payload != payload) {
		err = fmt.Errorf("%s has a run of %d messages of %d bytes; give the same --scale and --payload, or delete it", dir, j.Size, j.Payload)
	}
	return j, err
}

func (j *journal) save() error {
	data, err := json.MarshalIndent(j, "", "  ")
	if err == nil {
		err = os.WriteFile(j.path+".new", data, 0o600)
	}
	if err != nil {
		return err
	}
	return os.Rename(j.path+".new", j.path)
}

func (j *journal) report(t *trial) {
	t.record("payload", "bytes", float64(j.Payload))
	for _, name := range slices.Sorted(maps.Keys(j.Phases)) {
		p, t := j.Phases[name], t.part(name)
		t.record("held", "messages", float64(p.Held))
		t.record("took", "s", p.Took.Seconds())
		t.recordMemory("peak_rss_anon", p.PeakRssAnon)
		t.recordMemory("rss_anon", p.RssAnon)
		t.recordMemory("peak_disk", p.PeakDisk)
		t.recordMemory("disk", p.Disk)
		if len(p.Restarts) == 0 {
			t.record("server_cpu", "s", p.Server.CPU.Seconds())
			t.recordMemory("disk_written", p.Server.Written)
		}
		for _, took := range p.Restarts {
			t.recordTime("restart", took)
		}
	}
}

func (b *billionRun) inStages(ctx context.Context, p phase) error {
	if b.Phases[p.name] == nil {
		b.Phases[p.name] = &phaseRecord{}
	}
	for record := b.Phases[p.name]; !record.Done; {
		if err := b.step(ctx, p.name); err != nil {
			return err
		}
		if err := errors.Join(b.runStage(ctx, p, record), b.save()); err != nil {
			return err
		}
		fmt.Fprintf(b.Progress, "%s  %s: %s held in %s, RssAnon %s and at most %s\n", time.Now().Format(time.TimeOnly), p.name,
			humanize.Comma(record.Held), humanize.IBytes(uint64(record.Disk)), humanize.IBytes(uint64(record.RssAnon)), humanize.IBytes(uint64(record.PeakRssAnon)))
	}
	return nil
}

func (b *billionRun) runStage(ctx context.Context, p phase, record *phaseRecord) error {
	before, err := usage.Servers(b.system.PIDs())
	if err != nil {
		return err
	}
	began, stopMemory := time.Now(), usage.WatchRssAnon(b.system.PIDs)
	stopDisk := usage.Watch(time.Second, func() int64 {
		size, _ := usage.Disk(b.dir) // the call below reports it
		return size
	})
	done, err := p.stage(ctx, record, began.Add(time.Duration(float64(stageTime)*min(1, max(b.Scale, 0.1)))))
	record.PeakRssAnon, record.PeakDisk = max(record.PeakRssAnon, stopMemory()), max(record.PeakDisk, stopDisk())
	record.Took, record.RssAnon = record.Took+time.Since(began), usage.RssAnon(b.system.PIDs())
	if err != nil {
		return err
	}
	after, usageErr := usage.Servers(b.system.PIDs())
	record.Server.CPU += after.CPU - before.CPU
	record.Server.Written += after.Written - before.Written
	var heldErr error
	record.Held, heldErr = b.morrow.Held(ctx)
	record.Disk, err = usage.Disk(b.dir)
	record.Done = done
	return errors.Join(err, usageErr, heldErr)
}
