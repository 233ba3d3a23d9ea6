// Package sqs tests the SQS door with AWS's own clients.
package sqs

import (
	"context"
	"crypto/sha256"
	"encoding/json"
	"errors"
	"fmt"
	"os"
	"reflect"
	"testing"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/service/sqs"
	"github.com/aws/aws-sdk-go-v2/service/sqs/types"
	"github.com/aws/smithy-go"

	"github.com/morrow/morrow/client/morrowtest"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

func TestMain(m *testing.M) {
	_, err := testcluster.Build() // here, so that no test's patience is spent on the compiler
	if err = errors.Join(err, os.Setenv("AWS_EC2_METADATA_DISABLED", "true")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	m.Run()
}

func credentialsOf(token string) aws.Credentials {
	return aws.Credentials{AccessKeyID: fmt.Sprintf("%.10x", sha256.Sum256([]byte(token))), SecretAccessKey: token}
}

func signedBy(c aws.Credentials) func(*sqs.Options) {
	return func(o *sqs.Options) {
		o.Credentials = aws.CredentialsProviderFunc(func(context.Context) (aws.Credentials, error) { return c, nil })
	}
}

// queue makes calls about one queue through the SDK, which repeats none. Inputs are written as the members of a JSON object.
type queue struct {
	*testing.T
	*sqs.Client
	url  string
	node *morrowtest.Server
}

func connect(t *testing.T, endpoint string, options ...func(*sqs.Options)) *queue {
	base := sqs.Options{BaseEndpoint: &endpoint, Region: "eu-west-1", Retryer: aws.NopRetryer{}}
	signedBy(credentialsOf("any"))(&base)
	return &queue{T: t, Client: sqs.New(base, options...)}
}

// newQueue makes a queue on a node of its own, whose clock the test can move.
func newQueue(t *testing.T, name, attributes string) *queue {
	t.Parallel()
	node := morrowtest.New(t)
	q := connect(t, "http://"+node.Address)
	q.node = node
	return q.create(name, attributes)
}

func (q *queue) create(name, attributes string) *queue {
	q.Helper()
	return q.at(*do(q, q.CreateQueue, `"QueueName":%q,"Attributes":{%s}`, name, attributes).QueueUrl)
}

func (q *queue) at(url string) *queue {
	other := *q
	other.url = url
	return &other
}

type action[In, Out any] func(context.Context, *In, ...func(*sqs.Options)) (*Out, error)

func try[In, Out any](q *queue, call action[In, Out], members string, args ...any) (*Out, error) {
	input := new(In)
	for _, object := range []string{fmt.Sprintf(`{"QueueUrl":%q}`, q.url), fmt.Sprintf("{"+members+"}", args...)} {
		if err := json.Unmarshal([]byte(object), input); err != nil {
			panic(err)
		}
	}
	ctx, cancel := context.WithTimeout(q.Context(), testcluster.Patience)
	defer cancel()
	return call(ctx, input)
}

func do[In, Out any](q *queue, call action[In, Out], members string, args ...any) *Out {
	q.Helper()
	output, err := try(q, call, members, args...)
	q.check(err)
	return output
}

// refused expects an error with a code, as programs see it, and returns its message.
func refused[In, Out any](q *queue, code string, call action[In, Out], members string, args ...any) string {
	q.Helper()
	_, err := try(q, call, members, args...)
	got, ok := errors.AsType[smithy.APIError](err)
	if !ok || got.ErrorCode() != code {
		q.Fatalf("%.200s: got %v, want %s", fmt.Sprintf(members, args...), err, code)
	}
	return got.ErrorMessage()
}

func (q *queue) check(err error) {
	q.Helper()
	if err != nil {
		q.Fatal(err)
	}
}

func same[T any](q *queue, what string, got, want T) {
	q.Helper()
	if !reflect.DeepEqual(got, want) {
		q.Fatalf("%s: got %v, want %v", what, got, want)
	}
}

func (q *queue) send(body, members string) *sqs.SendMessageOutput {
	q.Helper()
	if members != "" {
		members = "," + members
	}
	return do(q, q.SendMessage, `"MessageBody":%q%s`, body, members)
}

const everything = `"MaxNumberOfMessages":10,"MessageAttributeNames":["All"],"MessageSystemAttributeNames":["All"]`

// receive expects one short poll to give exactly these bodies.
func (q *queue) receive(bodies ...string) []types.Message {
	q.Helper()
	messages := do(q, q.ReceiveMessage, everything).Messages
	var got []string
	for _, m := range messages {
		got = append(got, *m.Body)
	}
	same(q, "received", got, bodies)
	return messages
}

func (q *queue) delete(messages ...types.Message) {
	q.Helper()
	for _, m := range messages {
		do(q, q.DeleteMessage, `"ReceiptHandle":%q`, *m.ReceiptHandle)
	}
}

func (q *queue) attributes() map[string]string {
	q.Helper()
	return do(q, q.GetQueueAttributes, `"AttributeNames":["All"]`).Attributes
}

// counts gives how many messages are visible, in flight and delayed.
func (q *queue) counts() string {
	q.Helper()
	const count = "ApproximateNumberOfMessages"
	a := q.attributes()
	return a[count] + " " + a[count+"NotVisible"] + " " + a[count+"Delayed"]
}

// eventuallyCounts is for what the node does by itself.
func (q *queue) eventuallyCounts(want string) {
	q.Helper()
	ctx, cancel := context.WithTimeout(q.Context(), testcluster.Patience)
	defer cancel()
	q.check(testcluster.Until(ctx, func(context.Context) error {
		if got := q.counts(); got != want {
			return fmt.Errorf("the counts are %s, not %s", got, want)
		}
		return nil
	}))
}

// failures gives the code of each entry that failed.
func failures(entries []types.BatchResultErrorEntry) map[string]string {
	codes := map[string]string{}
	for _, entry := range entries {
		codes[*entry.Id] = *entry.Code
	}
	return codes
}
