package raftstore

import (
	"context"
	"math"
	"net"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/host"
)

func TestWritersAreSlowedOnlyForAFollowerThatNeedsItAndCanCatchUp(t *testing.T) {
	t.Parallel()
	const demand, lagBytes = 50 << 20, 16 << 20
	for _, test := range []struct {
		name             string
		lag              int64
		rate             int64
		diesAt           int // second
		slowed, caughtUp bool
	}{
		{name: "level", rate: demand, caughtUp: true},
		{name: "fast enough by itself", lag: 300 << 20, rate: 3 * demand, caughtUp: true},
		{name: "just as fast as the writers", lag: 300 << 20, rate: demand, slowed: true, caughtUp: true},
		{name: "slower than the writers", lag: 300 << 20, rate: demand / 2, slowed: true, caughtUp: true},
		{name: "dead", lag: 300 << 20},
		{name: "dies on the way", lag: 300 << 20, rate: demand, diesAt: 4, slowed: true},
		{name: "far too slow", rate: demand / 5},
		{name: "far too far behind", lag: 2 << 30, rate: demand},
	} {
		now := time.Unix(0, 0)
		th, f := throttle{lagBytes: lagBytes, began: now}, intake{id: "c", lag: test.lag}
		slowed, caughtUp := false, false
		for second := 1; second <= 60; second++ {
			dead := test.diesAt > 0 && second >= test.diesAt
			for range 100 {
				if now = now.Add(time.Second / 100); !th.holds(now) {
					th.spent += demand / 100
				}
			}
			if th.spent < demand/100*100 {
				slowed = true
				if th.spent < demand/8 || dead && second > test.diesAt {
					t.Errorf("%s: only %d bytes passed in second %d", test.name, th.spent, second)
				}
			}
			if f.taken = min(test.rate, f.lag+th.spent); dead {
				f.taken = 0
			}
			f.lag += th.spent - f.taken
			caughtUp = caughtUp || f.lag <= lagBytes
			th.next(now, []intake{{id: "b", taken: th.spent}, f})
		}
		if slowed != test.slowed || caughtUp != test.caughtUp {
			t.Errorf("%s: the writers were slowed: %v; the follower caught up: %v", test.name, slowed, caughtUp)
		}
	}
}

func TestAFollowersShortPauseSlowsNoWriter(t *testing.T) {
	t.Parallel()
	th := throttle{lagBytes: 16 << 20, began: time.Unix(0, 0), spent: 100 << 20}
	if slowest := th.next(time.Unix(1, 0), []intake{{id: "c", taken: 50 << 20, lag: 50 << 20}}); slowest != "" {
		t.Errorf("Schedules are limited to %v bytes a second", th.limit)
	}
}

// slowLink takes a microsecond for each byte.
type slowLink struct{ net.Conn }

func (c slowLink) Write(p []byte) (int, error) {
	time.Sleep(time.Duration(len(p)) * time.Microsecond)
	return c.Conn.Write(p)
}

func TestAFollowerThatIsSlowerThanTheWritersCatchesUpWhileTheyGoOn(t *testing.T) {
	t.Parallel()
	const lagBytes = 256 << 10
	g := newGroupOn(t, func(c *host.Config) {
		dial := c.Dial
		c.Dial = func(ctx context.Context, network, address string) (net.Conn, error) {
			conn, err := dial(ctx, network, address)
			if err == nil && address == "c:1" {
				conn = slowLink{conn}
			}
			return conn, err
		}
	}, func(c *Config) {
		noTimeouts(c)
		c.lagBytes = lagBytes
	}, "a", "b", "c")
	term := g.term()
	lag := func() int64 { return term.store.log.Bytes(g.stores["c"].raft.LastIndex(), math.MaxUint64) }
	payload := strings.Repeat("x", 8<<10)
	for lag() < 8*lagBytes {
		g.propose(schedule(payload, payload, payload, payload))
	}

	ctx, cancel := context.WithCancel(t.Context())
	var writers sync.WaitGroup
	defer writers.Wait()
	defer cancel()
	for range 4 {
		writers.Go(func() {
			for pause.For(ctx, 15*time.Millisecond, nil) { // together, twice what the link carries
				_, _ = term.Propose(ctx, schedule(payload))
			}
		})
	}
	eventually(t, "c to catch up", func() bool { return lag() <= lagBytes })
}

func TestAllEntriesThatRaftHasReadForAFollowerAreSent(t *testing.T) {
	t.Parallel()
	g := newGroup(t, noTimeouts, "a")
	term := g.term()
	for range 4 {
		g.propose(schedule(strings.Repeat("x", appendBytes/4)))
	}
	last := term.store.raft.LastIndex()
	request := &raft.AppendEntriesRequest{RPCHeader: headerOf(term.store), Term: term.number}
	for index := range last {
		request.Entries = append(request.Entries, &raft.Log{})
		must(t, term.store.log.GetLog(index+1, request.Entries[index]))
	}

	follower := g.start("b")
	to, response := Server{Node: follower.port.Self()}, &raft.AppendEntriesResponse{}
	must(t, term.store.transport.AppendEntries(to.raftID(), to.raftAddress(), request, response))
	if got := follower.raft.LastIndex(); !response.Success || got != last {
		t.Errorf("the follower has %d of %d entries, and Raft would read the rest again", got, last)
	}
	// An answer names the last entry from before its call.
	if response.LastLog != last-1 {
		t.Errorf("the last call began after entry %d of %d, and so was over the cap", response.LastLog, last)
	}
}
