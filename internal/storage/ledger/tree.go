package ledger

import (
	"encoding/binary"
	"sort"

	"github.com/morrow/morrow/internal/core/record"
)

// An index block lists its children in order, each in a fixed size:
//
//	last key (16 bytes) | offset (8) | size (4)
const (
	childSize = 28
	fanOut    = 128
)

// key is what a tree is sorted by: a position, an id or a key's hash.
type key struct{ high, low uint64 }

func positionKey(p record.Position) key { return key{uint64(p.Due), p.Slot} }
func idKey(id record.ID) key            { return key{id.Ledger, uint64(id.Entry)} }

func (k key) less(other key) bool {
	return k.high < other.high || k.high == other.high && k.low < other.low
}

// tree is a leaf at height 0, and an index block above that. The zero tree is empty.
type tree struct {
	Top    extent
	Height uint32
}

func parseChild(b []byte) (last key, at extent) {
	le := binary.LittleEndian
	return key{le.Uint64(b), le.Uint64(b[8:])}, extent{le.Uint64(b[16:]), le.Uint32(b[24:])}
}

// treeWriter holds the unfinished index block of each height.
type treeWriter struct{ levels [][]byte }

func (t *treeWriter) add(out *output, height int, last key, at extent) {
	if height == len(t.levels) {
		t.levels = append(t.levels, nil)
	}
	le := binary.LittleEndian
	b := le.AppendUint64(le.AppendUint64(t.levels[height], last.high), last.low)
	t.levels[height] = le.AppendUint32(le.AppendUint64(b, at.Offset), at.Size)
	if len(t.levels[height]) == fanOut*childSize {
		t.flush(out, height)
	}
}

func (t *treeWriter) flush(out *output, height int) {
	b := t.levels[height]
	last, _ := parseChild(b[len(b)-childSize:])
	t.levels[height] = b[:0]
	t.add(out, height+1, last, out.block(kindIndex, b))
}

func (t *treeWriter) finish(out *output) tree {
	if len(t.levels) == 0 {
		return tree{}
	}
	// Flushing the top level adds another, until one has a single child.
	for height := 0; ; height++ {
		b := t.levels[height]
		if height == len(t.levels)-1 && len(b) == childSize {
			_, top := parseChild(b)
			return tree{top, uint32(height)}
		}
		if len(b) > 0 {
			t.flush(out, height)
		}
	}
}

// walk visits leaves in order, from the first that can hold a key at or after
// from, for as long as visit asks for more.
func (r *Reader) walk(t tree, from key, visit func(leaf extent) (more bool, err error)) (more bool, err error) {
	if t == (tree{}) {
		return true, nil
	}
	if t.Height == 0 {
		return visit(t.Top)
	}
	b, err := r.block(t.Top, kindIndex)
	if err != nil {
		return false, err
	}
	n := len(b) / childSize
	first := sort.Search(n, func(i int) bool {
		last, _ := parseChild(b[i*childSize:])
		return !last.less(from)
	})
	for i := first; i < n; i++ {
		_, child := parseChild(b[i*childSize:])
		if more, err := r.walk(tree{child, t.Height - 1}, from, visit); !more || err != nil {
			return false, err
		}
	}
	return true, nil
}
