package cold

import (
	"cmp"
	"context"
	"errors"
	"maps"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

const (
	// A node has what is due within the topic's offloadBeyond, and at least within minAhead.
	minAhead = 10 * time.Second
	// aheadWhenOff is for a bucket that waits for its recall.
	aheadWhenOff = 24 * time.Hour
	// fetchesPerRound bounds how long a more urgent chunk waits to be noticed.
	fetchesPerRound = 512
)

// Node is what Follow needs to know of the replica's node.
type Node interface {
	// CaughtUp reports whether the replica's state is the group's, more or less.
	CaughtUp() bool
	// DiskIsFull reports whether the node's own disk is at its reserve.
	DiskIsFull() bool
}

// Follow is every replica's part, until ctx ends: it keeps what comes due on the disk, and watches the objects.
func (t *Tier) Follow(ctx context.Context, node Node) {
	var tasks sync.WaitGroup
	tasks.Go(func() { t.watch(ctx) })
	p := prefetcher{Tier: t, node: node, untidy: true}
	repeat(ctx, func() time.Duration {
		if p.round(ctx) {
			return 0
		}
		return max(tick, 4*p.planning)
	})
	tasks.Wait()
}

// window is what a bucket needs on the disk.
type window struct {
	bucket
	from     record.Position // nothing before it counts
	until    int64
	chunks   map[chunk]int64 // and when each is first needed
	verified int64           // the payloads that are due by then have been read
}

type prefetcher struct {
	*Tier
	node     Node
	windows  map[uint64]*window // by bucket
	wanted   map[chunk]int64    // of all windows
	planning time.Duration      // what the last plan took
	untidy   bool               // the disk may have chunks that are not wanted
}

// round reports whether it has made progress, and has more to do.
func (p *prefetcher) round(ctx context.Context) (more bool) {
	// A state that is behind, or a bucket that is being recalled, does not say all that is needed.
	trusted, began := p.node.CaughtUp() && !p.config.Replica.Ledgers().Recalling(), time.Now()
	trusted = p.plan(ctx) && trusted
	if p.planning = time.Since(began); trusted && p.untidy && !p.config.Replica.Ledgers().Recalling() {
		p.chunks.keepOnly(p.wanted)
		p.untidy = false
	}
	missing := slices.DeleteFunc(p.survey(), func(c chunk) bool { return p.damage.isMissing(c.object) })
	if len(missing) == 0 {
		p.verifyWindows(ctx)
		return false
	}
	if p.node.DiskIsFull() {
		return false
	}
	err := p.fetch(ctx, missing[:min(len(missing), fetchesPerRound)])
	p.warn(ctx, "fetch messages ahead of their time", err)
	p.survey()
	return err == nil && len(missing) > fetchesPerRound
}

// plan moves a window on once a quarter of it has passed. It reports whether every bucket has one.
func (p *prefetcher) plan(ctx context.Context) (complete bool) {
	var buckets []bucket
	p.config.Replica.View(func(s *state.State) {
		if !s.HasObjects() {
			return
		}
		for t := range s.Topics() {
			for _, b := range t.Buckets {
				if b.IsCold() {
					buckets = append(buckets, bucketOf(t, b))
				}
			}
		}
	})
	now, windows := p.config.Now().UnixMilli(), make(map[uint64]*window, len(buckets))
	changed := len(buckets) != len(p.windows)
	complete = true
	for _, b := range buckets {
		ahead, w := max(cmp.Or(b.beyond, aheadWhenOff.Milliseconds()), minAhead.Milliseconds()), p.windows[b.ID]
		if w == nil || w.topic != b.topic || w.beyond != b.beyond || w.until < now+ahead*3/4 || w.until > now+2*ahead {
			next := &window{bucket: b, until: now + ahead}
			if w != nil {
				next.from, next.verified = w.from, min(w.verified, next.until)
			}
			if changed = true; p.fill(ctx, next) == nil {
				w = next
			}
		}
		if complete = complete && w != nil; w != nil {
			windows[b.ID] = w
		}
	}
	if p.windows = windows; changed {
		p.wanted, p.untidy = map[chunk]int64{}, true
		for _, w := range windows {
			for c, due := range w.chunks {
				want(p.wanted, c, due)
			}
		}
	}
	return complete
}

func want(chunks map[chunk]int64, c chunk, due int64) {
	if known, ok := chunks[c]; !ok || due < known {
		chunks[c] = due
	}
}

// fill reads only this node's disk.
func (p *prefetcher) fill(ctx context.Context, w *window) error {
	from := w.from
	w.chunks, w.from = map[chunk]int64{}, record.Position{Due: max(w.until, from.Due)}
	return p.scan(ctx, &w.bucket, from, w.until, func(records []record.Record) error {
		for _, r := range records {
			if r.Less(w.from) {
				w.from = r.Position
			}
			pointer, _ := r.Body.Pointer()
			for c := range chunksOf(pointer) {
				want(w.chunks, c, r.Due)
			}
		}
		return nil
	})
}

// survey returns the chunks that are missing, the most urgent first.
func (p *prefetcher) survey() []chunk {
	missing := slices.DeleteFunc(slices.Collect(maps.Keys(p.wanted)), p.chunks.has)
	slices.SortFunc(missing, func(a, b chunk) int { return cmp.Compare(p.wanted[a], p.wanted[b]) })
	p.note(func(s *Stats) {
		if s.UnfetchedBytes, s.UnfetchedDue = int64(len(missing))*chunkBytes, 0; len(missing) > 0 {
			s.UnfetchedDue = p.wanted[missing[0]]
		}
	})
	return missing
}

func (p *prefetcher) fetch(ctx context.Context, missing []chunk) error {
	fetches, ctx := errgroup.WithContext(ctx)
	fetches.SetLimit(parallelReads / 2)
	for _, c := range missing {
		fetches.Go(func() error {
			if err := ctx.Err(); err != nil {
				return err
			}
			content, err := p.download(ctx, c.object, c.index*chunkBytes, chunkBytes)
			if errors.Is(err, ErrDamaged) {
				return nil // the others go on
			} else if err != nil {
				return err
			}
			return p.chunks.put(c, content)
		})
	}
	return fetches.Wait()
}

// verifyWindows finds damage, in an object or in its copy here, long before the message is due.
func (p *prefetcher) verifyWindows(ctx context.Context) {
	for _, w := range p.windows {
		if w.verified >= w.until {
			continue
		}
		err := p.verify(ctx, &w.bucket, record.Position{Due: max(w.from.Due, w.verified+1)}, w.until)
		if err == nil || errors.Is(err, ErrDamaged) {
			w.verified = w.until
		} else if errors.Is(err, ErrUnavailable) {
			return
		}
	}
}
