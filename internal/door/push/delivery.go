package push

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"strings"
	"time"

	"go.opentelemetry.io/otel/propagation"

	"github.com/morrow/morrow/internal/base/secret"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// minLease leaves time to renew a lease on a busy node, and for a deposed leader to cut off its requests.
	minLease = 3 * time.Second

	contentTypeProperty = "content-type"
	traceProperty       = "traceparent"
	maxContentTypeBytes = 256
	// deliveryBytes is about what a delivery takes beside its payload, its key and its own URL.
	deliveryBytes = 512
)

// settings is a subscription's config as a worker uses it. It is replaced, never changed.
type settings struct {
	config         *morrowv1.SubscriptionConfig
	target         target
	badTarget      error
	signers        []*signer
	timeout, lease time.Duration
	concurrency    int
	keyShared      bool
}

func newSettings(config *morrowv1.SubscriptionConfig) *settings {
	push := config.Push
	s := &settings{config: config, timeout: push.Timeout.AsDuration(), lease: max(config.Lease.AsDuration(), minLease), concurrency: int(push.GetMaxConcurrency())}
	s.target, s.badTarget = parseTarget(push.Url)
	for _, text := range push.Secrets {
		key, _ := secret.Key(text) // PutSubscription has checked it
		s.signers = append(s.signers, newSigner(key))
	}
	switch config.GetType() {
	case morrowv1.SubscriptionType_SUBSCRIPTION_TYPE_EXCLUSIVE, morrowv1.SubscriptionType_SUBSCRIPTION_TYPE_FAILOVER:
		s.concurrency = 1 // these types are chosen for their order
	case morrowv1.SubscriptionType_SUBSCRIPTION_TYPE_KEY_SHARED:
		s.keyShared = true
	}
	return s
}

func (s *settings) targetOf(m *morrowv1.Message) (target, error) {
	text, overridden := m.Properties[urlProperty]
	if !overridden {
		return s.target, s.badTarget
	}
	to, err := parseTarget(strings.Clone(text))
	if err != nil {
		err = fmt.Errorf("the property %s %w", urlProperty, err)
	}
	return to, err
}

// delivery is a leased message that has no verdict yet.
type delivery struct {
	id, receipt, key, contentType string
	traceparent                   string
	payload                       []byte
	attempt                       int32
	target
	unsendable error
	size       int

	leasedAt, leaseEnd time.Time
	// next has the same ordering key, and is sent only once this one has succeeded.
	next *delivery
}

// newDelivery copies what it keeps, since a poll's messages share memory, and one request may stay open for long.
func newDelivery(s *settings, m *morrowv1.Message, now time.Time) *delivery {
	d := &delivery{
		id: strings.Clone(m.Id), receipt: strings.Clone(m.Receipt), key: strings.Clone(m.Key), payload: bytes.Clone(m.Payload), attempt: m.Attempt,
		size: deliveryBytes + len(m.Payload) + len(m.Key) + len(m.Properties[urlProperty]), leasedAt: now,
		traceparent: traceparentOf(m),
	}
	if d.target, d.unsendable = s.targetOf(m); d.unsendable == nil {
		d.contentType, d.unsendable = contentTypeOf(m)
	}
	return d
}

func contentTypeOf(m *morrowv1.Message) (string, error) {
	given := cmp.Or(m.Properties[contentTypeProperty], m.Properties["Content-Type"])
	if len(given) > maxContentTypeBytes || strings.ContainsFunc(given, func(r rune) bool { return r < ' ' || r > '~' }) {
		return "", fmt.Errorf("the property %s must be printable ASCII of at most %d bytes", contentTypeProperty, maxContentTypeBytes)
	}
	return strings.Clone(given), nil
}

// traceparentOf is empty if the message has none that the W3C's rules take. No trace is worth a failed delivery.
func traceparentOf(m *morrowv1.Message) string {
	if m.Properties[traceProperty] == "" {
		return ""
	}
	w3c, sent := propagation.TraceContext{}, propagation.MapCarrier{}
	w3c.Inject(w3c.Extract(context.Background(), propagation.MapCarrier(m.Properties)), sent)
	return sent[traceProperty]
}
