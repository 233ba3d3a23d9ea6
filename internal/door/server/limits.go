package server

import (
	"time"

	"github.com/morrow/morrow/internal/base/budget"
)

const (
	maxRequestBytes = 16 << 20
	maxHeaderBytes  = 16 << 10
	// Each HTTP/2 connection keeps a buffer of the largest frame that it has read.
	maxFrameBytes = 64 << 10
	// A request or reply over smallBodyBytes is counted apart, so that a few huge or slow
	// ones cannot keep out the many small ones.
	smallBodyBytes = 64 << 10
	// relayWindowBytes is how far the leader can be ahead of a follower in sending one reply.
	relayWindowBytes = 256 << 10
)

// limits bound what callers can make a node hold, and for how long.
type limits struct {
	classes [classCount]classLimits
	// More than the calls that wait for long, since over HTTP/1 each takes a connection.
	connections int
	replies     budget.Limits
	// How long a request or reply may stall while what it holds is scarce.
	patience time.Duration

	headerTimeout, readTimeout, writeTimeout, idleTimeout time.Duration

	leaderWait time.Duration
	// How long a former leader has to answer the calls that it was sent.
	handOverGrace time.Duration
	stopGrace     time.Duration
}

func defaultLimits() limits {
	return limits{
		classes: [classCount]classLimits{
			scheduleClass:  {name: "Schedule calls", calls: 4096, smallBytes: 16 << 20, largeBytes: 48 << 20},
			pollClass:      {name: "polls", calls: 10_000, smallBytes: 16 << 20, largeBytes: 32 << 20},
			settleClass:    {name: "calls that ack, nack, extend or cancel", calls: 4096, smallBytes: 16 << 20, largeBytes: 32 << 20},
			generalClass:   {name: "reads and changes", calls: 2048, smallBytes: 8 << 20, largeBytes: 8 << 20},
			routeClass:     {name: "requests for metrics, reflection or profiles", calls: 256},
			openRouteClass: {name: "requests that need no token", calls: 256},
		},
		connections: 16_384,
		// One owner's calls can wait in only half of the general class.
		replies:       budget.Limits{Small: smallBodyBytes, SmallBytes: 32 << 20, LargeBytes: 96 << 20, MaxWait: 10 * time.Second, MaxWaiting: 1024},
		patience:      2 * time.Second,
		headerTimeout: 10 * time.Second,
		readTimeout:   30 * time.Second,
		writeTimeout:  30 * time.Second,
		idleTimeout:   2 * time.Minute,
		leaderWait:    3 * time.Second,
		handOverGrace: 300 * time.Millisecond,
		stopGrace:     2 * time.Second,
	}
}

func (l limits) calls() (total int) {
	for _, each := range l.classes {
		total += each.calls
	}
	return total
}
