package workload

import (
	"cmp"
	"context"
	"crypto/sha256"
	"encoding/hex"
	"io"
	"net/http"
	"net/http/httptest"
	"strconv"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/credentials"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/history"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	pushTopic = "pushed"
	sqsTopic  = "queued"
	queueURL  = "http://localhost/000000000000/" + sqsTopic // only its path is read

	takenOnce, takenAgain = ": taken on the first attempt", ": taken on a later attempt"
)

// AddDoors adds a topic that is pushed, and one that is used through the SQS door alone.
// Call it once, on a cluster that writes format 2 and may push to 127.0.0.1.
func (w *Workload) AddDoors(ctx context.Context) error {
	receiver := httptest.NewServer(http.HandlerFunc(w.receivePush))
	w.consumers.running.Go(func() {
		select {
		case <-w.consumers.stopping:
		case <-w.givenUp:
		}
		receiver.CloseClientConnections()
		receiver.Close()
	})
	subscriptions := shared("default")
	subscriptions[0].RetryDelays = []time.Duration{200 * time.Millisecond}
	for _, name := range []string{pushTopic, sqsTopic} {
		topic := history.Topic{Name: name, Partitions: w.partitions, Subscriptions: subscriptions}
		if err := w.onLeader(ctx, func(ctx context.Context, api testcluster.Client) error { return createTopic(ctx, api, topic) }); err != nil {
			return err
		}
		w.mu.Lock()
		w.doors = append(w.doors, topic)
		w.coverage.counts[name+takenOnce], w.coverage.counts[name+takenAgain] = 0, 0
		w.mu.Unlock()
	}
	if err := w.onLeader(ctx, func(ctx context.Context, api testcluster.Client) error {
		config := &morrowv1.SubscriptionConfig{Push: &morrowv1.PushConfig{Url: receiver.URL}}
		_, err := api.PutSubscription(ctx, &morrowv1.PutSubscriptionRequest{Topic: pushTopic, Config: config})
		return err
	}); err != nil {
		return err
	}
	w.hire(&w.producers, (*client).scheduleForPush, (*client).sendMessage)
	w.hire(&w.consumers, (*client).receiveMessages)
	return nil
}

func (c *client) send(ctx context.Context, try func(ctx context.Context, payload []byte, delay time.Duration) error) {
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	c.chooseNode()
	sent := history.Sending{Name: c.newName(), Began: time.Now().UnixNano(), Delay: time.Duration(c.rand.IntN(4)) * time.Second}
	if sent.Stored = try(ctx, payloadOf(sent.Name), sent.Delay) == nil; !sent.Stored {
		c.node = nil
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	c.history.Sendings = append(c.history.Sendings, sent)
}

// arrive records a delivery, and tells whether to take it. Every third first attempt is not.
func (w *Workload) arrive(topic, id string, payload []byte, attempt string) bool {
	w.mu.Lock()
	defer w.mu.Unlock()
	kind, take := takenAgain, true
	if attempt == "1" {
		w.firstAttempts[topic]++
		kind, take = takenOnce, w.firstAttempts[topic]%3 != 1
	}
	if take {
		w.coverage.counts[topic+kind]++
	}
	w.history.Arrivals = append(w.history.Arrivals, history.Arrival{Name: nameIn(payload), ID: id, At: time.Now().UnixNano(), Taken: take})
	return take
}

func (c *client) scheduleForPush(ctx context.Context) {
	c.send(ctx, func(ctx context.Context, payload []byte, delay time.Duration) error {
		message := &morrowv1.NewMessage{Payload: payload, Delay: durationpb.New(delay)}
		_, err := c.node.GRPC().Schedule(ctx, &morrowv1.ScheduleRequest{Topic: pushTopic, Messages: []*morrowv1.NewMessage{message}})
		return err
	})
}

func (w *Workload) receivePush(reply http.ResponseWriter, request *http.Request) {
	payload, err := io.ReadAll(request.Body)
	if err != nil || !w.arrive(pushTopic, request.Header.Get("webhook-id"), payload, request.Header.Get("morrow-attempt")) {
		reply.WriteHeader(http.StatusInternalServerError)
	}
}

func (c *client) sqs() *sqs.Client {
	secret := cmp.Or(c.node.Token(), "a node without tokens takes any")
	digest := sha256.Sum256([]byte(secret))
	return sqs.New(sqs.Options{
		BaseEndpoint: new(c.node.URL()), HTTPClient: c.node.HTTP(), Region: "eu-west-1", Retryer: aws.NopRetryer{},
		Credentials: credentials.NewStaticCredentialsProvider(hex.EncodeToString(digest[:10]), secret, ""),
	})
}

func (c *client) sendMessage(ctx context.Context) {
	c.send(ctx, func(ctx context.Context, payload []byte, delay time.Duration) error {
		_, err := c.sqs().SendMessage(ctx, &sqs.SendMessageInput{QueueUrl: new(queueURL), MessageBody: new(string(payload)), DelaySeconds: int32(delay.Seconds())})
		return err
	})
}

func (c *client) receiveMessages(ctx context.Context) {
	const count = types.MessageSystemAttributeNameApproximateReceiveCount
	c.chooseNode()
	door := c.sqs()
	limited, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	got, err := door.ReceiveMessage(limited, &sqs.ReceiveMessageInput{
		QueueUrl: new(queueURL), MaxNumberOfMessages: 10, VisibilityTimeout: 2, MessageSystemAttributeNames: []types.MessageSystemAttributeName{count},
	})
	if err != nil {
		c.node = nil
		return
	}
	deletion := &sqs.DeleteMessageBatchInput{QueueUrl: new(queueURL)}
	for i, m := range got.Messages {
		if c.arrive(sqsTopic, *m.MessageId, []byte(*m.Body), m.Attributes[string(count)]) {
			deletion.Entries = append(deletion.Entries, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: m.ReceiptHandle})
		}
	}
	if len(deletion.Entries) > 0 {
		limited, cancel := context.WithTimeout(ctx, callTimeout)
		defer cancel()
		_, _ = door.DeleteMessageBatch(limited, deletion) // what it leaves comes again
	}
}
