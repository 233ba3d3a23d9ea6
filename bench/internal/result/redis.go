package result

import (
	"fmt"
	"io"
)

// The endings of the names of the ratios that make the table against Redis.
const (
	OneNodeVsRedis    = "_1node_vs_redis"
	ThreeNodesVsRedis = "_3nodes_vs_redis"
)

// writeAgainstRedis writes nothing if there is no such ratio.
func (s *Set) writeAgainstRedis(w io.Writer) {
	const missing = "-"
	cell := func(name string) string {
		if ratio, ok := s.Ratios[name]; ok {
			return fmt.Sprintf("%.2fx", ratio)
		}
		return missing
	}
	heading := "\nAGAINST REDIS ON ONE NODE\tONE NODE\tTHREE NODES\n"
	for _, row := range []struct{ name, title string }{
		{"schedule", "Schedule, batches, due at random"},
		{"schedule_in_order", "Schedule, batches, in due order"},
		{"single", "Schedule, one message each"},
		{"single_pipelined", "The same, with Redis's calls pipelined"},
		{"drain", "Poll and Ack, scheduled at random"},
		{"drain_in_order", "Poll and Ack, scheduled in due order"},
	} {
		if one, three := cell(row.name+OneNodeVsRedis), cell(row.name+ThreeNodesVsRedis); one != missing || three != missing {
			fmt.Fprintf(w, "%s%s\t%s\t%s\n", heading, row.title, one, three)
			heading = ""
		}
	}
}
