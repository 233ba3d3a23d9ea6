package ledger

import (
	"encoding/binary"
	"iter"

	"github.com/morrow/morrow/internal/core/record"
)

const rowsPerBlock = 128

// row is one line of a table. Rows are sorted by key, then slot. Each is four
// varints, the differences from the row before it in its block:
//
//	key.high | key.low (whole if key.high differs) | due | slot
type row struct {
	key key
	at  record.Position
}

func (r *row) less(other *row) bool {
	if r.key != other.key {
		return r.key.less(other.key)
	}
	return r.at.Slot < other.at.Slot
}

func (r *row) append(b []byte, before row) []byte {
	if r.key.high != before.key.high {
		before.key.low = 0
	}
	b = binary.AppendUvarint(b, r.key.high-before.key.high)
	b = binary.AppendUvarint(b, r.key.low-before.key.low)
	b = binary.AppendVarint(b, r.at.Due-before.at.Due)
	return binary.AppendVarint(b, int64(r.at.Slot-before.at.Slot))
}

// advance turns r into the row that follows it.
func (r *row) advance(n *numbers) {
	if step := n.unsigned(); step != 0 {
		r.key = key{high: r.key.high + step}
	}
	r.key.low += n.unsigned()
	r.at.Due += n.signed()
	r.at.Slot += uint64(n.signed())
}

// writeTable shows each row to see as it writes it.
func writeTable(out *output, rows iter.Seq[row], see func(key)) tree {
	var (
		index treeWriter
		last  row
		count int
	)
	end := func() {
		index.add(out, 0, last.key, out.close(kindRows))
		last, count = row{}, 0
	}
	for r := range rows {
		if count == 0 {
			if out.err != nil {
				break
			}
			out.open()
		}
		see(r.key)
		out.buf, last = r.append(out.buf, last), r
		if count++; count == rowsPerBlock {
			end()
		}
	}
	if count > 0 {
		end()
	}
	return index.finish(out)
}

// rows visits the rows of t from a key on, for as long as visit asks for more.
func (r *Reader) rows(t tree, from key, visit func(row) (more bool)) error {
	_, err := r.walk(t, from, func(leaf extent) (bool, error) {
		b, err := r.block(leaf, kindRows)
		if err != nil {
			return false, err
		}
		var current row
		for n := (numbers{rest: b}); n.more(); {
			switch current.advance(&n); {
			case n.bad:
				return false, damaged(r.bucket, leaf.Offset, "malformed rows")
			case !current.key.less(from) && !visit(current):
				return false, nil
			}
		}
		return true, nil
	})
	return err
}

// find appends a match for each row of t that has the key.
func (r *Reader) find(matches []Match, t tree, want key, index int) ([]Match, error) {
	err := r.rows(t, want, func(each row) bool {
		if each.key == want {
			matches = append(matches, Match{index, each.at})
		}
		return each.key == want
	})
	return matches, err
}

// FindIDs implements View.
func (r *Reader) FindIDs(ids []record.ID) (matches []Match, err error) {
	for i, id := range ids {
		if r.root.Ledgers.mayHold(id.Ledger) {
			if matches, err = r.find(matches, r.root.IDs, idKey(id), i); err != nil {
				return nil, err
			}
		}
	}
	return matches, nil
}

const ledgerRanges = 8

// ledgerSet covers the ledger numbers of a bucket's ids with a few ranges, so
// that one old id among new ones does not make the bucket answer for all between.
type ledgerSet [ledgerRanges]struct{ First, End uint64 }

// add takes numbers in order. Out of ranges, it closes the smallest gap.
func (s *ledgerSet) add(ledger uint64) {
	for i := range s {
		if s[i].End == 0 {
			s[i].First = ledger
		} else if ledger > s[i].End {
			continue
		}
		s[i].End = ledger + 1
		return
	}
	const last = ledgerRanges - 1
	narrowest, gap := last, ledger-s[last].End
	for i := range last {
		if g := s[i+1].First - s[i].End; g < gap {
			narrowest, gap = i, g
		}
	}
	if narrowest != last {
		s[narrowest].End = s[narrowest+1].End
		copy(s[narrowest+1:], s[narrowest+2:])
		s[last].First = ledger
	}
	s[last].End = ledger + 1
}

func (s *ledgerSet) mayHold(ledger uint64) bool {
	for i := range s {
		if ledger < s[i].End {
			return ledger >= s[i].First
		}
	}
	return false
}
