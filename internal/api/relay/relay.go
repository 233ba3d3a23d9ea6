// Package relay carries a call from the node that routes it to a group's leader. It is
// the Connect protocol over connections of the Raft port, so only members can use it, and
// the caller's rights come along in place of its token.
package relay

import (
	"context"
	"io"
	"net/http"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/host/peer"
	"github.com/morrow/morrow/proto/morrow/peer/v1/peerv1connect"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const (
	routingHeader = "Morrow-Routing"
	// maxMessageBytes is the largest request, with room for what routing adds.
	maxMessageBytes = 17 << 20
)

// Group is the calls that a group's leader takes, on this node or on another.
type Group interface {
	morrowv1connect.QueueServiceHandler
	peerv1connect.GroupServiceHandler

	PutTopic(context.Context, *morrowv1.PutTopicRequest) (*morrowv1.GetTopicResponse, error)
	GetTopic(context.Context, *morrowv1.GetTopicRequest) (*morrowv1.GetTopicResponse, error)
	ListTopics(context.Context, *morrowv1.ListTopicsRequest) (*morrowv1.ListTopicsResponse, error)
	DeleteTopic(context.Context, *morrowv1.DeleteTopicRequest) (*morrowv1.DeleteTopicResponse, error)
	PurgeTopic(context.Context, *morrowv1.PurgeTopicRequest) (*morrowv1.PurgeTopicResponse, error)
	PutSubscription(context.Context, *morrowv1.PutSubscriptionRequest) (*morrowv1.Subscription, error)
	DeleteSubscription(context.Context, *morrowv1.DeleteSubscriptionRequest) (*morrowv1.DeleteSubscriptionResponse, error)
	Redrive(context.Context, *morrowv1.RedriveRequest) (*morrowv1.RedriveResponse, error)
	Replay(context.Context, *morrowv1.ReplayRequest) (*morrowv1.ReplayResponse, error)
	GetForecast(context.Context, *morrowv1.GetForecastRequest) (*morrowv1.GetForecastResponse, error)
	PutQuota(context.Context, *morrowv1.PutQuotaRequest) (*morrowv1.Quota, error)
	ListQuotas(context.Context, *morrowv1.ListQuotasRequest) (*morrowv1.ListQuotasResponse, error)
	GetCluster(context.Context, *morrowv1.GetClusterRequest) (*morrowv1.GetClusterResponse, error)
	MoveBucket(context.Context, *morrowv1.MoveBucketRequest) (*morrowv1.MoveBucketResponse, error)
	DrainNode(context.Context, *morrowv1.DrainNodeRequest) (*morrowv1.DrainNodeResponse, error)
	RemoveNode(context.Context, *morrowv1.RemoveNodeRequest) (*morrowv1.RemoveNodeResponse, error)
	SetGroups(context.Context, *morrowv1.SetGroupsRequest) (*morrowv1.SetGroupsResponse, error)
	UpgradeFormat(context.Context, *morrowv1.UpgradeFormatRequest) (*morrowv1.UpgradeFormatResponse, error)
	WriteBackup(context.Context, io.Writer) error
}

// codec is protobuf without reflection.
type codec struct{}

func (codec) Name() string { return "proto" }

func (codec) Marshal(message any) ([]byte, error) { return message.(peer.Message).MarshalVT() }

func (codec) Unmarshal(data []byte, message any) error {
	return message.(peer.Message).UnmarshalVT(data)
}

func unencrypted() *http.Protocols {
	var protocols http.Protocols
	protocols.SetUnencryptedHTTP2(true) // the port has done the TLS
	return &protocols
}

// NotLeading is the refusal of a node that was taken for a group's leader.
func NotLeading(group uint32) error {
	return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "this node does not lead %s; nothing was changed", names.Group(group))
}
