package nodecmd

import (
	"os"
	"runtime"
	"runtime/debug"
	"runtime/metrics"
	"time"
)

// paceCollector lets the heap grow between collections by its headroom. Go's default
// collects a small heap all the time and doubles a large one, and a memory limit would
// spend the CPU on collecting once a backlog outgrew it.
func paceCollector(budget int64) {
	if os.Getenv("GOGC") != "" || os.Getenv("GOMEMLIMIT") != "" {
		return
	}
	const smallestHeap = 4 << 20 // the runtime scales this by the percentage too
	samples := []metrics.Sample{{Name: "/gc/heap/live:bytes"}, {Name: "/gc/scan/stack:bytes"}, {Name: "/gc/scan/heap:bytes"}}
	var pace func(previous int)
	pace = func(previous int) {
		metrics.Read(samples)
		live := max(int64(samples[0].Value.Uint64()+samples[1].Value.Uint64()), smallestHeap)
		scanned := int64(samples[1].Value.Uint64() + samples[2].Value.Uint64())
		percent := int(100 * headroom(budget, live, scanned) / live)
		if 10*percent < 9*previous || 10*percent > 11*previous {
			debug.SetGCPercent(percent) // stops the world
		} else {
			percent = previous
		}
		// Garbage whose cleanup runs after the next collection.
		runtime.AddCleanup(new(*byte), pace, percent)
	}
	pace(0)
	go returnHeadroom(uint64(budget))
}

// returnHeadroom gives it back to the system while the node allocates too little to have a use for it.
func returnHeadroom(budget uint64) {
	samples := []metrics.Sample{
		{Name: "/gc/heap/allocs:bytes"}, {Name: "/gc/heap/live:bytes"},
		{Name: "/memory/classes/heap/objects:bytes"}, {Name: "/memory/classes/heap/free:bytes"},
	}
	var allocated uint64
	for range time.Tick(5 * time.Second) {
		metrics.Read(samples)
		before, live, held := allocated, samples[1].Value.Uint64(), samples[2].Value.Uint64()+samples[3].Value.Uint64()
		if allocated = samples[0].Value.Uint64(); allocated-before < budget/16 && held > live+live/8+budget/32 {
			debug.FreeOSMemory()
		}
	}
}

// headroom is a quarter of the memory budget, and half of what is live. Past the budget, what
// has no pointers adds less: that is mostly the sets of a large backlog, which cost a collection nothing.
func headroom(budget, live, scanned int64) int64 {
	return budget/4 + max(min(live, max(budget, scanned))/2, live/8)
}
