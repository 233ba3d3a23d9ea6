package integration

import (
	"context"
	"fmt"
	"io/fs"
	"maps"
	"os"
	"path/filepath"
	"slices"
	"testing"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// ackAndTake polls once, and expects no receipt to be lost.
func (q *topic) ackAndTake(members string, done ...*morrowv1.Message) []*morrowv1.Message {
	got := do(q, q.Poll, `"lease":"3600s","ack":%s,`+members, receiptList(done...))
	sameList(q, "lost", got.Lost, nil)
	return got.Messages
}

func pollAcksFirst(q *topic) {
	q.inOrder(hoursAgo(1), "a", "b", "c", "d")
	first := q.take(2)
	q.cancel("b")
	q.interrupt()
	var next []*morrowv1.Message
	for _, want := range []string{"c", "d"} { // the second is a repeat
		got := do(q, q.Poll, `"max":1,"lease":"3600s","ack":%s`, receiptList(first...))
		sameList(q, "lost", got.Lost, []string{first[1].Receipt})
		sameList(q, "messages", keysOf(got.Messages), []string{want})
		next = append(next, got.Messages...)
	}

	ctx, leave := context.WithCancel(context.Background())
	defer leave()
	ended := make(chan error)
	go func() {
		_, err := q.Poll(ctx, &morrowv1.PollRequest{Topic: q.name, Wait: durationpb.New(time.Minute), Ack: []string{next[0].Receipt, next[1].Receipt}})
		ended <- err
	}()
	q.awaitDrained()
	leave()
	same(q, "how the waiting poll ends", connect.CodeOf(<-ended), connect.CodeCanceled)

	elsewhere := q.sibling("new")
	sameList(q, "lost in a topic that the poll creates", do(elsewhere, q.Poll, `"ack":%s`, receiptList(next[0])).Lost, []string{next[0].Receipt})
}

func pollGetsWhatItsAcksFree(q *topic) {
	q.subscribe(`"maxLeased":3`).as("keys").subscribe(`"type":"SUBSCRIPTION_TYPE_KEY_SHARED"`)
	messages := []*morrowv1.NewMessage{dueAt("a", hoursAgo(4)), dueAt("b", hoursAgo(3)), dueAt("c", hoursAgo(2)), dueAt("d", hoursAgo(1))}
	messages[0].OrderingKey, messages[1].OrderingKey = "k", "k"
	q.schedule(messages...)
	held, keyed := q.take(2), q.as("keys").take(1)
	q.interrupt()
	sameList(q, "near maxLeased", keysOf(q.ackAndTake(`"max":2`, held...)), []string{"c", "d"})
	sameList(q, "behind a key", keysOf(q.as("keys").ackAndTake(`"max":1`, keyed...)), []string{"b"})
}

func invalidPollAcksNothing(q *topic) {
	q.subscribe(`"type":"SUBSCRIPTION_TYPE_EXCLUSIVE"`).inOrder(hoursAgo(1), "a")
	held := do(q, q.Poll, `"consumer":"one","lease":"3600s"`).Messages[0].Receipt
	q.interrupt()
	refused(q, morrowv1.Reason_REASON_MISSING_FIELD, q.Poll, `"ack":[%q]`, held)
	refused(q, morrowv1.Reason_REASON_INVALID_RECEIPT, q.Poll, `"consumer":"one","ack":[%q,"x"]`, held)
	refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.Poll, `"consumer":"one","max":10001,"ack":[%q]`, held)
	refused(q, morrowv1.Reason_REASON_OUT_OF_RANGE, q.Poll, `"consumer":"one","ack":%s`, jsonList(slices.Repeat([]string{held}, 10_001)))
	same(q, "held", q.describe().Held, 1)
	sameList(q, "lost of the most that a call takes", do(q, q.Poll, `"consumer":"one","ack":%s`, jsonList(slices.Repeat([]string{held}, 10_000))).Lost, nil)
	same(q, "held", q.describe().Held, 0)
}

func TestReadsAndEmptyPollsWriteNothing(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 1})
	node := c.Leader()
	q := newTopic(t, node.GRPC()).subscribe("")
	q.schedule(dueIn("later", time.Hour))
	files := func() map[string]string {
		content := map[string]string{}
		same(q, "reading the folder", filepath.WalkDir(node.Dir, func(path string, entry fs.DirEntry, err error) error {
			if err == nil && entry.Type().IsRegular() {
				var data []byte
				data, err = os.ReadFile(path)
				content[path] = string(data)
			}
			return err
		}), nil)
		return content
	}
	// A new cluster writes a few entries of its own, which may fall into a round. Reads that wrote would spoil every round.
	q.eventually(func() error {
		before, index := files(), do(q, q.GetCluster, "").AppliedIndex
		for range 10 {
			q.receiveNothing()
			q.describe()
			do(q, q.Get, `"key":"later"`)
			do(q, q.Peek, "")
			refused(q.as("missing"), morrowv1.Reason_REASON_SUBSCRIPTION_NOT_FOUND, q.Poll, "")
		}
		if after := do(q, q.GetCluster, "").AppliedIndex; after != index || !maps.Equal(files(), before) {
			return fmt.Errorf("the data folder has changed, and the log has gone from entry %d to %d", index, after)
		}
		return nil
	})
}
