package workload

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"math/rand/v2"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// callTimeout is short, so that a frozen node keeps no client for long.
	callTimeout = 1200 * time.Millisecond
	repeatPause = 30 * time.Millisecond
)

// client makes one call at a time, and mostly stays with one node.
type client struct {
	*Workload
	name  string
	rand  *rand.Rand
	node  *testcluster.Node
	names int
}

func (c *client) run(ctx context.Context, stopping <-chan struct{}, round round) {
	for {
		select {
		case <-stopping:
			return
		case <-ctx.Done():
			return
		case <-time.After(c.upTo(2 * c.pause)):
			round(c, ctx)
		}
	}
}

func (c *client) oneIn(n int) bool { return c.rand.IntN(n) == 0 }

func (c *client) upTo(most time.Duration) time.Duration {
	return time.Duration(c.rand.Int64N(most.Milliseconds()+1)) * time.Millisecond
}

// newName is for a message or a request id.
func (c *client) newName() string {
	c.names++
	return fmt.Sprint(c.name, "-", c.names)
}

func payloadOf(name string) []byte { return []byte(strings.Repeat(name+" ", 20)) }

// nameIn returns a name that no message has, unless the payload is whole.
func nameIn(payload []byte) string {
	name, _, _ := strings.Cut(string(payload), " ")
	if !slices.Equal(payload, payloadOf(name)) {
		return fmt.Sprintf("damaged %q", payload)
	}
	return name
}

// identify gives the fields that tell which message the cluster shows.
func (w *Workload) identify(topic string, m *morrowv1.Message) history.Message {
	seen := history.Message{
		Name: history.Occurrence(nameIn(m.Payload), int(m.Occurrence)), Key: m.Key, OrderingKey: m.OrderingKey, ID: m.Id,
		Tag: strings.Join(m.Tags, " "), Due: nanos(m.DeliverAt),
	}
	if t := w.topic(topic); t.Tracker {
		seen.Key = m.Id
	} else if t.Retention > 0 {
		seen.ScheduledFor = nanos(m.ScheduledFor)
	}
	return seen
}

func (c *client) chooseNode() {
	if c.node != nil && !c.oneIn(20) {
		return
	}
	nodes := c.cluster.Load().Nodes()
	if running := slices.DeleteFunc(slices.Clone(nodes), func(n *testcluster.Node) bool { return !n.Running() }); len(running) > 0 {
		nodes = running
	}
	c.node = nodes[c.rand.IntN(len(nodes))]
}

// record makes a call and adds it to the history. If the call is safe to repeat, an unknown
// outcome is mostly tried again until it is known, and now and then left unknown.
func (c *client) record(ctx context.Context, call *history.Call, safeToRepeat bool, try func(context.Context, testcluster.Client) error) {
	call.Began, call.Outcome = time.Now().UnixNano(), history.Refused
	for repeat := safeToRepeat && !c.oneIn(6); ; time.Sleep(repeatPause) {
		c.chooseNode()
		call.Node, call.Tries = c.node.ID, call.Tries+1
		limited, cancel := context.WithTimeout(ctx, callTimeout)
		err := try(limited, c.node.GRPC())
		cancel()
		if err == nil {
			call.Outcome = history.Done
			break
		}
		c.node, call.Error = nil, err.Error()
		if !c.changedNothing(err) {
			call.Outcome = history.Unknown
		}
		if call.Outcome == history.Refused || !repeat || ctx.Err() != nil {
			break
		}
	}
	call.Ended = time.Now().UnixNano()
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history.Calls = append(c.history.Calls, *call)
	c.coverage.note(call)
}

// changedNothing takes the cluster at its word, so that the checker holds it to that.
func (c *client) changedNothing(err error) bool {
	switch refusal.Reason(err) {
	case morrowv1.Reason_REASON_NO_LEADER, morrowv1.Reason_REASON_OVERLOADED, morrowv1.Reason_REASON_DISK_FULL:
		return true
	case morrowv1.Reason_REASON_LEADERSHIP_LOST, morrowv1.Reason_REASON_LEDGER_DAMAGED, morrowv1.Reason_REASON_STORE_UNAVAILABLE,
		morrowv1.Reason_REASON_INCOMPLETE:
		return false
	case morrowv1.Reason_REASON_UNSPECIFIED:
		// A broken connection takes many forms, but the node sends only these without a reason.
		code := connect.CodeOf(err)
		if !connect.IsWireError(err) || code == connect.CodeUnavailable || code == connect.CodeDeadlineExceeded || code == connect.CodeCanceled {
			return false
		}
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.surprise = cmp.Or(c.surprise, errors.Join(errors.New("a sound call got an answer that no fault explains"), err))
	return false
}

// moveBucket is not recorded: whether it works or not, no client may notice.
func (c *client) moveBucket(ctx context.Context) {
	if !c.oneIn(4) {
		return
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.node = nil
	c.chooseNode()
	topics := c.topics()
	topic, _ := c.node.GRPC().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: topics[c.rand.IntN(len(topics))].Name})
	if buckets := topic.GetBuckets(); len(buckets) > 0 {
		_, _ = c.node.GRPC().MoveBucket(ctx, &morrowv1.MoveBucketRequest{Topic: topic.Topic, Bucket: buckets[c.rand.IntN(len(buckets))].Id, Node: c.node.ID})
	}
}
