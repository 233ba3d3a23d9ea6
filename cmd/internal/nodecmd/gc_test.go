package nodecmd

import "testing"

func TestTheCollectorGivesLargeSetsLittleHeadroom(t *testing.T) {
	for name, mib := range map[string]struct{ live, scanned, want int64 }{
		"a heap within the budget":     {100, 10, 64 + 50},
		"a large heap of sets":         {800, 20, 64 + 128},
		"a large heap of pointers":     {800, 800, 64 + 400},
		"sets far beyond the budget":   {8000, 200, 64 + 1000},
		"garbage that awaits its scan": {100, 300, 64 + 50},
	} {
		if got := headroom(256<<20, mib.live<<20, mib.scanned<<20) >> 20; got != mib.want {
			t.Errorf("%s gets %d MiB, not %d", name, got, mib.want)
		}
	}
}
