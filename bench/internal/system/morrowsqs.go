package system

import (
	"bytes"
	"context"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"net/http"
	"strconv"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"

	"github.com/morrow/morrow/bench/internal/load"
)

// SQSCallers use the SQS door with a bare JSON client, or else with AWS's SDK, which signs each request and checks
// each checksum. A body is the payload in base64, and so as long as in the native JSON. Messages are due at once.
func (m *Morrow) SQSCallers(ctx context.Context, topic string, n int, sdk bool) (callers []load.Caller, err error) {
	door := sqs.New(sqs.Options{
		BaseEndpoint: new(m.Leader.URL()), Region: "us-east-1", HTTPClient: m.http,
		Credentials: aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) {
			return aws.Credentials{AccessKeyID: "bench", SecretAccessKey: "bench"}, nil
		}),
	})
	queue, err := door.CreateQueue(ctx, &sqs.CreateQueueInput{QueueName: &topic})
	if err != nil {
		return nil, err
	}
	for range n {
		c := &sqsCaller{url: queue.QueueUrl, send: door.SendMessageBatch, receive: door.ReceiveMessage, remove: door.DeleteMessageBatch}
		if !sdk {
			c.send = bare[sqs.SendMessageBatchInput, sqs.SendMessageBatchOutput](m, "SendMessageBatch")
			c.receive = bare[sqs.ReceiveMessageInput, sqs.ReceiveMessageOutput](m, "ReceiveMessage")
			c.remove = bare[sqs.DeleteMessageBatchInput, sqs.DeleteMessageBatchOutput](m, "DeleteMessageBatch")
		}
		callers = append(callers, c)
	}
	return callers, nil
}

type sqsAction[In, Out any] func(context.Context, *In, ...func(*sqs.Options)) (*Out, error)

// bare relies on the SDK's types naming their fields as the protocol does.
func bare[In, Out any](m *Morrow, action string) sqsAction[In, Out] {
	return func(ctx context.Context, input *In, _ ...func(*sqs.Options)) (*Out, error) {
		body, unwritable := json.Marshal(input)
		request, err := http.NewRequestWithContext(ctx, http.MethodPost, m.Leader.URL(), bytes.NewReader(body))
		if err = errors.Join(unwritable, err); err != nil {
			return nil, err
		}
		request.Header = http.Header{"X-Amz-Target": {"AmazonSQS." + action}, "Content-Type": {"application/x-amz-json-1.0"}}
		response, err := m.http.Do(request)
		if err != nil {
			return nil, err
		}
		defer response.Body.Close()
		if body, err = io.ReadAll(response.Body); err != nil || response.StatusCode != http.StatusOK {
			return nil, errors.Join(err, fmt.Errorf("%s: %s", response.Status, body))
		}
		output := new(Out)
		return output, json.Unmarshal(body, output)
	}
}

type sqsCaller struct {
	url     *string
	send    sqsAction[sqs.SendMessageBatchInput, sqs.SendMessageBatchOutput]
	receive sqsAction[sqs.ReceiveMessageInput, sqs.ReceiveMessageOutput]
	remove  sqsAction[sqs.DeleteMessageBatchInput, sqs.DeleteMessageBatchOutput]
	leased  []types.DeleteMessageBatchRequestEntry
}

func (c *sqsCaller) Schedule(ctx context.Context, batch []load.Message) error {
	entries := make([]types.SendMessageBatchRequestEntry, len(batch))
	for i, m := range batch {
		entries[i].Id, entries[i].MessageBody = new(strconv.Itoa(i)), new(base64.StdEncoding.EncodeToString(m.Payload))
	}
	sent, err := c.send(ctx, &sqs.SendMessageBatchInput{QueueUrl: c.url, Entries: entries})
	if err != nil {
		return err
	}
	return firstFailure(sent.Failed)
}

func (c *sqsCaller) Lease(ctx context.Context, most int) ([][]byte, error) {
	received, err := c.receive(ctx, &sqs.ReceiveMessageInput{QueueUrl: c.url, MaxNumberOfMessages: int32(most), VisibilityTimeout: int32(lease.Seconds()), WaitTimeSeconds: 1})
	if err != nil {
		return nil, err
	}
	payloads := make([][]byte, len(received.Messages))
	c.leased = c.leased[:0]
	for i, m := range received.Messages {
		payloads[i], _ = base64.StdEncoding.DecodeString(*m.Body) // the tally refuses one that is not whole
		c.leased = append(c.leased, types.DeleteMessageBatchRequestEntry{Id: new(strconv.Itoa(i)), ReceiptHandle: m.ReceiptHandle})
	}
	return payloads, nil
}

func (c *sqsCaller) Ack(ctx context.Context) error {
	deleted, err := c.remove(ctx, &sqs.DeleteMessageBatchInput{QueueUrl: c.url, Entries: c.leased})
	if err != nil {
		return err
	}
	return firstFailure(deleted.Failed)
}

func firstFailure(failed []types.BatchResultErrorEntry) error {
	if len(failed) == 0 {
		return nil
	}
	return errors.New(aws.ToString(failed[0].Message))
}
