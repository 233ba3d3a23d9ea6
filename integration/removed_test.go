package integration

import (
	"context"
	"fmt"
	"net/http"
	"strings"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func statusOf(n *testcluster.Node, path string) int {
	response, err := n.HTTP().Get(n.URL() + path)
	if err != nil {
		return 0
	}
	defer response.Body.Close()
	return response.StatusCode
}

// This is a pod's life in the Helm chart: it is removed, the replicas are lowered, and later they are raised.
func TestARemovedNodeWaitsAndLaterRejoinsOnItsOldFolder(t *testing.T) {
	t.Parallel()
	for _, groups := range []int{0, 2} {
		t.Run(fmt.Sprint(groups, " groups"), func(t *testing.T) {
			c := testcluster.New(t, testcluster.Options{Nodes: 3, Groups: groups, Flags: []string{"--when-removed=rejoin"}})
			n := c.Follower()
			q := newTopic(t, c.Others(n)[0].GRPC())
			q.schedule(dueNow("before")...)
			c.Eventually(func(ctx context.Context) error {
				_, err := q.RemoveNode(ctx, &morrowv1.RemoveNodeRequest{Node: n.ID})
				if len(do(q, q.GetCluster, "").Nodes) == 2 {
					return nil
				}
				return fmt.Errorf("%s is still a member (%w)", n.ID, err)
			})
			expectToWait := func(times int) {
				c.Eventually(func(context.Context) error {
					if strings.Count(n.Log(), "waiting to be stopped") != times {
						return fmt.Errorf("%s does not wait", n.ID)
					}
					return nil
				})
				sameList(q, "/healthz and /readyz", []int{statusOf(n, "/healthz"), statusOf(n, "/readyz")}, []int{http.StatusOK, http.StatusServiceUnavailable})
				c.Stop(n)
			}
			expectToWait(1)
			n.SetFlags("--when-removed=wait")
			if err := n.Start(); err != nil {
				t.Fatal(err)
			}
			expectToWait(2)

			q.schedule(dueNow("meanwhile")...)
			n.SetFlags("--join=" + c.Others(n)[0].Address)
			c.Start(n)
			c.WaitWhole()
			c.WaitAgreed()
			q.Client = n.GRPC()
			same(q, "members", len(do(q, q.GetCluster, "").Nodes), 3)
			q.receive("before", "meanwhile")
		})
	}
}
