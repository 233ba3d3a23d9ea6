package state

import (
	"maps"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Hosts returns the nodes that may host buckets, sorted.
func (s *State) Hosts() []string { return s.hosts }

// BucketsOn is the number of buckets placed on a node.
func (s *State) BucketsOn(node string) int { return s.load[node] }

// emptiestHost breaks ties by turn, so that short-lived buckets spread too.
func (s *State) emptiestHost(turn uint64) string {
	best := ""
	for i := range uint64(len(s.hosts)) {
		if host := s.hosts[(turn+i)%uint64(len(s.hosts))]; best == "" || s.load[host] < s.load[best] {
			best = host
		}
	}
	return best
}

func (s *State) place(hosts []string) {
	if len(hosts) == 0 {
		return
	}
	s.hosts = make([]string, len(hosts))
	for i, host := range hosts {
		s.hosts[i] = strings.Clone(host)
	}
	slices.Sort(s.hosts)

	topics := slices.Sorted(maps.Keys(s.topics))
	moveIf := func(should func(from, to string) bool) {
		for _, name := range topics {
			t := s.topics[name]
			for _, b := range t.Buckets {
				if to := s.emptiestHost(b.ID); should(b.Node, to) {
					s.move(t, b, to)
				}
			}
		}
	}
	moveIf(func(from, _ string) bool { return !slices.Contains(s.hosts, from) })
	moveIf(func(from, to string) bool { return s.load[from] > s.load[to]+1 })
}

func (s *State) moveBucket(t *Topic, c *logv1.MoveBucket) error {
	b, host := t.Bucket(c.Bucket), slices.Index(s.hosts, c.Node)
	switch {
	case b == nil:
		return refusal.New(morrowv1.Reason_REASON_BUCKET_NOT_FOUND, "bucket",
			"%q has no bucket %d; it may have been merged or drained", t.Name, c.Bucket)
	case s.Member(c.Node) == nil:
		return refusal.New(morrowv1.Reason_REASON_NODE_NOT_FOUND, "node", "%s is not a member", refusal.Quote(c.Node))
	case host < 0:
		return refusal.New(morrowv1.Reason_REASON_NODE_NOT_HOSTING, "node",
			"%s is down, behind or draining; the hosts are %q", refusal.Quote(c.Node), s.hosts)
	}
	s.move(t, b, s.hosts[host])
	return nil
}

func (s *State) move(t *Topic, b *Bucket, to string) {
	s.load[b.Node]--
	s.load[to]++
	b.Node = to
	b.Epoch++
	t.Layout++
	s.touch(t)
}
