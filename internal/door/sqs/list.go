package sqs

import (
	"cmp"
	"strings"

	"github.com/morrow/morrow/internal/core/names"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const maxResults = 1000

type listRequest struct {
	onQueue
	QueueNamePrefix, NextToken string
	MaxResults                 *int64
}

type queuesResult struct {
	URLs      []string `json:"QueueUrls,omitempty"`
	NextToken string   `json:",omitempty"`
}

type sourcesResult struct {
	URLs      []string `json:"queueUrls"`
	NextToken string   `json:",omitempty"`
}

// listQueues keeps to the default namespace, unless the prefix has a slash.
func (x *exchange) listQueues(r *listRequest) (queuesResult, error) {
	prefix := r.QueueNamePrefix
	if !strings.Contains(prefix, "/") {
		prefix = names.DefaultNamespace + "/" + prefix
	}
	return x.list(r, &morrowv1.ListTopicsRequest{Prefix: prefix})
}

func (x *exchange) listDeadLetterSourceQueues(r *listRequest) (sourcesResult, error) {
	topic, err := x.describe(r.onQueue)
	if err != nil {
		return sourcesResult{}, err
	}
	result, err := x.list(r, &morrowv1.ListTopicsRequest{DeadLetterTopic: topic.Topic})
	return sourcesResult(result), err
}

func (x *exchange) list(r *listRequest, request *morrowv1.ListTopicsRequest) (result queuesResult, err error) {
	if err := checkRange("MaxResults", r.MaxResults, 1, maxResults); err != nil {
		return result, err
	}
	request.PageSize, request.PageToken = int32(*cmp.Or(r.MaxResults, new(int64(maxResults)))), r.NextToken
	page, err := call[morrowv1.ListTopicsResponse](x, rpc.AdminServiceListTopicsProcedure, request)
	result.URLs = make([]string, len(page.Topics))
	for i, topic := range page.Topics {
		result.URLs[i] = x.urlOf(queue(topic.Topic))
	}
	if r.MaxResults != nil {
		result.NextToken = page.NextPageToken
	}
	return result, err
}
