package sqs

import (
	"maps"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// A queue's tags are its topic's labels, but for the door's own.

type tagRequest struct {
	onQueue
	Tags    map[string]string
	TagKeys []string
}

type tagsResult struct {
	Tags map[string]string `json:",omitempty"`
}

func checkTags(keys []string) error {
	for _, key := range keys {
		if strings.HasPrefix(key, ownPrefix) {
			return invalidParameter.with("the tag %s has the prefix %s, which is reserved for the queue's attributes", refusal.Quote(key), ownPrefix)
		}
	}
	return nil
}

func (x *exchange) listQueueTags(r *onQueue) (tagsResult, error) {
	topic, err := x.describe(*r)
	tags := topic.GetConfig().GetLabels()
	maps.DeleteFunc(tags, func(key, _ string) bool { return strings.HasPrefix(key, ownPrefix) })
	return tagsResult{tags}, err
}

func (x *exchange) tagQueue(r *tagRequest) (nothing, error) {
	if len(r.Tags) == 0 {
		return nothing{}, required("Tags")
	}
	return nothing{}, x.putTags(r.onQueue, slices.Collect(maps.Keys(r.Tags)), &morrowv1.PutTopicRequest{Config: &morrowv1.TopicConfig{Labels: r.Tags}})
}

func (x *exchange) untagQueue(r *tagRequest) (nothing, error) {
	if len(r.TagKeys) == 0 {
		return nothing{}, required("TagKeys")
	}
	return nothing{}, x.putTags(r.onQueue, r.TagKeys, &morrowv1.PutTopicRequest{RemoveLabels: r.TagKeys})
}

// putTags looks for the topic first, since PutTopic would create it.
func (x *exchange) putTags(on onQueue, keys []string, request *morrowv1.PutTopicRequest) error {
	if err := checkTags(keys); err != nil {
		return err
	}
	topic, err := x.describe(on)
	if err == nil {
		request.Topic = topic.Topic
		_, err = call[morrowv1.GetTopicResponse](x, rpc.AdminServicePutTopicProcedure, request)
	}
	return err
}
