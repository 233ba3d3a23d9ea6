package main

import (
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type topicPutCommand struct {
	topicArg
	MaxDelay        *span      `placeholder:"SPAN" help:"Refuse a due time further ahead."`
	TTL             *span      `name:"ttl" placeholder:"SPAN" help:"Drop a message that still waits this long after its due time."`
	Retention       *span      `placeholder:"SPAN" help:"Keep what becomes of each message for this long, for history and replay. Resetting it removes the history."`
	OffloadBeyond   *span      `placeholder:"SPAN" help:"Move what is due further ahead, and older history, to the nodes' object store. Resetting it brings them back."`
	MaxPending      *int64     `placeholder:"N" help:"Refuse to hold more messages."`
	MaxPayloadBytes *byteCount `placeholder:"SIZE" help:"Refuse a larger payload: bytes, or a size such as 2MiB."`
	DelayLevels     []span     `placeholder:"SPAN" help:"The delays of levels 1 and up."`
	CallerIDs       *bool      `name:"caller-ids" negatable:"" help:"Make it a tracker topic, whose ids the caller gives."`

	Partitions  *int32  `group:"Only for a new topic" placeholder:"N" help:"Spread it over this many of the cluster's groups."`
	PartitionBy *string `group:"Only for a new topic" enum:"key,ordering-key" placeholder:"FIELD" help:"Which messages share a partition: one of ${enum}."`

	Labels       map[string]string `name:"label" mapsep:"none" placeholder:"NAME=VALUE" help:"Add a note of your own, or change it. Can be repeated."`
	RemoveLabels []string          `name:"remove-label" sep:"none" placeholder:"NAME" help:"Remove a label. Can be repeated."`
	resetFlag

	MinIndexCountPerBucket *int32 `group:"Buckets" placeholder:"N" help:"Seal the mutable bucket at this many messages."`
	MaxEntriesPerLedger    *int32 `group:"Buckets" placeholder:"N" help:"Start a new ledger after this many ids."`
	MaxTimeStepPerSegment  *span  `group:"Buckets" placeholder:"SPAN" help:"The time that a segment may span."`
	MaxIndexesPerSegment   *int32 `group:"Buckets" placeholder:"N" help:"The messages in a segment; -1 for no limit."`
	MaxNumBuckets          *int32 `group:"Buckets" placeholder:"N" help:"Merge buckets down to this many; -1 never to merge."`
}

func (*topicPutCommand) Help() string {
	return "Settings take effect at once.\n\n  morrow topic put orders --max-delay 30d --ttl 1d\n  morrow topic put orders --reset ttl"
}

func (c *topicPutCommand) Run(s *session) error {
	var by *morrowv1.PartitionBy
	if c.PartitionBy != nil {
		by = new(map[string]morrowv1.PartitionBy{
			"key": morrowv1.PartitionBy_PARTITION_BY_KEY, "ordering-key": morrowv1.PartitionBy_PARTITION_BY_ORDERING_KEY,
		}[*c.PartitionBy])
	}
	topic, err := call(s, s.admin.PutTopic, &morrowv1.PutTopicRequest{Topic: c.Topic, Reset_: c.fields(), RemoveLabels: c.RemoveLabels, Config: &morrowv1.TopicConfig{
		MaxDelay:               c.MaxDelay.proto(),
		Ttl:                    c.TTL.proto(),
		Retention:              c.Retention.proto(),
		OffloadBeyond:          c.OffloadBeyond.proto(),
		MaxPending:             c.MaxPending,
		MaxPayloadBytes:        (*int32)(c.MaxPayloadBytes),
		DelayLevels:            protoSpans(c.DelayLevels),
		CallerIds:              c.CallerIDs,
		Partitions:             c.Partitions,
		PartitionBy:            by,
		Labels:                 c.Labels,
		MinIndexCountPerBucket: c.MinIndexCountPerBucket,
		MaxEntriesPerLedger:    c.MaxEntriesPerLedger,
		MaxTimeStepPerSegment:  c.MaxTimeStepPerSegment.proto(),
		MaxIndexesPerSegment:   c.MaxIndexesPerSegment,
		MaxNumBuckets:          c.MaxNumBuckets,
	}})
	if err != nil {
		return err
	}
	return s.show(topic, func(p page) { p.topic(topic) })
}
