package settings

import (
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	mostLeased = 1_000_000
	leastRate  = 0.001
	mostRate   = 1e9
)

// PatchSubscription is PatchTopic for a subscription, given with its topic's full name.
func PatchSubscription(topic, name string, current *logv1.SubscriptionSettings, c *morrowv1.SubscriptionConfig, reset []string) (*logv1.SubscriptionSettings, error) {
	if c == nil {
		c = &morrowv1.SubscriptionConfig{}
	}
	s := proto.CloneOf(current)
	var p patch
	p.reset(s, DefaultSubscription(topic, name), c, reset)
	p.push(s, c.Push)
	if c.Type != nil {
		// The two enums number their values alike.
		s.Type = logv1.SubscriptionType(*c.Type)
		if _, known := logv1.SubscriptionType_name[int32(s.Type)]; !known || s.Type == 0 {
			p.refuse("type", "is %v, and must be SUBSCRIPTION_TYPE_ and one of SHARED, EXCLUSIVE, FAILOVER and KEY_SHARED", *c.Type)
		}
	}
	p.span("lease", &s.Lease, c.Lease, MinLease, MaxLease)
	p.countOrUnlimited("maxAttempts", &s.MaxAttempts, c.MaxAttempts, 1)
	p.ladder("retryDelays", &s.RetryDelays, c.RetryDelays)
	if c.DeadLetterTopic != nil {
		s.DeadLetterTopic = p.deadLetterTopic(topic, *c.DeadLetterTopic)
	}
	p.count("maxLeased", &s.MaxLeased, c.MaxLeased, 1, mostLeased)
	if c.MaxRate != nil {
		s.MaxRate = *c.MaxRate
		if inRange := s.MaxRate >= leastRate && s.MaxRate <= mostRate; !inRange {
			p.refuse("maxRate", "is %g, and must be from %g to %g; name it in reset to lift the limit", s.MaxRate, leastRate, mostRate)
		}
	}
	if c.Paused != nil {
		s.Paused = *c.Paused
	}
	return s, p.err
}

func (p *patch) deadLetterTopic(topic, given string) string {
	const field = "config.deadLetterTopic"
	full, err := names.Topic(given)
	if err != nil {
		p.fail(refusal.New(morrowv1.Reason_REASON_INVALID_NAME, field, "%s: %v", refusal.Quote(given), err))
	} else if full == topic {
		p.fail(refusal.New(morrowv1.Reason_REASON_INVALID_NAME, field, "%q is the topic itself, so dead letters would go round for ever", given))
	}
	return full
}

// SubscriptionConfig shows settings to a caller, with the maxAttempts that is in force. It has no secrets.
func SubscriptionConfig(s *logv1.SubscriptionSettings, maxAttempts int32) *morrowv1.SubscriptionConfig {
	c := &morrowv1.SubscriptionConfig{
		Type:            new(morrowv1.SubscriptionType(s.Type)),
		Lease:           Duration(s.Lease),
		MaxAttempts:     new(maxAttempts),
		RetryDelays:     durations(s.RetryDelays),
		DeadLetterTopic: new(s.DeadLetterTopic),
		MaxLeased:       new(s.MaxLeased),
		Paused:          new(s.Paused),
	}
	if s.MaxRate > 0 {
		c.MaxRate = new(s.MaxRate)
	}
	if push := s.Push; push != nil {
		c.Push = &morrowv1.PushConfig{Url: push.Url, Timeout: Duration(push.Timeout), MaxConcurrency: new(push.MaxConcurrency)}
	}
	return c
}
