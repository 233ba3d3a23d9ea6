package mapwalk_test

import (
	"testing"

	"github.com/morrow/morrow/internal/base/mapwalk"
)

func TestAKeyThatStaysComesOnceWhileTheMapGrowsAndShrinks(t *testing.T) {
	const n = 5000
	m, seen := map[uint64]string{}, map[uint64]int{}
	for key := range uint64(2 * n) {
		m[key] = ""
	}
	walk := mapwalk.Of(nil, m)
	for step := uint64(0); ; step++ {
		key, ok := walk.Next()
		if !ok {
			break
		}
		seen[key]++
		if step < n {
			delete(m, n+step)
			m[10*n+step], m[20*n+step], m[30*n+step] = "", "", ""
		}
	}
	for key := range uint64(n) {
		if seen[key] != 1 {
			t.Fatalf("key %d came %d times", key, seen[key])
		}
	}
	if _, ok := walk.Next(); ok {
		t.Error("the walk went on after its end")
	}
}
