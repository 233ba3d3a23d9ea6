package metrics

import (
	"time"

	"github.com/prometheus/client_golang/prometheus"
)

// calls has series only for the calls and codes that this process has met.
type calls struct {
	answers   *prometheus.CounterVec
	durations *prometheus.HistogramVec
}

func newCalls() calls {
	return calls{
		answers: prometheus.NewCounterVec(prometheus.CounterOpts{
			Name: "morrow_calls_total",
			Help: "Calls that have ended: with ok, or with that error of their door's protocol.",
		}, []string{"door", "call", "code"}),
		durations: prometheus.NewHistogramVec(prometheus.HistogramOpts{
			Name:    "morrow_call_duration_seconds",
			Help:    "From a call's headers to its answer. That of a poll includes its wait.",
			Buckets: []float64{.0005, .001, .0025, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60},
		}, []string{"door", "call"}),
	}
}

// Answered counts a call. Each of the names must be one of a few.
func (s *Set) Answered(door, call, code string, took time.Duration) {
	s.calls.answers.WithLabelValues(door, call, code).Inc()
	s.calls.durations.WithLabelValues(door, call).Observe(took.Seconds())
}
