package cluster

import (
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/peer"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

func soundNode(id string, edits ...func(*node)) node {
	n := node{healthy: true, caughtUp: true, steady: true, report: &peerv1.ProbeResponse{Member: &logv1.Member{Id: id}}}
	n.ID, n.Voter = id, true
	for _, edit := range edits {
		edit(&n)
	}
	return n
}

func TestHostsAreTheBestNodesThatThereAre(t *testing.T) {
	behind := func(n *node) { n.caughtUp, n.steady = false, false }
	unheard := func(n *node) { *n = node{Server: n.Server, unknown: true, onTrust: true} }
	draining := func(n *node) { n.draining = true }
	damaged := func(n *node) { n.report.DamagedLedgers = 1 }
	for want, nodes := range map[string][]node{
		"a c": {soundNode("a"), soundNode("b", behind), soundNode("c")},
		"c":   {soundNode("a", draining), soundNode("b", damaged), soundNode("c")},
		"b c": {soundNode("a", draining), soundNode("b", damaged), soundNode("c", damaged)},
		"a":   {soundNode("a", draining, damaged), soundNode("b", behind)},
		"a b": {soundNode("a"), soundNode("b", unheard), soundNode("c", unheard)},
	} {
		if got := strings.Join(chooseHosts(nodes, []string{"a", "b"}), " "); got != want {
			t.Errorf("got hosts %q, want %q", got, want)
		}
	}
}

func TestOnlyANodeThatHasCaughtUpGetsAVote(t *testing.T) {
	joiner := soundNode("b", func(n *node) { n.Voter, n.caughtUp, n.steady = false, false, false })
	if server, ok := nextVoter([]node{soundNode("a"), joiner}); ok {
		t.Errorf("changed %+v", server)
	}
	joiner.caughtUp, joiner.steady = true, true
	if server, _ := nextVoter([]node{soundNode("a"), joiner}); server.ID != "b" || !server.Voter {
		t.Errorf("changed %+v", server)
	}
}

func TestAHostThatKeepsFailingWaitsLongerEachTime(t *testing.T) {
	now := time.Unix(0, 0)
	h := health{report: &peerv1.ProbeResponse{AppliedIndex: 10}}
	step := func(d time.Duration, answers bool, m marks) node {
		if now = now.Add(d); answers {
			h.heard = now
		}
		return h.judge(now, 500*time.Millisecond, m)
	}
	if !step(0, true, marks{10, 10}).steady || !step(400*time.Millisecond, false, marks{50, 10}).steady {
		t.Fatal("a short silence, or a short lag, cost a host its buckets")
	}
	var waits []time.Duration
	for range 3 {
		if step(time.Second, false, marks{}).healthy {
			t.Fatal("a silent host counts as healthy")
		}
		back := now.Add(100 * time.Millisecond)
		for !step(100*time.Millisecond, true, marks{}).steady {
			continue
		}
		waits = append(waits, now.Sub(back))
	}
	if want := []time.Duration{500 * time.Millisecond, time.Second, 2 * time.Second}; !slices.Equal(waits, want) {
		t.Errorf("it waited %v, want %v", waits, want)
	}
	if step(0, true, marks{50, 11}).caughtUp {
		t.Error("a host that is far behind counts as caught up")
	}
}

func TestTheLeadersClockIsJudgedByTheMajority(t *testing.T) {
	const hour = time.Hour
	type moment struct {
		after, step time.Duration   // since the start: the time that passed, and the leader's clock's step
		others      []time.Duration // from the true time
		want        clockVerdict
	}
	for name, test := range map[string]struct {
		voters  int
		moments []moment
	}{
		"alone":                       {1, []moment{{0, 0, nil, clockSound}, {1, hour, nil, clockSound}}},
		"a follower is off":           {3, []moment{{0, 0, []time.Duration{hour, time.Second}, clockSound}}},
		"a fresh leader is off":       {3, []moment{{0, hour, nil, clockDoubted}, {1, hour, []time.Duration{0, 0}, clockOutvoted}, {hour, hour, []time.Duration{0, 0}, clockOutvoted}}},
		"just over two seconds off":   {3, []moment{{0, -2001 * time.Millisecond, []time.Duration{0, 0}, clockOutvoted}}},
		"it steps, with one witness":  {3, []moment{{0, 0, []time.Duration{0}, clockSound}, {1, hour, []time.Duration{0}, clockOutvoted}}},
		"its only witness steps":      {3, []moment{{0, 0, []time.Duration{0}, clockSound}, {1, 0, []time.Duration{hour}, clockSound}}},
		"all step together":           {3, []moment{{0, 0, []time.Duration{0, 0}, clockSound}, {1, hour, []time.Duration{hour, hour}, clockSound}}},
		"no majority agrees on it":    {3, []moment{{0, 0, []time.Duration{hour, -hour}, clockDoubted}, {clockGrace, 0, []time.Duration{hour, -hour}, clockSound}}},
		"two of five do not outvote":  {5, []moment{{0, 0, []time.Duration{hour, hour, 0, 0}, clockSound}}},
		"three of five do outvote it": {5, []moment{{0, 0, []time.Duration{hour, hour, hour, 0}, clockOutvoted}}},
	} {
		var judge clockJudge
		for i, m := range test.moments {
			now := time.Unix(1e9, 0).Add(m.after)
			var offsets []time.Duration
			for _, other := range m.others {
				offsets = append(offsets, other-m.step)
			}
			if got := judge.judge(now.Add(m.step), now, offsets, test.voters); got != m.want {
				t.Errorf("%s, moment %d: got verdict %d, want %d", name, i, got, m.want)
			}
		}
	}
}

func TestOnlyTheLowestOfEnoughEmptyNodesFounds(t *testing.T) {
	met := func(expect uint32, ids ...string) (nodes []*peerv1.MeetResponse) {
		for _, id := range ids {
			nodes = append(nodes, &peerv1.MeetResponse{Id: id, Disk: "z", BootstrapExpect: expect})
		}
		return nodes
	}
	for want, test := range map[string]struct {
		expect int
		around surroundings
	}{
		"founds with c d":           {3, surroundings{met: met(3, "e", "d", "c"), answered: 3}},
		"founds with a c":           {3, surroundings{met: met(0, "c", "a"), answered: 3}},
		"2 of 3 nodes":              {3, surroundings{met: met(3, "c"), answered: 2}},
		`node "a" is to found it`:   {3, surroundings{met: met(3, "a", "c"), answered: 3}},
		"only 1 of the 3 addresses": {1, surroundings{answered: 1}},
		"only 2 of the 3 addresses": {2, surroundings{met: met(2, "c"), answered: 3, unmet: 1}},
		"has --bootstrap-expect 2":  {3, surroundings{met: met(2, "c", "d"), answered: 3}},
		`both have the id "c"`:      {3, surroundings{met: met(3, "c", "c"), answered: 3}},
		"no node of --join":         {0, surroundings{met: met(0, "c", "d"), answered: 3}},
	} {
		others, got, err := chooseFounders(peer.Node{ID: "b", Disk: "y"}, test.expect, 3, test.around)
		if got == "" {
			got = "founds with"
			for _, other := range others {
				got += " " + other.ID
			}
		}
		if err != nil || !strings.Contains(got, want) {
			t.Errorf("got %q and %v, want %q", got, err, want)
		}
	}
}

func TestAnEmptyNodeIsPledgedToOneFounderAtATime(t *testing.T) {
	var f founders
	a, b, now := peer.Node{ID: "a"}, peer.Node{ID: "b"}, time.Unix(1e9, 0)
	if !f.pledge(b, format.V1, now) || f.pledge(a, format.V1, now) || !f.pledge(b, format.V1, now) || !f.pledge(a, format.V1, now.Add(pledgeTime)) {
		t.Error("a pledge must be exclusive, repeatable, and run out")
	}
}
