package main

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
)

// paceCollector lets the heap grow between collections by half of what is live, and
// by a quarter of the memory budget on top. Go's default collects a small heap all
// the time and doubles a large one, and a memory limit would spend the CPU on
// collecting once a backlog outgrew it.
func paceCollector(budget int64) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	const smallestHeap = 4 << 20 // the runtime scales this by the percentage too
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}}
	var pace func(previous int)
	pace = func(previous int) {
		metrics.Read(samples)
		live := max(int64(samples[0].Value.Uint64()+samples[1].Value.Uint64()), smallestHeap)
		percent := int(50 + 100*(budget/4)/live)
		if 10*percent < 9*previous || 10*percent > 11*previous {
			debug.SetGCPercent(percent) // stops the world
		} else {
			percent = previous
		}
		// Garbage whose cleanup runs after the next collection.
		runtime.AddCleanup(new(*byte), pace, percent)
	}
	pace(0)
}
