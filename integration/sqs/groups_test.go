package sqs

import (
	"fmt"
	"slices"
	"strings"
	"testing"

	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestAcrossGroups(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Nodes: 3, Groups: 3})
	node := c.Follower()
	partitioned := func(t *testing.T, name, attributes string, by morrowv1.PartitionBy) *queue {
		q := connect(t, node.URL(), patiently)
		_, err := node.GRPC().PutTopic(t.Context(), &morrowv1.PutTopicRequest{Topic: name, Config: &morrowv1.TopicConfig{Partitions: new(int32(3)), PartitionBy: &by}})
		q.check(err)
		return q.create(name, attributes)
	}
	t.Run("a partitioned topic is one queue", func(t *testing.T) {
		partitionsAreOneQueue(partitioned(t, "spread", "", morrowv1.PartitionBy_PARTITION_BY_KEY))
	})
	t.Run("a partitioned FIFO queue keeps each group's order, into its dead-letter queue", func(t *testing.T) {
		dead := connect(t, node.URL(), patiently).create("dead.fifo", byContent)
		groupsKeepTheirOrder(partitioned(t, "spread.fifo", byContent+","+redriveTo("dead.fifo", 1), morrowv1.PartitionBy_PARTITION_BY_ORDERING_KEY), dead)
	})
	t.Run("a FIFO queue is refused where a group would be spread", func(t *testing.T) {
		q := connect(t, node.URL(), patiently)
		_, err := node.GRPC().PutTopic(t.Context(), &morrowv1.PutTopicRequest{Topic: "by-key.fifo", Config: &morrowv1.TopicConfig{Partitions: new(int32(3))}})
		q.check(err)
		message := refused(q, "AWS.SimpleQueueService.UnsupportedOperation", q.CreateQueue, `"QueueName":"by-key.fifo","Attributes":{%s}`, byContent)
		same(q, message, strings.Contains(message, "partitionBy ORDERING_KEY"), true)
		q.url = node.URL() + "/000000000000/by-key.fifo"
		refused(q, "AWS.SimpleQueueService.NonExistentQueue", q.ReceiveMessage, "")
	})
}

func TestWhileAPartitionIsDownOnlyItsEntriesFail(t *testing.T) {
	t.Parallel()
	const partitions = 4
	c := testcluster.New(t, testcluster.Options{Nodes: 4, Groups: partitions})
	topic, err := c.Leader().GRPC().PutTopic(t.Context(), &morrowv1.PutTopicRequest{Topic: "spread", Config: &morrowv1.TopicConfig{Partitions: new(int32(partitions))}})
	q := connect(t, c.Leader().URL(), patiently)
	q.check(err)
	q.create("spread", `"ReceiveMessageWaitTimeSeconds":"1"`)
	_, stopped := c.Cripple(topic.Partitions)
	survivor := c.Nodes()[slices.IndexFunc(c.Nodes(), (*testcluster.Node).Running)]
	q = connect(t, survivor.URL(), patiently)
	q.url = *do(q, q.GetQueueUrl, `"QueueName":"spread"`).QueueUrl

	var up, down string
	for _, group := range []string{"0", "1", "4", "5"} { // one for each partition
		if testcluster.Stops(stopped, partitions, group) {
			down = group
		} else {
			up = group
		}
	}
	result := do(q, q.SendMessageBatch, `"Entries":[{"Id":"up","MessageBody":"up","MessageGroupId":%q},{"Id":"down","MessageBody":"down","MessageGroupId":%q}]`, up, down)
	same(q, "what failed", failures(result.Failed), map[string]string{"down": "ServiceUnavailable"})
	same(q, "what came", *q.gather(1)[0].Body, "up")
}

// gather receives so many messages. A receive takes from one partition, and so may give fewer than are visible.
func (q *queue) gather(n int) (messages []types.Message) {
	q.Helper()
	for len(messages) < n {
		got := do(q, q.ReceiveMessage, everything+`,"WaitTimeSeconds":20,"VisibilityTimeout":600`).Messages
		if messages = append(messages, got...); len(got) == 0 {
			q.Fatalf("%d of %d messages came", len(messages), n)
		}
	}
	return messages
}

const messageGroups = 9 // enough for each partition to get some

func partitionsAreOneQueue(q *queue) {
	var sent, received []string
	for i := range messageGroups {
		sent = append(sent, *q.send("now", in(fmt.Sprint(i))).MessageId)
	}
	do(q, q.SetQueueAttributes, `"Attributes":{"DelaySeconds":"3600"}`)
	for i := range messageGroups {
		q.send("later", in(fmt.Sprint(i)))
	}
	same(q, "the counts", q.counts(), "9 0 9")

	entries := `{"Id":"bad","ReceiptHandle":"junk"}`
	for i, m := range q.gather(messageGroups) {
		received, entries = append(received, *m.MessageId), fmt.Sprintf(`{"Id":"%d","ReceiptHandle":%q},%s`, i, *m.ReceiptHandle, entries)
	}
	same(q, "the ids", slices.Sorted(slices.Values(received)), slices.Sorted(slices.Values(sent)))
	same(q, "what failed", failures(do(q, q.DeleteMessageBatch, `"Entries":[%s]`, entries).Failed), map[string]string{"bad": "ReceiptHandleIsInvalid"})
	same(q, "the counts", q.counts(), "0 0 9")
	do(q, q.PurgeQueue, "")
	same(q, "the counts", q.counts(), "0 0 0")
}

func groupsKeepTheirOrder(q, dead *queue) {
	const each = 2
	for _, round := range []int{0, 1, 0} { // the last is all duplicates
		for group := range messageGroups {
			q.send(fmt.Sprint(group, "/", round), in(fmt.Sprint(group)))
		}
	}
	inOrder := func(q *queue) []types.Message {
		q.Helper()
		same(q, "the counts", q.counts(), "18 0 0")
		messages, seen, numbers := q.gather(each*messageGroups), map[string]int{}, map[string]string{}
		for _, m := range messages {
			group, number := m.Attributes["MessageGroupId"], m.Attributes["SequenceNumber"]
			same(q, "a group's next message", *m.Body, fmt.Sprint(group, "/", seen[group]))
			same(q, "whether its sequence number is higher", number > numbers[group], true)
			seen[group], numbers[group] = seen[group]+1, number
		}
		return messages
	}
	for _, m := range inOrder(q) {
		do(q, q.ChangeMessageVisibility, `"ReceiptHandle":%q,"VisibilityTimeout":0`, *m.ReceiptHandle)
	}
	q.receive()
	dead.eventuallyCounts("18 0 0")
	inOrder(dead)
}
