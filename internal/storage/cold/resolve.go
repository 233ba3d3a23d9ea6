package cold

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"slices"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/objectstore"
)

// A request costs more than the bytes between two tails that lie within maxGap.
const maxGap, maxRunBytes = 64 << 10, 2 << 20

// tail is what one record lacks.
type tail struct {
	record.Pointer
	of *record.Record
}

// run is tails of one object, in order, that are read at once.
type run []tail

func (r run) span() (object uint64, offset, size int64) {
	return r[0].Object, r[0].Offset, r[len(r)-1].End() - r[0].Offset
}

// tailsOf returns those of the cold records, in the order in which they are stored.
func tailsOf(records []record.Record) (tails []tail) {
	for i := range records {
		if p, cold := records[i].Body.Pointer(); cold {
			tails = append(tails, tail{p, &records[i]})
		}
	}
	slices.SortFunc(tails, func(a, b tail) int { return cmp.Or(cmp.Compare(a.Object, b.Object), cmp.Compare(a.Offset, b.Offset)) })
	return tails
}

func runsOf(tails []tail) (runs []run) {
	start := 0
	for i := 1; i <= len(tails); i++ {
		if i == len(tails) || tails[i].Object != tails[start].Object ||
			tails[i].Offset-tails[i-1].End() > maxGap || tails[i].End()-tails[start].Offset > maxRunBytes {
			runs, start = append(runs, tails[start:i]), i
		}
	}
	return runs
}

// complete makes the run's records whole from the bytes of its span, and returns the tails that do not match.
func (r run) complete(content []byte) (bad []tail) {
	for _, t := range r {
		from := min(t.Offset-r[0].Offset, int64(len(content)))
		if b := content[from:min(from+t.Size, int64(len(content)))]; t.Size > 0 && t.Matches(b) {
			t.of.Body = t.of.Body.Whole(b)
		} else {
			bad = append(bad, t)
		}
	}
	return bad
}

// Resolve makes cold records whole, from this node's disk where it can and otherwise from the
// store. After ErrUnavailable or ErrDamaged, those that it could not read are still cold.
func (t *Tier) Resolve(ctx context.Context, records []record.Record) error {
	var near, far []tail
	for _, each := range tailsOf(records) {
		if t.chunks.hasAll(each.Pointer) {
			near = append(near, each)
		} else {
			far = append(far, each)
		}
	}
	remote := runsOf(far)
	for _, r := range runsOf(near) {
		remote = append(remote, runsOf(r.complete(t.chunks.read(r.span())))...)
	}
	if len(remote) == 0 {
		return nil
	}
	ctx, cancel := context.WithCancel(ctx)
	defer cancel()
	var reads errgroup.Group
	reads.SetLimit(parallelReads)
	for _, r := range remote {
		reads.Go(func() error {
			err := t.resolveRun(ctx, r, near)
			if errors.Is(err, ErrUnavailable) {
				t.warn(ctx, "read a cold message", err)
				cancel()
			}
			return err
		})
	}
	return reads.Wait()
}

func (t *Tier) resolveRun(ctx context.Context, r run, near []tail) error {
	object, offset, size := r.span()
	content, err := t.download(ctx, object, offset, size)
	if err != nil {
		return err
	}
	if bad := r.complete(content); len(bad) > 0 {
		return t.condemn(object, bad[0].Pointer, fmt.Sprint("has a wrong checksum at byte ", bad[0].Offset))
	}
	if slices.Contains(near, r[0]) {
		// The store has it right, so the copy on this disk is what was damaged.
		t.chunks.removeAll(record.Pointer{Object: object, Offset: offset, Size: size})
	}
	return nil
}

// download returns fewer bytes if the object ends early.
func (t *Tier) download(ctx context.Context, object uint64, offset, size int64) ([]byte, error) {
	body, err := t.open(ctx, object, offset, size)
	if err != nil {
		return nil, err
	}
	defer body.Close()
	content := make([]byte, size)
	n, err := io.ReadFull(body, content)
	if errors.Is(err, ErrUnavailable) {
		return nil, err
	}
	return content[:n], nil
}

func (t *Tier) open(ctx context.Context, object uint64, offset, size int64) (io.ReadCloser, error) {
	if !t.HasStore() {
		return nil, errNoStore
	}
	body, err := t.config.Objects.Get(ctx, t.key(object), offset, size)
	if errors.Is(err, objectstore.ErrNotFound) {
		return nil, t.condemn(object, record.Pointer{}, isAbsent)
	}
	return body, err
}
