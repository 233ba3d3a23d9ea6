package sqs

import (
	"cmp"
	"net/http"
	"net/url"
	"strings"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
)

// account stands where SQS has the id of a queue's owner.
const account = "000000000000"

// queue is a topic's full name.
type queue string

func queueNamed(name string) (queue, error) {
	topic, err := names.Topic(name)
	return queue(topic), err
}

// name is the short one, if the topic has that.
func (q queue) name() string { return strings.TrimPrefix(string(q), names.DefaultNamespace+"/") }

func (q queue) fifo() bool { return strings.HasSuffix(string(q), ".fifo") }

// onQueue is the member that most requests have.
type onQueue struct {
	QueueURL string `json:"QueueUrl"`
}

// queue goes by the URL's path alone: ACCOUNT/NAME, with any account, or a topic's name.
func (r onQueue) queue() (queue, error) {
	if r.QueueURL == "" {
		return "", required("QueueUrl")
	}
	if address, err := url.Parse(r.QueueURL); err == nil {
		name := strings.Trim(address.Path, "/")
		if strings.Count(name, "/") == 1 {
			_, name, _ = strings.Cut(name, "/")
		}
		if q, err := queueNamed(name); err == nil {
			return q, nil
		}
	}
	return "", invalidAddress.with("%s is not the URL of a queue", refusal.Quote(r.QueueURL))
}

// urlOf is as the caller reached this node, so it works through a mapped port or a proxy.
func (x *exchange) urlOf(q queue) string {
	address := url.URL{Scheme: "http", Host: hostOf(x.http), Path: "/" + q.name()}
	if scheme := forwarded(x.http, "X-Forwarded-Proto"); scheme == "https" || scheme == "" && x.http.TLS != nil {
		address.Scheme = "https"
	}
	if !strings.Contains(q.name(), "/") {
		address.Path = "/" + account + address.Path
	}
	return address.String()
}

// hostOf may believe the caller, since it decides only what that caller is told and must have signed.
func hostOf(r *http.Request) string {
	const most = 260 // a DNS name and a port
	host := cmp.Or(forwarded(r, "X-Forwarded-Host"), r.Host)
	return host[:min(len(host), most)]
}

// forwarded gives what the proxy nearest to the caller saw.
func forwarded(r *http.Request, header string) string {
	first, _, _ := strings.Cut(r.Header.Get(header), ",")
	return strings.TrimSpace(first)
}

// arnOf is in the region that the caller signs for.
func (x *exchange) arnOf(q queue) string {
	_, region, _ := credentialOf(x.http.Header)
	if !isWord(region, 64, "-") {
		region = "us-east-1"
	}
	return "arn:aws:sqs:" + region + ":" + account + ":" + q.name()
}

// queueOfARN takes any partition, region and account.
func queueOfARN(arn string) (q queue, ok bool) {
	parts := strings.SplitN(arn, ":", 6)
	if len(parts) < 6 || parts[0] != "arn" || parts[2] != "sqs" {
		return "", false
	}
	q, err := queueNamed(parts[5])
	return q, err == nil
}
