package metrics

import (
	"slices"

	"github.com/prometheus/client_golang/prometheus"
)

// latenessBounds are in seconds, and few since each is a series for each subscription.
var latenessBounds = [...]float64{.01, .1, 1, 10, 60, 600}

// lateness is a subscription's histogram. Each interval counts only itself.
type lateness struct {
	intervals [len(latenessBounds) + 1]uint64
	seconds   float64
}

func (l *lateness) observe(seconds float64) {
	interval, _ := slices.BinarySearch(latenessBounds[:], seconds)
	l.intervals[interval]++
	l.seconds += seconds
}

func (l lateness) plus(m lateness) lateness {
	for i, n := range m.intervals {
		l.intervals[i] += n
	}
	l.seconds += m.seconds
	return l
}

func (l lateness) write(out samples) {
	buckets, count := map[float64]uint64{}, uint64(0)
	for i, bound := range latenessBounds {
		count += l.intervals[i]
		buckets[bound] = count
	}
	desc := out.desc("morrow_subscription_lateness_seconds", "From a message's due time to its first delivery to the subscription.")
	out.ch <- prometheus.MustNewConstHistogram(desc, count+l.intervals[len(latenessBounds)], l.seconds, buckets, out.values...)
}
