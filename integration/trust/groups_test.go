package trust

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func (c trial) expectEven(nodes int) *morrowv1.GetClusterResponse {
	c.t.Helper()
	var view *morrowv1.GetClusterResponse
	c.Eventually(func(context.Context) error {
		if view = c.WaitSettled(); len(view.Nodes) != nodes {
			return fmt.Errorf("the members are %v", view.Nodes)
		}
		return testcluster.Uneven(view)
	})
	return view
}

// addStalled starts a node whose moves all but stop after their first step, and returns a group of
// which a replica has partly arrived. hurry restarts the node at the usual rate.
func (c trial) addStalled() (group *morrowv1.Group, move *morrowv1.Move, hurry func()) {
	c.t.Helper()
	join := "--join=" + c.Leader().Address
	added, err := c.Cluster.Add()
	c.must(err)
	added.SetFlags(join, "--move-rate=1KiB")
	c.must(added.Start())
	c.Eventually(func(context.Context) error {
		for _, group = range c.view().Groups {
			for _, move = range group.Moves {
				if move.To == added.ID && move.CopiedBytes > 0 && move.CopiedBytes < group.LedgerBytes {
					return nil
				}
			}
		}
		return errors.New("no replica has partly arrived")
	})
	return group, move, func() {
		if added.Running() {
			c.Stop(added)
		}
		added.SetFlags(join)
		c.Start(added)
	}
}

// ballast puts about 500 KB of ledgers in each partition, which is more than one step of a move.
func (c trial) ballast(topic string, partitions int) (messages int64) {
	c.t.Helper()
	config := &morrowv1.TopicConfig{Partitions: proto.Int32(int32(partitions)), MinIndexCountPerBucket: proto.Int32(10), MaxEntriesPerLedger: proto.Int32(10)}
	request := &morrowv1.ScheduleRequest{Topic: topic, RequestId: "ballast"}
	for i := range 100 * partitions {
		request.Messages = append(request.Messages, &morrowv1.NewMessage{Key: fmt.Sprint(i), Payload: make([]byte, 5000)})
	}
	c.Eventually(func(ctx context.Context) error {
		_, err := c.api().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: config})
		if err == nil {
			_, err = c.api().Schedule(ctx, request)
		}
		return err
	})
	return int64(len(request.Messages))
}

func (c trial) expel(n *testcluster.Node) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) error {
		if !slices.ContainsFunc(c.view().Nodes, func(member *morrowv1.Node) bool { return member.Id == n.ID }) {
			return nil
		}
		_, err := c.api().RemoveNode(ctx, &morrowv1.RemoveNodeRequest{Node: n.ID})
		return err
	})
	if n.Running() {
		if err := n.Wait(c.ctx()); n.Running() {
			c.must(err)
		}
	}
}

func TestUnderLoadAClusterGrowsToSixAndShrinksToFourWithKillsInTheMiddleOfMoves(t *testing.T) {
	c := newTrial(t, 3)
	stock, load := c.stock(60), c.startLoad()
	c.SetGroups(4, 3)
	load.SetPartitions(3)
	c.must(load.AddFormat2(c.ctx()))
	held := c.ballast("ballast", 4)

	victims := []func(*morrowv1.Group, *morrowv1.Move) string{
		func(_ *morrowv1.Group, m *morrowv1.Move) string { return m.To },
		func(_ *morrowv1.Group, m *morrowv1.Move) string { return m.From },
		func(g *morrowv1.Group, _ *morrowv1.Move) string { return g.Leader },
	}
	for _, victim := range victims {
		group, move, hurry := c.addStalled()
		if slices.Contains(group.Nodes, move.To) || group.Settled {
			t.Errorf("a replica votes, or counts as settled, before it has caught up: %v", group)
		}
		n := c.Node(victim(group, move))
		n.Kill()
		load.goOn()
		if n.ID != move.To {
			c.Start(n)
		}
		hurry()
		c.WaitWhole()
		c.expectEven(len(c.Nodes()))
	}

	nodes := c.Nodes()
	nodes[0].Kill()
	c.expel(nodes[0])
	c.expel(nodes[4])
	c.expectEven(4)
	c.Stop(nodes[1])
	load.goOn()
	c.Start(nodes[1])
	c.expectEven(4)

	load.finish()
	c.must(stock.Verify(c.ctx(), c.api()))
	if got := c.describe("ballast").Held; got != held {
		t.Errorf("%d of %d messages are held", got, held)
	}
}

func TestAMoveToASlowNodeOutlivesTheLossOfAnotherReplica(t *testing.T) {
	c := newTrial(t, 3)
	c.SetGroups(2, 3)
	held := c.ballast("ballast", 2)
	group, move, hurry := c.addStalled()
	lost := c.Node(slices.DeleteFunc(group.Nodes, func(id string) bool { return id == move.From })[0])
	c.Wipe(lost)
	c.Start(lost)
	hurry()
	c.WaitWhole()
	for _, g := range c.expectEven(4).Groups {
		if len(g.Nodes) != 3 {
			t.Errorf("a group lacks a replica: %v", g)
		}
	}
	c.WaitAgreed()
	if got := c.take("ballast", int(held)); len(slices.CompactFunc(got, func(a, b *morrowv1.Message) bool { return a.Key == b.Key })) != int(held) {
		t.Errorf("a message came twice")
	}
}

// Two of four nodes are lost, and with them the catalogue's majority.
func TestTheLossOfAMajorityStopsOnlyItsPartitionsUntilTheGroupIsRecovered(t *testing.T) {
	c := newTrial(t, 4)
	c.SetGroups(4, 3)
	held := c.ballast("orders", 4)
	c.ack("orders", c.take("orders", 1))
	c.WaitAgreed()
	groups := c.view().Groups
	killed, stopped := c.Cripple(c.describe("orders").Partitions)
	survivors := slices.DeleteFunc(c.Nodes(), func(n *testcluster.Node) bool { return !n.Running() })
	api := survivors[0].GRPC()

	keyless := int64(0)
	for ; keyless < 8; keyless++ {
		c.Eventually(func(ctx context.Context) error {
			_, err := api.Schedule(ctx, &morrowv1.ScheduleRequest{Topic: "orders", RequestId: fmt.Sprint(keyless), Messages: []*morrowv1.NewMessage{{}}})
			return err
		})
	}
	keyed := &morrowv1.ScheduleRequest{Topic: "orders", RequestId: "keyed"}
	for i := range 40 {
		keyed.Messages = append(keyed.Messages, &morrowv1.NewMessage{Key: fmt.Sprint("later-", i)})
	}
	c.Eventually(func(ctx context.Context) error {
		_, err := api.Schedule(ctx, keyed)
		for _, p := range stopped {
			name := fmt.Sprintf("partition %d (group %d)", p.Index, p.Group)
			if refusal.Reason(err) != morrowv1.Reason_REASON_INCOMPLETE || !strings.Contains(err.Error(), name) {
				return fmt.Errorf("the answer does not name %s: %w", name, err)
			}
		}
		return nil
	})
	polled, err := api.Poll(c.ctx(), &morrowv1.PollRequest{Topic: "orders", Max: 1})
	if c.must(err); len(polled.Messages) != 1 {
		t.Fatalf("a poll got %v", polled)
	}
	_, err = api.Ack(c.ctx(), &morrowv1.AckRequest{Topic: "orders", Receipts: []string{polled.Messages[0].Receipt}})
	c.must(err)

	for i, n := range survivors {
		args := []string{"recover", "--force"}
		if i == 0 {
			args = append(args, "--group=catalogue")
		}
		for _, p := range stopped {
			if slices.Contains(groups[p.Group].Nodes, n.ID) {
				args = append(args, fmt.Sprint("--group=", p.Group))
			}
		}
		c.Stop(n)
		c.must(n.Offline(c.ctx(), "check"))
		for _, g := range groups {
			if !slices.Contains(g.Nodes, n.ID) {
				if err := n.Offline(c.ctx(), "recover", "--force", fmt.Sprint("--group=", g.Id)); err == nil || !strings.Contains(err.Error(), "--empty") {
					t.Fatalf("recovering a group on a node that lacks it gave %v", err)
				}
			}
		}
		if len(args) > 2 {
			c.must(n.Offline(c.ctx(), args...))
		}
	}
	c.Start(survivors...)
	for _, n := range killed {
		c.expel(n)
	}
	c.Add()
	c.expectEven(3)
	_, err = c.api().Schedule(c.ctx(), keyed)
	c.must(err)
	if got, want := c.describe("orders").Held, held-2+keyless+int64(len(keyed.Messages)); got != want {
		t.Errorf("%d messages are held, want %d", got, want)
	}
	c.WaitAgreed()
}

func TestABackupOfGroupsRestoresOnOneNodeAndSpreadsAgain(t *testing.T) {
	c := newTrial(t, 4)
	stock := c.stock(60)
	c.SetGroups(3, 3)
	held := c.ballast("orders", 3)
	c.ack("orders", c.take("orders", 10))
	want := c.describe("orders")

	restored := c.restore(c.backup(c.Follower()))
	restored.WaitSettled()
	if got := restored.describe("orders"); !proto.Equal(got, want) {
		t.Errorf("restored %v\nfrom %v", got, want)
	}
	restored.Add()
	for _, g := range restored.expectEven(2).Groups {
		if len(g.Nodes) != 2 {
			t.Errorf("a group has not spread: %v", g)
		}
	}
	c.must(stock.Verify(c.ctx(), restored.api()))
	restored.take("orders", int(held)-10)

	// The second node has every group, and so can become a cluster by itself.
	restored.WaitAgreed()
	first, second := restored.Nodes()[0], restored.Nodes()[1]
	first.Kill()
	second.Kill()
	c.must(second.Offline(c.ctx(), "recover", "--force"))
	second.SetFlags()
	restored.Start(second)
	restored.expectEven(1)
	c.must(stock.Verify(c.ctx(), restored.api()))
	restored.ballast("new", 3)
}

func TestARemovedNodeCanBeSwitchedOffAtOnceThoughItWasOneOfTwo(t *testing.T) {
	c := newTrial(t, 2)
	c.SetGroups(3, 3)
	held, gone := c.ballast("orders", 3), c.Follower()
	_, err := c.Others(gone)[0].GRPC().RemoveNode(c.ctx(), &morrowv1.RemoveNodeRequest{Node: gone.ID})
	c.must(err)
	gone.Kill()
	c.expectEven(1)
	c.take("orders", int(held))
}

func TestAGroupThatHasNoReplicaLeftStartsAgainEmpty(t *testing.T) {
	c := newTrial(t, 4)
	c.SetGroups(4, 3)
	nodes, groups := c.Nodes(), c.view().Groups
	survivor := nodes[slices.IndexFunc(nodes, func(n *testcluster.Node) bool { return !slices.Contains(groups[0].Nodes, n.ID) })]
	for _, n := range nodes {
		n.Kill()
	}
	c.must(survivor.Offline(c.ctx(), "recover", "--force", "--empty", "--group=catalogue,0,1,2,3"))
	c.Start(survivor)
	for _, n := range c.Others(survivor) {
		c.expel(n)
	}
	c.expectEven(1)
	c.take("orders", int(c.ballast("orders", 4)))
}
