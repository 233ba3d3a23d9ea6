package cluster

import (
	"fmt"
	"strings"
	"testing"

	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

// A member is spelled as its sums at the indexes 1, 2..., with "-" for none, after "?" if it
// has no vote and "!" if it is down. A verdict is the agreed index, then "d" if it has
// diverged, "o" if it is outvoted, and "r" if as a follower it would be told to repair itself.
func TestOnlyAMajorityOfTheVotersDecidesWhoHasDiverged(t *testing.T) {
	for _, c := range []struct{ name, members, want string }{
		{"all agree", "xx xx xx", "2 2 2"},
		{"one is behind", "xx xx x-", "2 2 1"},
		{"one differs", "xx xx xy", "2 2 0dor"},
		{"one differs, and the third has yet to say", "xx x- xy", "1d 1 1d"},
		{"one differs, and the third hashes less often", "xxx -x- xyy", "2d 2 0do"},
		{"one differed, and is equal again", "xx xx yx", "2 2 2"},
		{"one differs, and the majority needs its vote", "xx !xx xy", "2 2 0do"},
		{"all differ", "x y z", "0d 0d 0d"},
		{"two nodes agree", "x x", "1 1"},
		{"two nodes differ", "xx xy", "1d 1d"},
		{"two against two", "x x y y", "0d 0d 0d 0d"},
		{"two of five differ alike", "x x x y y", "1 1 1 0dor 0dor"},
		{"two against one are no majority of five", "x x y - -", "0d 0d 0d 0 0"},
		{"an old release has no digests", "x x -", "1 1 0"},
		{"an old release settles nothing", "x y -", "0d 0d 0"},
		{"no one to compare with", "x - -", "0 0 0"},
		{"a joiner differs", "x x x ?y", "1 1 1 0dor"},
		{"joiners outvote no one", "x y ?y ?y", "0d 0d 0d 0d"},
	} {
		var nodes []node
		for i, member := range strings.Fields(c.members) {
			n := soundNode(fmt.Sprint(i))
			n.Voter, n.caughtUp = member[0] != '?', member[0] != '!'
			for index, sum := range strings.TrimLeft(member, "?!") {
				if sum != '-' {
					n.report.Digests = append([]*peerv1.Digest{{Index: uint64(index + 1), Sum: uint64(sum)}}, n.report.Digests...)
				}
			}
			nodes = append(nodes, n)
		}
		for i := range nodes {
			nodes[i].comparison = compare(nodes[i], nodes)
		}
		var verdicts []string
		for _, n := range nodes {
			verdict := fmt.Sprint(n.agreedIndex)
			for i, holds := range []bool{n.diverged, n.outvotedBy != nil, repairOrder(n, nodes) != nil} {
				if holds {
					verdict += "dor"[i : i+1]
				}
			}
			verdicts = append(verdicts, verdict)
		}
		if got := strings.Join(verdicts, " "); got != c.want {
			t.Errorf("%s: got %s, want %s", c.name, got, c.want)
		}
	}
}
