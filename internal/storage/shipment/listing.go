package shipment

import (
	"cmp"
	"context"
	"fmt"
	"slices"
	"strings"
)

// Listing is a group's bases and segments.
type Listing struct {
	// Bases are by time, newest first.
	Bases    []Base
	Segments []Segment
	sizes    map[Segment]int64
}

// List passes over names that it does not know.
func (g Group) List(ctx context.Context) (Listing, error) {
	objects, err := g.Objects.List(ctx, g.prefix())
	l := Listing{sizes: map[Segment]int64{}}
	for _, o := range objects {
		name, b, s := strings.TrimPrefix(o.Key, g.prefix()), Base{}, Segment{}
		if _, bad := fmt.Sscanf(name, segmentName, &s.Generation, &s.First, &s.Last, &s.At); bad == nil && name == s.name() {
			l.Segments, l.sizes[s] = append(l.Segments, s), o.Size
		} else if _, bad := fmt.Sscanf(name, baseName, &b.Generation, &b.Index, &b.At); bad == nil && name == b.name() {
			l.Bases = append(l.Bases, b)
		}
	}
	slices.SortFunc(l.Bases, func(a, b Base) int { return cmp.Compare(b.At, a.At) })
	return l, err
}

// BasesOf returns those of one generation, newest first.
func (l Listing) BasesOf(generation int64) []Base {
	return slices.DeleteFunc(slices.Clone(l.Bases), func(b Base) bool { return b.Generation != generation })
}

// BytesAfter is the size of the segments that follow a base.
func (l Listing) BytesAfter(b Base) (bytes int64) {
	for s, size := range l.sizes {
		if s.Generation == b.Generation && s.Last > b.Index {
			bytes += size
		}
	}
	return bytes
}

// Chain picks segments that carry a generation on from an index, as far as it goes without a gap.
func Chain(segments []Segment, generation int64, after uint64) (chain []Segment, last uint64) {
	segments = slices.DeleteFunc(slices.Clone(segments), func(s Segment) bool { return s.Generation != generation })
	slices.SortFunc(segments, func(a, b Segment) int {
		return cmp.Or(cmp.Compare(a.First, b.First), cmp.Compare(b.Last, a.Last), cmp.Compare(b.At, a.At))
	})
	for _, s := range segments {
		if s.First <= after+1 && s.Last > after {
			chain, after = append(chain, s), s.Last
		}
	}
	return chain, after
}

// Split tells what is needed to restore any time from a given one on, and to go on with the current generation, from the rest.
func (l Listing) Split(current, from int64) (kept, expired Listing) {
	kept.sizes = l.sizes
	lowest := map[int64]uint64{} // by generation, the index of its first base that is kept
	covered := false
	for _, b := range l.Bases {
		index, has := lowest[b.Generation]
		if covered && (has || b.Generation != current) {
			expired.Bases = append(expired.Bases, b)
			continue
		}
		if kept.Bases, covered = append(kept.Bases, b), covered || b.At <= from; !has || b.Index < index {
			lowest[b.Generation] = b.Index
		}
	}
	for _, s := range l.Segments {
		if index, has := lowest[s.Generation]; has && s.Last > index || !has && s.Generation == current {
			kept.Segments = append(kept.Segments, s)
		} else {
			expired.Segments = append(expired.Segments, s)
		}
	}
	return kept, expired
}

// Delete takes the bases first, so that none is left without its segments. It also removes what unfinished uploads have left.
func (g Group) Delete(ctx context.Context, l Listing) error {
	var names []string
	for _, b := range slices.Backward(l.Bases) {
		names = append(names, b.name())
	}
	for _, s := range l.Segments {
		names = append(names, s.name())
	}
	for _, name := range names {
		if err := g.Objects.Delete(ctx, g.prefix()+name); err != nil {
			return err
		}
	}
	return g.Objects.AbortUploads(ctx, g.prefix())
}
