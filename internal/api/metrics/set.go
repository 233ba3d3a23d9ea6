// Package metrics serves a node's figures to Prometheus. Every node reports on
// itself. A group's leader reports on its part of each topic too, and the
// root group's on the members.
//
// The number of series is bounded: the first maxTopics topics, largest first, have
// labels of their own, and all others are summed under the topic "(other)". Subscriptions
// are bounded in the same way.
package metrics

import (
	"net/http"
	"sync"
	"sync/atomic"

	"github.com/prometheus/client_golang/prometheus"
	"github.com/prometheus/client_golang/prometheus/collectors"
	"github.com/prometheus/client_golang/prometheus/promhttp"
	"golang.org/x/sync/semaphore"

	"github.com/morrow/morrow/actors"
	"github.com/morrow/morrow/cluster"
	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/storage/objectstore"
)

// Sources is what is read at each scrape.
type Sources struct {
	Cluster *cluster.Cluster
	// Replicas lists those of the data groups.
	Replicas func() []Replica
	// Objects is nil without an object store.
	Objects *objectstore.Store
	// Ships tells whether the node has --ship-every.
	Ships bool
}

// Replica is this node's part in a data group.
type Replica struct {
	*cluster.Group
	Actors *actors.Supervisor
}

// Set is one node's metrics. It is safe for concurrent use.
type Set struct {
	sources    Sources
	lateness   prometheus.Histogram
	collecting *semaphore.Weighted

	overloaded, cutOff atomic.Int64
	calls              calls

	mu      sync.Mutex
	tallies map[string]*tally // by topic, for those with labels of their own
	others  tally
	// labelled is how many subscriptions have labels of their own.
	labelled int
}

// New returns a set that counts at once, and can be served after Watch.
func New() *Set {
	return &Set{
		tallies:    map[string]*tally{},
		calls:      newCalls(),
		collecting: semaphore.NewWeighted(1),
		lateness: prometheus.NewHistogram(prometheus.HistogramOpts{
			Name:    "morrow_delivery_lateness_seconds",
			Help:    "From a message's due time to its first delivery to a subscription. It includes any wait for a consumer.",
			Buckets: []float64{.001, .002, .005, .01, .025, .05, .1, .25, .5, 1, 2.5, 10, 60, 600, 3600},
		}),
	}
}

// Watch is called once, before Handler.
func (s *Set) Watch(sources Sources) { s.sources = sources }

// Handler serves each caller the topics that its token has a right on, and the
// node's own figures only to one with a right on everything.
func (s *Set) Handler() http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		grant, registry := auth.FromContext(r.Context()), prometheus.NewRegistry()
		registry.MustRegister(scrape(func(out samples) { s.collectTopics(r.Context(), grant, out) }))
		if grant.Sees(auth.Everything) {
			registry.MustRegister(scrape(s.collectNode), s.lateness, s.calls.answers, s.calls.durations,
				collectors.NewGoCollector(), collectors.NewProcessCollector(collectors.ProcessCollectorOpts{}))
		}
		promhttp.HandlerFor(registry, promhttp.HandlerOpts{}).ServeHTTP(w, r)
	})
}

// scrape is a collector whose series are known only once it runs.
type scrape func(samples)

func (scrape) Describe(chan<- *prometheus.Desc) {}

func (f scrape) Collect(ch chan<- prometheus.Metric) {
	f(samples{ch: ch, descs: map[string]*prometheus.Desc{}})
}

// samples writes series that share some labels.
type samples struct {
	ch            chan<- prometheus.Metric
	descs         map[string]*prometheus.Desc
	names, values []string
}

func (s samples) with(name, value string) samples {
	n := len(s.names)
	s.names, s.values = append(s.names[:n:n], name), append(s.values[:n:n], value)
	return s
}

func (s samples) desc(name, help string) *prometheus.Desc {
	if s.descs[name] == nil {
		s.descs[name] = prometheus.NewDesc(name, help, s.names, nil)
	}
	return s.descs[name]
}

func (s samples) write(kind prometheus.ValueType, name, help string, value float64) {
	s.ch <- prometheus.MustNewConstMetric(s.desc(name, help), kind, value, s.values...)
}

func (s samples) gauge(name, help string, value float64) {
	s.write(prometheus.GaugeValue, name, help, value)
}

func (s samples) counter(name, help string, value float64) {
	s.write(prometheus.CounterValue, name, help, value)
}

func (s samples) flag(name, help string, set bool) {
	value := 0.0
	if set {
		value = 1
	}
	s.gauge(name, help, value)
}
