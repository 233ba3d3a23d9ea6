// Package trust tests on real processes that a cluster outlives lost disks, damage,
// changes of its members, wrong clocks and overload.
package trust

import (
	"context"
	"fmt"
	"os"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/workload"
	"github.com/morrow/morrow/internal/core/refusal"
	_ "github.com/morrow/morrow/internal/node" // so that a change to it voids cached results
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestMain(m *testing.M) {
	if _, err := testcluster.Build(); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

// trial is a cluster for one test.
type trial struct {
	*testcluster.Test
	t *testing.T
}

// newTrial runs the test in parallel. The nodes keep a short log, so one that was away needs a snapshot.
func newTrial(t *testing.T, nodes int, flags ...string) trial {
	t.Parallel()
	flags = append([]string{"--snapshot-after=64KiB", "--log-keep=16KiB"}, flags...)
	return trial{testcluster.New(t, testcluster.Options{Nodes: nodes, Flags: flags}), t}
}

func (c trial) ctx() context.Context {
	ctx, cancel := context.WithTimeout(c.t.Context(), testcluster.Patience)
	c.t.Cleanup(cancel)
	return ctx
}

func (c trial) must(err error) {
	c.t.Helper()
	if err != nil {
		c.t.Fatal(err)
	}
}

func (c trial) api() testcluster.Client { return c.Leader().GRPC() }

func (c trial) expectRefusal(err error, reason morrowv1.Reason) {
	c.t.Helper()
	if refusal.Reason(err) != reason {
		c.t.Fatalf("want %v, got %v", reason, err)
	}
}

// stock puts in a backlog that is due already.
func (c trial) stock(messages int) workload.Stock {
	c.t.Helper()
	stock := workload.Stock{Topic: "stock", Messages: messages, FirstDue: time.Now().Add(-time.Hour)}
	c.must(stock.Put(c.ctx(), c.api()))
	return stock
}

func longLease() *durationpb.Duration { return durationpb.New(12 * time.Hour) }

// take leases the next messages of a topic.
func (c trial) take(topic string, count int) (messages []*morrowv1.Message) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) error {
		polled, err := c.api().Poll(ctx, &morrowv1.PollRequest{
			Topic: topic, Max: int32(count - len(messages)), Wait: durationpb.New(time.Second), Lease: longLease(),
		})
		if messages = append(messages, polled.GetMessages()...); len(messages) < count {
			return fmt.Errorf("%d of %d messages have come (%w)", len(messages), count, err)
		}
		return nil
	})
	return messages
}

func (c trial) ack(topic string, messages []*morrowv1.Message) {
	c.t.Helper()
	request := &morrowv1.AckRequest{Topic: topic}
	for _, m := range messages {
		request.Receipts = append(request.Receipts, m.Receipt)
	}
	if acked, err := c.api().Ack(c.ctx(), request); err != nil || len(acked.Lost) > 0 {
		c.t.Fatalf("the ack got %v, %v", acked, err)
	}
}

func (c trial) view() (view *morrowv1.GetClusterResponse) {
	c.t.Helper()
	c.Eventually(func(ctx context.Context) (err error) {
		view, err = c.api().GetCluster(ctx, &morrowv1.GetClusterRequest{})
		return err
	})
	return view
}

func (c trial) waitForLog(n *testcluster.Node, wants ...string) {
	c.t.Helper()
	c.Eventually(func(context.Context) error {
		for _, want := range wants {
			if !strings.Contains(n.Log(), want) {
				return fmt.Errorf("%s has not logged %q", n.ID, want)
			}
		}
		return nil
	})
}

// load is clients whose history is checked against all six promises.
type load struct {
	trial
	*workload.Workload
}

func (c trial) startLoad() load {
	c.t.Helper()
	running, err := workload.Start(c.t.Context(), c.Cluster, workload.Options{Pause: 200 * time.Millisecond})
	c.must(err)
	l := load{c, running}
	l.goOn()
	return l
}

// goOn waits for some more calls.
func (l load) goOn() {
	l.t.Helper()
	want := l.Calls() + 60
	l.Eventually(func(context.Context) error {
		if l.Calls() < want {
			return fmt.Errorf("the load stands at %d calls", l.Calls())
		}
		return nil
	})
}

func (l load) finish() {
	l.t.Helper()
	l.goOn()
	_, err := l.Finish(l.ctx())
	l.must(err)
	l.WaitAgreed()
}
