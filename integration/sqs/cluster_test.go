package sqs

import (
	"crypto/sha256"
	"fmt"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path/filepath"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/aws/aws-sdk-go-v2/aws"
	"github.com/aws/aws-sdk-go-v2/aws/retry"
	v4 "github.com/aws/aws-sdk-go-v2/aws/signer/v4"
	"github.com/aws/aws-sdk-go-v2/service/sqs"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

const adminToken, producerToken, consumerToken = "the-token-of-an-admin", "the-token-of-a-producer", "the-token-of-a-consumer"

func clusterWithTokens(t *testing.T) *testcluster.Test {
	tokens := filepath.Join(t.TempDir(), "tokens")
	lines := adminToken + " admin:*\n" + producerToken + " produce:public/default/rights\n" + consumerToken + " consume:public/default/rights\n"
	if err := os.WriteFile(tokens, []byte(lines), 0o600); err != nil {
		t.Fatal(err)
	}
	return testcluster.New(t, testcluster.Options{Nodes: 3, Flags: []string{"--auth-file", tokens}, Token: adminToken})
}

func holding(token string) func(*sqs.Options) { return signedBy(credentialsOf(token)) }

func patiently(o *sqs.Options) {
	o.Retryer = retry.NewStandard(func(o *retry.StandardOptions) { o.MaxAttempts, o.MaxBackoff = 50, 500*time.Millisecond })
}

func TestThroughAFollowerWithTokens(t *testing.T) {
	t.Parallel()
	c := clusterWithTokens(t)
	for _, each := range []struct {
		name string
		test func(*queue, *testcluster.Test)
	}{
		{"a token has its own rights and no more", tokensHaveTheirRights},
		{"a signature holds only for its request", signaturesAreChecked},
		{"the queue's URL works through a mapped port or a proxy", urlsWorkThroughProxies},
		{"a change through one node binds the next call through another", changesBindEveryNode},
		{"a FIFO queue loses, repeats and reorders nothing as the leader dies", fifoSurvivesTheLeader},
	} {
		t.Run(each.name, func(t *testing.T) { each.test(connect(t, c.Follower().URL(), holding(adminToken), patiently), c) })
	}
}

func tokensHaveTheirRights(q *queue, _ *testcluster.Test) {
	q.create("hidden", "")
	q = q.create("rights", `"MaximumMessageSize":"1024"`)
	as := func(c aws.Credentials) *queue {
		return connect(q.T, *q.Options().BaseEndpoint, signedBy(c), patiently).at(q.url)
	}
	producer, consumer := as(credentialsOf(producerToken)), as(credentialsOf(consumerToken))
	producer.send("x", "")
	refused(producer, "AccessDenied", producer.ReceiveMessage, "")
	refused(consumer, "AccessDenied", consumer.SendMessage, `"MessageBody":"x"`)
	refused(consumer, "AccessDenied", consumer.PurgeQueue, "")
	refused(consumer, "AccessDenied", consumer.GetQueueUrl, `"QueueName":"hidden"`)
	same(q, "listed", do(consumer, consumer.ListQueues, "").QueueUrls, []string{consumer.create("rights", "").url})
	consumer.delete(consumer.receive("x")...)

	stranger, guesser := as(credentialsOf("a-token-of-no-one")), as(aws.Credentials{AccessKeyID: credentialsOf(adminToken).AccessKeyID, SecretAccessKey: "guess"})
	refused(stranger, "InvalidClientTokenId", stranger.PurgeQueue, "")
	refused(guesser, "SignatureDoesNotMatch", guesser.PurgeQueue, "")
}

func signaturesAreChecked(q *queue, _ *testcluster.Test) {
	const body = `{"QueueNamePrefix":"none"}`
	sign := func(r *http.Request, service string, ago time.Duration) {
		q.check(v4.NewSigner().SignHTTP(q.Context(), credentialsOf(adminToken), r, fmt.Sprintf("%x", sha256.Sum256([]byte(body))), service, "any-1", time.Now().Add(-ago)))
	}
	const target, mismatch = "X-Amz-Target", "SignatureDoesNotMatch"
	for name, c := range map[string]struct {
		want, body string
		prepare    func(*http.Request)
	}{
		"as signed":       {"{}", body, func(r *http.Request) { sign(r, "sqs", time.Minute) }},
		"not signed":      {"InvalidSecurity", body, func(*http.Request) {}},
		"another body":    {mismatch, strings.ToUpper(body), func(r *http.Request) { sign(r, "sqs", 0) }},
		"another service": {mismatch, body, func(r *http.Request) { sign(r, "sns", 0) }},
		"long ago":        {"RequestExpired", body, func(r *http.Request) { sign(r, "sqs", 20*time.Minute) }},
		"another action":  {mismatch, body, func(r *http.Request) { sign(r, "sqs", 0); r.Header.Set(target, "AmazonSQS.PurgeQueue") }},
		"no action": {"IncompleteSignature", body, func(r *http.Request) {
			r.Header.Del(target)
			sign(r, "sqs", 0)
			r.Header.Set(target, "AmazonSQS.ListQueues")
		}},
		"with the user agent, a default port and a path": {"{}", body, func(r *http.Request) {
			r.Header["user-agent"], r.Host, r.URL.Scheme, r.URL.Path = []string{"another SDK"}, "localhost:80", "", "/0/a b"
			sign(r, "sqs", 0)
			r.Header["User-Agent"], r.URL.Scheme = r.Header["user-agent"], "http"
			delete(r.Header, "user-agent")
		}},
	} {
		r, err := http.NewRequestWithContext(q.Context(), http.MethodPost, *q.Options().BaseEndpoint, strings.NewReader(c.body))
		q.check(err)
		r.Header = http.Header{target: {"AmazonSQS.ListQueues"}, "Content-Type": {"application/x-amz-json-1.0"}}
		c.prepare(r)
		if _, got := q.exchange(r); !strings.HasPrefix(got, c.want) {
			q.Errorf("%s: got %s, want %s", name, got, c.want)
		}
	}
}

// proxyTo serves a node's API at another port. It keeps the header Host, as a mapped port does, or else reports it.
func proxyTo(t *testing.T, address string, keepHost bool) *httptest.Server {
	proxy := httptest.NewUnstartedServer(&httputil.ReverseProxy{Rewrite: func(r *httputil.ProxyRequest) {
		if r.SetURL(&url.URL{Scheme: "http", Host: address}); keepHost {
			r.Out.Host = r.In.Host
		} else {
			r.SetXForwarded()
		}
	}})
	if keepHost {
		proxy.Start()
	} else {
		proxy.StartTLS()
	}
	t.Cleanup(proxy.Close)
	return proxy
}

func urlsWorkThroughProxies(q *queue, c *testcluster.Test) {
	for _, keepHost := range []bool{true, false} {
		proxy := proxyTo(q.T, c.Follower().Address, keepHost)
		options := []func(*sqs.Options){holding(adminToken), patiently, func(o *sqs.Options) { o.HTTPClient = proxy.Client() }}
		url := connect(q.T, proxy.URL, options...).create("proxied", "").url
		same(q, "the URL", url, proxy.URL+"/000000000000/proxied")
		atURL := connect(q.T, url, options...).at(url) // as clients do that post to the queue's URL
		atURL.send("x", "")
		atURL.delete(atURL.receive("x")...)
	}
}

func changesBindEveryNode(q *queue, c *testcluster.Test) {
	q = q.create("changing", "")
	other := connect(q.T, c.Leader().URL(), holding(adminToken), patiently).at(q.url)
	for _, delay := range []string{"0", "3600", "0"} {
		do(other, other.SetQueueAttributes, `"Attributes":{"DelaySeconds":%q}`, delay)
		q.send(delay, "")
	}
	q.receive("0", "0")
}

func fifoSurvivesTheLeader(q *queue, c *testcluster.Test) {
	const total = 60
	q = q.create("orders.fifo", byContent+`,"VisibilityTimeout":"2"`)
	leader := c.Leader()
	var sending sync.WaitGroup
	defer sending.Wait()
	sending.Go(func() {
		for i := range total {
			if i == total/2 {
				sending.Go(leader.Kill)
			}
			// The second is what a producer sends that cannot tell whether the first arrived.
			for _, body := range []int{i, max(i-5, 0)} {
				if _, err := try(q, q.SendMessage, `"MessageBody":"%02d",%s`, body, in("a")); err != nil {
					q.Error(err)
				}
			}
		}
	})
	ids := map[string]string{}
	for deadline := time.Now().Add(testcluster.Patience); len(ids) < total && time.Now().Before(deadline); {
		for _, m := range do(q, q.ReceiveMessage, `"MaxNumberOfMessages":10,"WaitTimeSeconds":5`).Messages {
			if first, again := ids[*m.Body]; again {
				same(q, "the id of a message that comes again", *m.MessageId, first)
			} else {
				same(q, "the next message", *m.Body, fmt.Sprintf("%02d", len(ids)))
			}
			ids[*m.Body] = *m.MessageId
			q.delete(m)
		}
	}
	same(q, "received", len(ids), total)
}

func TestAtFormatOneTheDoorNamesTheUpgrade(t *testing.T) {
	t.Parallel()
	c := testcluster.New(t, testcluster.Options{Flags: []string{"--bootstrap-format", "1"}})
	q := connect(t, c.Leader().URL())
	if message := refused(q, "AWS.SimpleQueueService.UnsupportedOperation", q.CreateQueue, `"QueueName":"orders"`); !strings.Contains(message, "morrow cluster upgrade") {
		t.Error(message)
	}
	same(q, "the queues", len(do(q, q.ListQueues, "").QueueUrls), 0)
}
