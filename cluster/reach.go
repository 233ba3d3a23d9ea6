package cluster

import (
	"context"
	"encoding/json"
	"net/http"
	"slices"
	"sync"
	"time"

	"golang.org/x/sync/singleflight"
)

// reachPatience is how long a voter has to answer a node that has no leader.
const reachPatience = time.Second

// reach is what a node knows of the root group without a leader's help.
type reach struct {
	Node   string `json:"node"`
	Leader string `json:"leader"`
	Voters int    `json:"voters"`
	// Grouped says that this is of the catalogue, without which topics go on.
	Grouped bool `json:"grouped,omitempty"`
	// Unreachable is the voters that do not answer. They are asked only while there is no leader.
	Unreachable []string `json:"unreachable"`
}

// StatusHandler tells whom this node follows or, failing that, whom it cannot reach. Concurrent requests share one look.
func (c *Cluster) StatusHandler() http.Handler {
	var looks singleflight.Group
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		found, _, _ := looks.Do("", func() (any, error) { return c.Root().reach(), nil })
		w.Header().Set("Content-Type", "application/json")
		w.Header().Set("Cache-Control", "no-store")
		_ = json.NewEncoder(w).Encode(found) // fails only if the caller is gone
	})
}

func (g *Group) reach() reach {
	leader, _ := g.route.ownLeader()
	r := reach{Node: g.card.Id, Leader: leader.ID, Grouped: g.Grouped(), Unreachable: []string{}}
	if g.Standby() {
		return r // its replica lists the members of its source
	}
	ctx, cancel := context.WithTimeout(g.ctx, reachPatience)
	defer cancel()
	var asking sync.WaitGroup
	var mu sync.Mutex
	for _, server := range g.store.Servers() {
		if !server.Voter {
			continue
		}
		if r.Voters++; r.Leader != "" || server.ID == r.Node {
			continue
		}
		asking.Go(func() {
			if _, err := g.ask(ctx, server.Node); err != nil {
				mu.Lock()
				defer mu.Unlock()
				r.Unreachable = append(r.Unreachable, server.ID)
			}
		})
	}
	asking.Wait()
	slices.Sort(r.Unreachable)
	return r
}
