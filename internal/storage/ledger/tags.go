package ledger

import (
	"slices"
	"sort"

	"github.com/morrow/morrow/internal/core/record"
)

// tagKey sorts a tag's rows in the order of delivery, and apart from those of any key.
func tagKey(hash uint64, due int64) key { return key{hash, uint64(max(due, 0)) + 1} }

// FindTag implements View.
func (r *Reader) FindTag(hash uint64, from record.Position, most int) (at []record.Position, next record.Position, err error) {
	next = record.End
	if r.version == 1 || r.root.Keys == 0 {
		return nil, next, nil
	}
	if likely, err := r.probe(nil, []uint64{hash}); err != nil || len(likely) == 0 {
		return nil, next, err
	}
	err = r.rows(r.root.KeyRows, tagKey(hash, from.Due), func(each row) bool {
		switch {
		case each.key.high != hash:
			return false
		case each.at.Less(from):
		case len(at) >= most:
			next = each.at
			return false
		default:
			at = append(at, each.at)
		}
		return true
	})
	return at, next, err
}

func (s *Sealed) sortByTag() (items []ranked) {
	if !slices.ContainsFunc(s.plan.Records, func(r record.Record) bool { return r.Body.HasExtras() }) {
		return nil
	}
	for _, it := range s.byDue() {
		for tag := range s.record(it).Body.Tags {
			items = append(items, ranked{record.HashTag(string(tag)), it.index})
		}
	}
	return sortByRank(items)
}

// FindTag implements View.
func (s *Sealed) FindTag(hash uint64, from record.Position, most int) (at []record.Position, next record.Position, err error) {
	items := s.byTag()
	i := sort.Search(len(items), func(i int) bool {
		return items[i].rank > hash || items[i].rank == hash && !s.record(items[i]).Less(from)
	})
	for ; i < len(items) && items[i].rank == hash; i++ {
		if len(at) >= most {
			return at, s.record(items[i]).Position, nil
		}
		at = append(at, s.record(items[i]).Position)
	}
	return at, record.End, nil
}

// FindTag implements View, as far as the input that ends first.
func (m *Merging) FindTag(hash uint64, from record.Position, most int) (all []record.Position, next record.Position, err error) {
	next = record.End
	for _, in := range m.Inputs {
		at, end, err := in.FindTag(hash, from, most)
		if err != nil {
			return nil, next, err
		}
		if all = append(all, at...); end.Less(next) {
			next = end
		}
	}
	all = slices.DeleteFunc(all, func(at record.Position) bool { return !at.Less(next) || !m.Plan.Keep.Contains(at.Slot) })
	slices.SortFunc(all, record.Position.Compare)
	return all, next, nil
}
