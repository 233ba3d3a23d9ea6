package settings

import (
	"math"
	"time"

	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/names"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// PatchTopic returns new settings: the current ones, with the config's given
// fields changed and the reset ones back at their defaults.
func PatchTopic(current *logv1.TopicSettings, c *morrowv1.TopicConfig, reset []string) (*logv1.TopicSettings, error) {
	if c == nil {
		c = &morrowv1.TopicConfig{}
	}
	s := proto.CloneOf(current)
	var p patch
	p.reset(s, DefaultTopic(), c, reset)
	p.count("minIndexCountPerBucket", &s.MinIndexCountPerBucket, c.MinIndexCountPerBucket, 1, math.MaxInt32)
	p.count("maxEntriesPerLedger", &s.MaxEntriesPerLedger, c.MaxEntriesPerLedger, 1, math.MaxInt32)
	p.span("maxTimeStepPerSegment", &s.MaxTimeStepPerSegment, c.MaxTimeStepPerSegment, time.Millisecond, MaxAhead)
	p.countOrUnlimited("maxIndexesPerSegment", &s.MaxIndexesPerSegment, c.MaxIndexesPerSegment, 1)
	p.countOrUnlimited("maxNumBuckets", &s.MaxNumBuckets, c.MaxNumBuckets, 2)
	p.span("maxDelay", &s.MaxDelay, c.MaxDelay, time.Millisecond, MaxAhead)
	p.span("ttl", &s.Ttl, c.Ttl, time.Millisecond, MaxAhead)
	p.span("retention", &s.Retention, c.Retention, time.Millisecond, MaxAhead)
	p.span("offloadBeyond", &s.OffloadBeyond, c.OffloadBeyond, time.Second, MaxAhead)
	p.ladder("delayLevels", &s.DelayLevels, c.DelayLevels)
	p.count("maxPayloadBytes", &s.MaxPayloadBytes, c.MaxPayloadBytes, 1, MaxPayloadBytes)
	p.labels(&s.Labels, c.Labels)
	if c.MaxPending != nil {
		if s.MaxPending = *c.MaxPending; s.MaxPending < 1 {
			p.refuse("maxPending", "is %d, and must be at least 1; name it in reset to lift the limit", s.MaxPending)
		}
	}
	p.partitioning(s, c)
	if c.CallerIds != nil {
		s.CallerIds = *c.CallerIds
	}
	if s.MaxAttempts = maxAttempts; s.CallerIds {
		s.MaxAttempts = unlimited
	}
	return s, p.err
}

// partitioning stores the defaults as zeros, which format 1 can hold.
func (p *patch) partitioning(s *logv1.TopicSettings, c *morrowv1.TopicConfig) {
	if p.count("partitions", &s.Partitions, c.Partitions, 1, names.MaxGroups); s.Partitions == 1 {
		s.Partitions = 0
	}
	switch by := c.GetPartitionBy(); {
	case c.PartitionBy == nil:
	case by == morrowv1.PartitionBy_PARTITION_BY_KEY:
		s.PartitionBy = logv1.PartitionBy_PARTITION_BY_UNSPECIFIED
	case by == morrowv1.PartitionBy_PARTITION_BY_ORDERING_KEY:
		s.PartitionBy = logv1.PartitionBy_PARTITION_BY_ORDERING_KEY
	default:
		p.refuse("partitionBy", "is %d, and must be PARTITION_BY_KEY or PARTITION_BY_ORDERING_KEY", by)
	}
}

// TopicConfig shows settings to a caller.
func TopicConfig(s *logv1.TopicSettings) *morrowv1.TopicConfig {
	c := &morrowv1.TopicConfig{
		MinIndexCountPerBucket: new(s.MinIndexCountPerBucket),
		MaxEntriesPerLedger:    new(s.MaxEntriesPerLedger),
		MaxTimeStepPerSegment:  Duration(s.MaxTimeStepPerSegment),
		MaxIndexesPerSegment:   new(s.MaxIndexesPerSegment),
		MaxNumBuckets:          new(s.MaxNumBuckets),
		MaxDelay:               durationOrNone(s.MaxDelay),
		Ttl:                    durationOrNone(s.Ttl),
		Retention:              durationOrNone(s.Retention),
		OffloadBeyond:          durationOrNone(s.OffloadBeyond),
		DelayLevels:            durations(s.DelayLevels),
		MaxPayloadBytes:        new(s.MaxPayloadBytes),
		CallerIds:              new(s.CallerIds),
		Labels:                 labelMap(s.Labels),
		Partitions:             new(max(s.Partitions, 1)),
		PartitionBy:            morrowv1.PartitionBy_PARTITION_BY_KEY.Enum(),
	}
	if s.PartitionBy == logv1.PartitionBy_PARTITION_BY_ORDERING_KEY {
		c.PartitionBy = morrowv1.PartitionBy_PARTITION_BY_ORDERING_KEY.Enum()
	}
	if s.MaxPending > 0 {
		c.MaxPending = new(s.MaxPending)
	}
	return c
}
