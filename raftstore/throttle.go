package raftstore

import (
	"math"
	"strings"
	"time"

	"github.com/hashicorp/raft"
)

const (
	// The limit on Schedules is worked out anew for each period, from the one before.
	throttlePeriod = time.Second
	// The limit leaves a follower room to work off its lag in catchUpTime, but takes at most half of its rate.
	catchUpTime = 5 * time.Second
	// A follower is hopeless if it takes less than hopelessShare of what the writers
	// would write, or if it would need more than hopelessTime even with no new entries.
	hopelessShare = 0.25
	hopelessTime  = 30 * time.Second
)

// throttle slows Schedules while a follower that could catch up is falling behind. Raft goes
// at the pace of the majority, and would leave the cluster without a spare node for as long
// as the load lasts. It belongs to the dispatcher. Rates are in bytes a second.
type throttle struct {
	lagBytes int64 // a follower that is further behind lags

	began   time.Time // the period
	spent   int64     // bytes of Schedules in the period
	limit   float64   // 0 for none
	demand  float64   // the rate of Schedules when there last was no limit
	lagging bool      // whether a follower lagged when the period began
}

// intake is what a follower did in a period.
type intake struct {
	id    raft.ServerID
	taken int64
	lag   int64 // bytes of log that it still lacks
}

// holds tells whether Schedules must wait.
func (th *throttle) holds(now time.Time) bool {
	return th.limit > 0 && float64(th.spent) > th.limit*now.Sub(th.began).Seconds()
}

// next begins a period, and returns the follower for which it has a limit, if any.
func (th *throttle) next(now time.Time, followers []intake) (slowest raft.ServerID) {
	seconds, lagged := now.Sub(th.began).Seconds(), th.lagging
	if th.limit == 0 {
		th.demand = float64(th.spent) / seconds
	}
	th.began, th.spent, th.limit, th.lagging = now, 0, 0, false
	lowest := th.demand
	for _, f := range followers {
		if f.lag <= th.lagBytes {
			continue
		}
		th.lagging = true
		rate, lag := float64(f.taken)/seconds, float64(f.lag)
		hopeless := rate < th.demand*hopelessShare || lag > rate*hopelessTime.Seconds()
		// One look may catch a follower in a short pause, so it takes two in a row.
		if limit := max(rate/2, rate-lag/catchUpTime.Seconds()); lagged && !hopeless && limit < lowest {
			th.limit, lowest, slowest = limit, limit, f.id
		}
	}
	return slowest
}

// throttled tells whether Schedules must wait for a follower.
func (t *Term) throttled() bool {
	s, now := t.store, time.Now()
	if now.Sub(t.throttle.began) >= throttlePeriod {
		var intakes []intake
		for id, taken := range s.transport.followers.collect() {
			intakes = append(intakes, intake{id, taken, s.log.Bytes(s.transport.followers.get(id).index, math.MaxUint64)})
		}
		if slowest := t.throttle.next(now, intakes); slowest != "" {
			t.throttleLog.Do(func() {
				node, _, _ := strings.Cut(string(slowest), "/")
				s.logger.Warn("slowing Schedules until a follower has caught up", "follower", node, "bytesPerSecond", int64(t.throttle.limit))
			})
		}
	}
	return t.throttle.holds(now)
}
