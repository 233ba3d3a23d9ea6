package shipment

import (
	"math/rand/v2"
	"slices"
	"testing"
)

func TestAChainCrossesOverlapsAndStopsAtAGap(t *testing.T) {
	segments := []Segment{
		{1, 1, 4, 10}, {1, 5, 6, 20}, {1, 5, 9, 21}, {1, 7, 8, 30}, {1, 9, 12, 40}, {1, 14, 15, 50}, {2, 13, 13, 60},
	}
	chain, last := Chain(segments, 1, 2)
	if want := []Segment{segments[0], segments[2], segments[4]}; !slices.Equal(chain, want) || last != 12 {
		t.Fatalf("the chain is %v, up to %d", chain, last)
	}
}

// reach is the last entry that a restore to a time can come to.
func reach(l Listing, to int64) (generation int64, last uint64) {
	for _, b := range l.Bases {
		if b.At <= to {
			_, last = Chain(l.Segments, b.Generation, b.Index)
			return b.Generation, last
		}
	}
	return 0, 0
}

func TestWhatIsKeptRestoresEveryTimeWithinTheRetentionAndNoMoreIsKept(t *testing.T) {
	for seed := range uint64(200) {
		random := rand.New(rand.NewPCG(seed, 0))
		var l Listing
		generation, index, now := int64(1), uint64(1), int64(0)
		for now < 60 {
			switch now++; random.IntN(10) {
			case 0:
				generation, index = generation+1, index+5
			case 1, 2:
				l.Bases = slices.Insert(l.Bases, 0, Base{generation, index, now})
			default:
				l.Segments, index = append(l.Segments, Segment{generation, index + 1, index + 3, now}), index+3
			}
		}
		from := random.Int64N(now)
		kept, expired := l.Split(generation, from)
		for to := from; to <= now; to++ {
			wantGeneration, want := reach(l, to)
			if gotGeneration, got := reach(kept, to); gotGeneration != wantGeneration || got != want {
				t.Fatalf("seed %d: time %d reaches entry %d, and before the deletion %d", seed, to, got, want)
			}
		}
		if old := slices.DeleteFunc(slices.Clone(kept.Bases), func(b Base) bool { return b.At > from }); len(old) > 1 {
			t.Fatalf("seed %d: from %d on, %v are kept", seed, from, old)
		}
		if len(l.BasesOf(generation)) == 0 && slices.ContainsFunc(expired.Segments, func(s Segment) bool { return s.Generation == generation }) {
			t.Fatalf("seed %d: the segments that wait for their first base are deleted", seed)
		}
	}
}
