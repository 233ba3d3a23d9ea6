package ledger

import (
	"cmp"
	"math/bits"
	"slices"
)

// ranked is a record's index, and the number that it is sorted by.
type ranked struct {
	rank  uint64
	index uint32
}

// sortByRank is a stable radix sort. It may return other memory than it was given.
func sortByRank(items []ranked) []ranked {
	const digit, few = 11, 128
	byRank := func(a, b ranked) int { return cmp.Compare(a.rank, b.rank) }
	if len(items) < few {
		slices.SortStableFunc(items, byRank)
		return items
	}
	if slices.IsSortedFunc(items, byRank) {
		return items
	}
	low, high := items[0].rank, items[0].rank
	for _, it := range items {
		low, high = min(low, it.rank), max(high, it.rank)
	}
	spare := make([]ranked, len(items))
	for shift := 0; shift < bits.Len64(high-low); shift += digit {
		var starts [1 << digit]uint32
		for _, it := range items {
			starts[(it.rank-low)>>shift%(1<<digit)]++
		}
		var sum uint32
		for d, n := range &starts {
			starts[d], sum = sum, sum+n
		}
		for _, it := range items {
			start := &starts[(it.rank-low)>>shift%(1<<digit)]
			spare[*start] = it
			*start++
		}
		items, spare = spare, items
	}
	return items
}
