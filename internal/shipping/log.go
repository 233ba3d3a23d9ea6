package shipping

import (
	"context"
	"errors"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/morrow/morrow/internal/storage/shipment"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore"
)

const (
	// segmentBytes keeps most segments to one request.
	segmentBytes = 4 << 20
	// recentSegments is how many a head lists, and twice what one shipment adds.
	recentSegments = 64
)

// shipLog returns when the context ends, or the log is broken.
func (g *generation) shipLog(ctx context.Context) error {
	fenced, based := (<-chan struct{})(g.fenced), (<-chan struct{})(g.based)
	for {
		next := time.After(g.config.Every)
		more, err := g.ship(ctx)
		if errors.Is(err, raftstore.ErrLogBroken) {
			return err
		}
		if g.warn(ctx, err); err != nil {
			next = time.After(min(g.config.Every, time.Second))
		} else if more {
			continue
		}
		select {
		case <-next:
		case <-fenced:
			fenced = nil
		case <-based:
			based = nil
		case <-ctx.Done():
			return nil
		}
	}
}

// mark returns an index, and a time before which no later entry was answered.
func (g *generation) mark(ctx context.Context) (index uint64, at int64, err error) {
	now, err := g.store.TrustedNow()
	if err == nil {
		err = g.term.Barrier(ctx)
	}
	return g.store.Applied(), now.UnixNano(), err
}

// ship sends new entries and then the head, which also tells that an idle group is complete. It reports whether entries are left.
func (g *generation) ship(ctx context.Context) (more bool, err error) {
	final := isClosed(g.fenced)
	if final && !g.head.Final {
		// What was on its way when the fence came is applied before this.
		if _, err := g.term.Propose(ctx, &logv1.Command{}); err != nil {
			return false, err
		}
	}
	index, at, err := g.mark(ctx)
	if err != nil {
		return false, err
	}
	head, err := g.putSegments(ctx, index, at)
	if err != nil {
		return false, err
	}
	if more = head.Index < index; !more {
		head.At = at
	}
	head.Final = final && !more
	g.head = head
	g.store.HoldLog(head.Index)
	if !isClosed(g.based) {
		return more, nil
	}
	if err := g.PutHead(ctx, head); err != nil {
		return false, err
	}
	g.store.NoteShipped(head.At)
	return more, nil
}

// putSegments ships entries towards a mark, and returns a head that lists them.
func (g *generation) putSegments(ctx context.Context, index uint64, at int64) (shipment.Head, error) {
	head := g.head
	head.Recent = slices.Clone(head.Recent)
	puts, ctx := errgroup.WithContext(ctx)
	puts.SetLimit(parallelSegments)
	for n := 0; head.Index < index && n < recentSegments/2 && ctx.Err() == nil; n++ {
		entries, err := g.store.Entries(head.Index, index, segmentBytes)
		if err != nil {
			return head, errors.Join(err, puts.Wait())
		}
		last := entries[len(entries)-1]
		segment := shipment.Segment{Generation: g.number, First: head.Index + 1, Last: last.Index, At: head.At}
		if last.Index == index {
			segment.At = at
		}
		head.Index, head.Term, head.Recent = last.Index, last.Term, append(head.Recent, segment)
		puts.Go(func() error {
			err := g.PutSegment(ctx, segment, entries)
			for i := 0; err == nil && i < len(entries); i++ {
				g.logBytes.Add(int64(len(entries[i].Data)))
			}
			return err
		})
	}
	head.Recent = head.Recent[max(len(head.Recent)-recentSegments, 0):]
	return head, puts.Wait()
}

func isClosed(c <-chan struct{}) bool {
	select {
	case <-c:
		return true
	default:
		return false
	}
}
