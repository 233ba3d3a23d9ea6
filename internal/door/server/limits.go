package server

import "time"

const (
	maxRequestBytes = 16 << 20
	maxHeaderBytes  = 16 << 10
	// Each HTTP/2 connection keeps a buffer of the largest frame that it has read.
	maxFrameBytes = 64 << 10
)

// limits bound what callers can make a node hold, and for how long.
type limits struct {
	lanes [laneCount]laneLimits
	// More than the calls that wait for long, since over HTTP/1 each takes a connection.
	connections int
	// Past responseBytes, a reader is cut off once it has taken readerPatience.
	responseBytes  int
	readerPatience time.Duration

	headerTimeout, readTimeout, writeTimeout, idleTimeout time.Duration

	leaderWait time.Duration
	// How long a former leader has to answer the calls that it was sent.
	handOverGrace time.Duration
	stopGrace     time.Duration
}

func defaultLimits() limits {
	return limits{
		lanes: [laneCount]laneLimits{
			scheduleLane:  {name: "Schedule calls", calls: 4096, smallBytes: 16 << 20, largeBytes: 48 << 20},
			pollLane:      {name: "polls", calls: 10_000, smallBytes: 16 << 20, largeBytes: 1 << 20},
			settleLane:    {name: "calls that ack, nack, extend or cancel", calls: 4096, smallBytes: 16 << 20, largeBytes: 32 << 20},
			generalLane:   {name: "reads and changes", calls: 2048, smallBytes: 8 << 20, largeBytes: 8 << 20},
			routeLane:     {name: "requests for metrics, reflection or profiles", calls: 256},
			openRouteLane: {name: "requests that need no token", calls: 256},
		},
		connections:    16_384,
		responseBytes:  48 << 20,
		readerPatience: 2 * time.Second,
		headerTimeout:  10 * time.Second,
		readTimeout:    30 * time.Second,
		writeTimeout:   30 * time.Second,
		idleTimeout:    2 * time.Minute,
		leaderWait:     3 * time.Second,
		handOverGrace:  300 * time.Millisecond,
		stopGrace:      2 * time.Second,
	}
}

func (l limits) calls() (total int) {
	for _, lane := range l.lanes {
		total += lane.calls
	}
	return total
}
