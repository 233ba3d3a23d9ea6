package backlog

import (
	"errors"
	"math"
	"testing"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/ledgerstore/storagetest"
)

type disks struct {
	free int64
	full bool
}

func (d *disks) FullDisk() (string, bool) { return "n1", d.full }
func (d *disks) LeastFree() int64         { return d.free }

func (r *replica) reclaimer(d *disks) *reclaimer {
	return &reclaimer{Reader: r.Reader, disks: d, budget: fullBudget}
}

// rounds runs so many, and returns how many buckets they rewrote.
func (r *replica) rounds(rc *reclaimer, n int) (rewrites int) {
	for range n {
		for _, w := range rc.plan(r.t.Context()) {
			r.do(w.command())
			rewrites++
		}
	}
	return rewrites
}

func (r *replica) ledgerBytes() (total int) {
	r.awaitLedgers()
	for _, b := range r.topic().Buckets {
		total += len(r.folder.Content(ledgerstore.FileName(b.ID)))
	}
	return total
}

// bucket seals n messages, and then removes those that message calls dead.
func (r *replica) bucket(n int, message func(i int) (due int64, size int, dead bool)) (alive []record.Record) {
	all := r.schedule(n, func(i int) (int64, int) {
		due, size, _ := message(i)
		return due, size
	})
	r.seal()
	var gone []record.Record
	for i, each := range all {
		if _, _, dead := message(i); dead {
			gone = append(gone, each)
		} else {
			alive = append(alive, each)
		}
	}
	r.remove(gone...)
	return alive
}

// tenths has so many messages in ten dead, scattered and all of one size.
func tenths(dead int) func(int) (int64, int, bool) {
	return func(i int) (int64, int, bool) { return now + int64(i), 1000, i%10 < dead }
}

func TestALedgerIsRewrittenByItsDeadBytes(t *testing.T) {
	for name, c := range map[string]struct {
		n       int
		message func(i int) (due int64, size int, dead bool)
		full    bool
		left    float64 // of the bytes, at most; 1 for no rewrite
	}{
		"large ones acked, as many tiny ones a year ahead": {n: 66, left: 0.001, message: func(i int) (int64, int, bool) {
			return now + int64(i%2)*365*day, (1 - i%2) << 20, i%2 == 0
		}},
		"one large one dead in each segment of tiny ones": {n: 10_000, left: 0.3, message: func(i int) (int64, int, bool) {
			if i%1000 == 500 {
				return now + int64(i), 200_000, true
			}
			return now + int64(i), 10, false
		}},
		"all tiny ones dead around large ones": {n: 10_000, left: 1, message: func(i int) (int64, int, bool) {
			if i%1000 == 500 {
				return now + int64(i), 200_000, false
			}
			return now + int64(i), 10, true
		}},
		"60% dead":                       {n: 2000, message: tenths(6), left: 0.41},
		"40% dead":                       {n: 2000, message: tenths(4), left: 1},
		"40% dead at the disk's reserve": {n: 2000, message: tenths(4), full: true, left: 0.61},
		"1% dead at the disk's reserve":  {n: 2000, full: true, left: 1, message: func(i int) (int64, int, bool) { return now, 1000, i < 20 }},
	} {
		t.Run(name, func(t *testing.T) {
			r := newReplica(t, 8<<20)
			alive := r.bucket(c.n, c.message)
			before := r.ledgerBytes()
			rewrites := r.rounds(r.reclaimer(&disks{math.MaxInt64, c.full}), 5)
			if after := r.ledgerBytes(); float64(after) > c.left*float64(before) || rewrites > 1 || c.left == 1 && rewrites > 0 {
				t.Errorf("%d rewrites left %d bytes of %d", rewrites, after, before)
			}
			r.expectFetch(alive, math.MaxInt)
		})
	}
}

func TestADiskThatFillsLaterHasAnIdleTopicRewritten(t *testing.T) {
	r, d := newReplica(t, 1), &disks{free: math.MaxInt64}
	r.bucket(2000, tenths(4))
	rc := r.reclaimer(d)
	r.rounds(rc, 2)
	r.reads.Store(0)
	if n := r.rounds(rc, 3); n > 0 || r.reads.Load() > 0 {
		t.Errorf("with nothing new, rounds made %d rewrites and %d reads", n, r.reads.Load())
	}
	if d.full = true; r.rounds(rc, 1) != 1 {
		t.Error("the bucket was not rewritten")
	}
}

func TestABucketThatDrainsFastIsNeitherReadNorRewritten(t *testing.T) {
	r := newReplica(t, 1)
	alive, rc := r.bucket(2000, tenths(6)), r.reclaimer(&disks{free: math.MaxInt64})
	for ; len(alive) > 100; alive = alive[100:] {
		if r.remove(alive[:100]...); r.rounds(rc, 1) > 0 || r.reads.Load() > 0 {
			t.Fatalf("it was looked at with %d messages left", len(alive)-100)
		}
	}
	if r.rounds(rc, 1) != 1 {
		t.Error("it was not rewritten once it stopped")
	}
}

func TestRewritesTakeHalfOfTheFreeSpaceAtMostAndTheBestComeFirst(t *testing.T) {
	r, d := newReplica(t, 8<<20), &disks{free: 100_000, full: true}
	for _, dead := range []int{4, 9, 5} {
		r.bucket(1000, tenths(dead))
	}
	rc := r.reclaimer(d)
	r.folder.Before(func(step storagetest.Step, _ string) error {
		if step == storagetest.Create {
			return errors.New("the disk is slow")
		}
		return nil
	})
	expect := func(want ...int64) {
		t.Helper()
		r.rounds(rc, 3)
		for i, b := range r.topic().Buckets {
			if b.Stored != want[i] {
				t.Fatalf("with %d bytes free, bucket %d stores %d records, want %d", d.free, i, b.Stored, want[i])
			}
		}
	}
	expect(1000, 1000, 1000)
	d.free = 1_400_000
	expect(1000, 100, 500)
	r.folder.Before(func(storagetest.Step, string) error { return nil })
	r.awaitLedgers()
	expect(600, 100, 500)
}

func TestDeadBytesAreFoundOverSeveralRoundsWhenOneBudgetIsTooSmall(t *testing.T) {
	r := newReplica(t, 1)
	r.bucket(4000, func(i int) (int64, int, bool) {
		if i%100 == 0 {
			return now + int64(i), 100_000, true
		}
		return now + int64(i), 10, false
	})
	rc := r.reclaimer(&disks{free: math.MaxInt64})
	rc.budget = 1
	for round := 0; r.rounds(rc, 1) == 0; round++ {
		if reads := r.reads.Swap(0); reads > 8 || round > 20 {
			t.Fatalf("round %d took %d reads", round, reads)
		}
	}
}

func TestADamagedLedgerHoldsUpNoOtherRewrite(t *testing.T) {
	r := newReplica(t, 1)
	r.bucket(1000, tenths(8))
	r.bucket(1000, tenths(8))
	name := ledgerstore.FileName(r.topic().Buckets[0].ID)
	r.folder.Overwrite(name, r.folder.Content(name)[:5000])
	if n := r.rounds(r.reclaimer(&disks{free: math.MaxInt64}), 2); n != 1 || r.topic().Buckets[1].Stored != 200 {
		t.Errorf("%d rewrites, and the sound bucket stores %d records", n, r.topic().Buckets[1].Stored)
	}
}
