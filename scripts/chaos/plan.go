package main

import (
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"
)

// fault is a kind that seeds draw from, and that the totals count.
type fault struct {
	kind string
	// ways are the steps that cause it. WHO stands for any one node.
	ways []string
	// mild faults leave every node working, so one may go with any other fault.
	mild bool
	// alone faults go with no other that takes a node out.
	alone bool
}

func faults(grouped bool) []fault {
	all := []fault{
		{kind: "kill the leader", ways: []string{"kill the leader"}},
		{kind: "kill a follower", ways: []string{"kill a follower"}},
		{kind: "kill a bucket's host", ways: []string{"kill a bucket's host"}},
		{kind: "kill every node", ways: []string{"kill every node"}, alone: true},
		{kind: "freeze", ways: []string{"freeze WHO"}},
		{kind: "partition", ways: []string{"isolate WHO", "isolate WHO", "split off the leader"}},
		{kind: "one-way partition", ways: []string{"cut the links from WHO", "cut the links to WHO"}},
		{kind: "slow links", ways: []string{"slow WHO by 20ms", "slow WHO by 120ms"}, mild: true},
		{kind: "wiped disk", ways: []string{"wipe WHO"}, alone: true},
		{kind: "damaged ledgers", ways: []string{"damage the ledgers of WHO"}},
		{kind: "full disk", ways: []string{"fill the disk of WHO"}, mild: true},
		{kind: "skewed clock", ways: []string{"set the clock of WHO off by 1.5s", "set the clock of WHO off by -1.5s", "set the clock of WHO off by 300ms"}, mild: true},
		{kind: "stepped clock", ways: []string{"set the clock of WHO off by 1h", "set the clock of WHO off by -1h", "set the clock of WHO off by 10s"}, alone: true},
		{kind: "store down", ways: []string{"fail the store", "stall the store", "drop the store's answers"}, mild: true},
		{kind: "slow store", ways: []string{"slow the store by 50ms", "slow the store by 400ms"}, mild: true},
		{kind: "recall", ways: []string{"bring the cold messages back"}, mild: true},
		{kind: "member added", ways: []string{"add a node"}, alone: true},
		{kind: "member removed", ways: []string{"remove WHO"}, alone: true},
		{kind: "rolling restart", ways: []string{"restart every node"}, alone: true},
	}
	if grouped {
		// As a mild fault, a move mostly has another come on top of it.
		move := fault{kind: "replicas moved", ways: []string{"drain WHO"}, mild: true}
		all = append(all, move, move, move)
	}
	return all
}

// plan writes a seed's scenario: one fault after another, each healed before the next. Some
// come on top of a mild one, and of five nodes a second may go down too. Faults are dealt
// from a shuffled deck, so that none comes twice before all have had their turn.
func plan(seed uint64, nodes int, grouped bool, length time.Duration) string {
	random := rand.New(rand.NewPCG(seed, 1))
	var text strings.Builder
	fmt.Fprintf(&text, "# Seed %d, for %d nodes.\n", seed, nodes)
	at := time.Second
	write := func(f fault) {
		who := []string{theLeader, theLeader, aFollower, aHost}[random.IntN(4)]
		fmt.Fprintf(&text, "at %s %s\n", at, strings.Replace(f.ways[random.IntN(len(f.ways))], "WHO", who, 1))
	}
	wait := func(least, most int) { at += time.Duration(least+random.IntN(most-least)) * time.Millisecond }

	var deck []fault
	for at < length {
		growth := map[string]int{"member added": 1, "member removed": -1}
		i := slices.IndexFunc(deck, func(f fault) bool { return nodes+growth[f.kind] >= fewestNodes && nodes+growth[f.kind] <= mostNodes })
		if i < 0 {
			deck = faults(grouped)
			random.Shuffle(len(deck), func(i, j int) { deck[i], deck[j] = deck[j], deck[i] })
			continue
		}
		f := deck[i]
		deck, nodes = slices.Delete(deck, i, i+1), nodes+growth[f.kind]
		write(f)
		if f.mild && len(deck) > 0 && !deck[0].alone && deck[0].kind != f.kind {
			wait(200, 600)
			write(deck[0])
			deck = deck[1:]
		} else if nodes == mostNodes && !f.alone && random.IntN(2) == 0 {
			wait(100, 600)
			write(fault{ways: []string{"kill a follower", "freeze a follower"}})
		}
		wait(500, 1700)
		write(fault{ways: []string{healPhrase}})
		wait(200, 600)
	}
	return text.String()
}
