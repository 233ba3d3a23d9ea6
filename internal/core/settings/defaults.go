// Package settings turns the API's topic and subscription configs into the
// settings that the log carries, and back. Defaults and limits live here and not
// in the state machine, so that replicas of different releases agree.
package settings

import (
	"time"

	"github.com/morrow/morrow/internal/core/names"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	// MinLease and MaxLease bound a lease's length.
	MinLease = 100 * time.Millisecond
	MaxLease = 12 * time.Hour
	// MaxAhead bounds every delay and due time.
	MaxAhead = 36525 * 24 * time.Hour
	// MaxPayloadBytes bounds a topic's maxPayloadBytes.
	MaxPayloadBytes = 5 << 20

	maxAttempts = 17
	unlimited   = -1
)

// delayLevels are RocketMQ's.
func delayLevels() []int64 {
	const s, m, h = 1000, 60_000, 3_600_000
	return []int64{1 * s, 5 * s, 10 * s, 30 * s, 1 * m, 2 * m, 3 * m, 4 * m, 5 * m, 6 * m, 7 * m, 8 * m, 9 * m, 10 * m, 20 * m, 30 * m, 1 * h, 2 * h}
}

// DefaultTopic is a topic that no one has configured.
func DefaultTopic() *logv1.TopicSettings {
	return &logv1.TopicSettings{
		MinIndexCountPerBucket: 50_000,
		MaxEntriesPerLedger:    50_000,
		MaxTimeStepPerSegment:  300_000,
		MaxIndexesPerSegment:   5000,
		MaxNumBuckets:          64,
		DelayLevels:            delayLevels(),
		MaxPayloadBytes:        1 << 20,
		MaxAttempts:            maxAttempts,
	}
}

// DefaultSubscription is a subscription that no one has configured.
func DefaultSubscription(topic, name string) *logv1.SubscriptionSettings {
	return &logv1.SubscriptionSettings{
		Type:            logv1.SubscriptionType_SUBSCRIPTION_TYPE_SHARED,
		Lease:           30_000,
		RetryDelays:     delayLevels()[2:],
		DeadLetterTopic: names.DeadLetterTopic(topic, name),
		MaxLeased:       100_000,
	}
}

// The limits on a message's tags.
const MaxTags, MaxTagBytes = 8, 256
