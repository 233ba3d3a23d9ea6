package trust

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"io"
	"net/http"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// subscribeAll makes a topic whose buckets seal when they hold so many messages, and its subscriptions.
func (c trial) subscribeAll(topic string, perBucket int32, subscriptions ...string) {
	c.t.Helper()
	api := c.api()
	_, err := api.PutTopic(c.ctx(), &morrowv1.PutTopicRequest{
		Topic: topic, Config: &morrowv1.TopicConfig{MinIndexCountPerBucket: &perBucket, MaxEntriesPerLedger: &perBucket},
	})
	c.must(err)
	for _, name := range subscriptions {
		_, err := api.PutSubscription(c.ctx(), &morrowv1.PutSubscriptionRequest{Topic: topic, Subscription: name})
		c.must(err)
	}
}

// pollBytes polls the topic `large` in protobuf over HTTP/2, or in JSON over HTTP/1, and returns
// about how many bytes of payload the reply has, or the text of a refusal. It decodes nothing: under the race detector that stalls the test's other
// readers, which the node would rightly cut off.
func pollBytes(ctx context.Context, n *testcluster.Node, subscription string, asJSON bool) (payloads int, err error) {
	over, kind, marshal := n.HTTP2(), "application/proto", proto.Marshal
	if asJSON {
		over, kind, marshal = n.HTTP(), "application/json", protojson.Marshal
	}
	body, err := marshal(&morrowv1.PollRequest{Topic: "large", Subscription: subscription, Wait: durationpb.New(time.Minute), Lease: longLease()})
	if err != nil {
		return 0, err
	}
	r, err := http.NewRequestWithContext(ctx, http.MethodPost, n.URL()+rpc.QueueServicePollProcedure, bytes.NewReader(body))
	if err != nil {
		return 0, err
	}
	r.Header.Set("Content-Type", kind)
	r.Header.Set("Accept-Encoding", "identity")
	response, err := over.Do(r)
	if err != nil {
		return 0, err
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusOK {
		text, err := io.ReadAll(response.Body)
		return 0, errors.Join(fmt.Errorf("%s: %s", response.Status, text), err)
	}
	size, err := io.Copy(io.Discard, response.Body)
	if asJSON {
		size = size * 3 / 4
	}
	return int(size), err
}

func TestEverySubscriptionGetsItsLargeReplyWhole(t *testing.T) {
	const messages = 3
	c := newTrial(t, 3, "--election-timeout=3s")
	nodes, names := []*testcluster.Node{c.Leader(), c.Follower()}, numbered(80)
	c.subscribeAll("large", 100, names...)
	var polls sync.WaitGroup
	for i, name := range names {
		polls.Go(func() {
			if size, err := pollBytes(t.Context(), nodes[i%2], name, i%4 > 1); err != nil || size/megabyte != messages {
				t.Errorf("%s got %d bytes: %v", name, size, err)
			}
		})
	}
	message := &morrowv1.NewMessage{Payload: make([]byte, megabyte), Delay: durationpb.New(time.Second)}
	_, err := nodes[0].GRPC().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: "large", Messages: slices.Repeat([]*morrowv1.NewMessage{message}, messages)})
	polls.Wait()
	c.must(err)
}

func numbered(subscriptions int) (names []string) {
	for i := range subscriptions {
		names = append(names, fmt.Sprint("s", i))
	}
	return names
}

// The leases outlast the test, so a message whose reply was cut off would never come.
func TestAThousandPollsTakeTurnsForRoomAndNoneLosesItsLeases(t *testing.T) {
	t.Run("from the mutable bucket", func(t *testing.T) { pollLargeMessages(t, false) })
	t.Run("from a ledger", func(t *testing.T) { pollLargeMessages(t, true) })
}

func pollLargeMessages(t *testing.T, sealed bool) {
	const subscriptions, messages, size = 1000, 4, megabyte / 4
	c := newWeighedTrial(t, 1)
	n := c.Leader()
	names := numbered(subscriptions)
	c.subscribeAll("large", messages, names...)
	rise := watchMemory(t, n)

	var polls sync.WaitGroup
	for _, name := range names {
		polls.Go(func() {
			for got := 0; got < messages; {
				payloads, err := pollBytes(t.Context(), n, name, false)
				if err != nil && strings.Contains(err.Error(), morrowv1.Reason_REASON_OVERLOADED.String()) {
					continue
				}
				if got += payloads / size; err != nil || payloads < size {
					t.Errorf("%s has got %d messages, and then %d bytes: %v", name, got, payloads, err)
					return
				}
			}
		})
	}
	message := &morrowv1.NewMessage{Payload: make([]byte, size), Delay: durationpb.New(time.Second)}
	batch := slices.Repeat([]*morrowv1.NewMessage{message}, messages)
	if sealed {
		batch = append(batch, &morrowv1.NewMessage{Delay: durationpb.New(time.Hour)})
	}
	_, err := n.GRPC().Schedule(c.ctx(), &morrowv1.ScheduleRequest{Topic: "large", Messages: batch})
	polls.Wait()
	c.must(err)
	rose := rise()
	if t.Logf("the node's memory rose by %d MB", rose/megabyte); rose > subscriptions*messages*size*3/4 {
		t.Error("that is most of all replies, of which each is copied several times")
	}
}
