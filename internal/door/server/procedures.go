package server

import (
	"net/http"
	"strings"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/door/server/codec"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// policy says who may make a call and what it counts against.
type policy struct {
	right right
	class class
	// passive calls are served by a standby and by a fenced cluster too.
	passive bool
}

// policies has a row for each call. A call without one is refused to everyone.
func policies() map[string]policy {
	produce, consume, read, admin := onTopic(auth.Produce), onTopic(auth.Consume), onTopic(auth.Read), onTopic(auth.Admin)
	return map[string]policy{
		rpc.QueueServiceScheduleProcedure:      {right: produce, class: scheduleClass},
		rpc.QueueServiceCancelProcedure:        {right: produce, class: settleClass},
		rpc.QueueServiceRescheduleProcedure:    {right: produce},
		rpc.QueueServicePollProcedure:          {right: consume, class: pollClass},
		rpc.QueueServiceAckProcedure:           {right: consume, class: settleClass},
		rpc.QueueServiceNackProcedure:          {right: consume, class: settleClass},
		rpc.QueueServiceExtendProcedure:        {right: consume, class: settleClass},
		rpc.QueueServicePeekProcedure:          {right: read, passive: true},
		rpc.QueueServiceGetProcedure:           {right: read, passive: true},
		rpc.QueueServiceContainsProcedure:      {right: anyOnTopic, passive: true},
		rpc.QueueServiceHistoryProcedure:       {right: read, passive: true},
		rpc.QueueServiceCancelByTagProcedure:   {right: produce},
		rpc.QueueServicePreviewRepeatProcedure: {right: anyToken, passive: true},

		rpc.AdminServiceGetTopicProcedure:           {right: anyOnTopic, passive: true},
		rpc.AdminServiceGetForecastProcedure:        {right: anyOnTopic, passive: true},
		rpc.AdminServiceListTopicsProcedure:         {right: anyToken, passive: true},
		rpc.AdminServiceListQuotasProcedure:         {right: anyToken, passive: true},
		rpc.AdminServicePutTopicProcedure:           {right: admin},
		rpc.AdminServiceDeleteTopicProcedure:        {right: admin},
		rpc.AdminServicePurgeTopicProcedure:         {right: admin},
		rpc.AdminServicePutSubscriptionProcedure:    {right: admin},
		rpc.AdminServiceDeleteSubscriptionProcedure: {right: admin},
		rpc.AdminServiceRedriveProcedure:            {right: admin},
		rpc.AdminServiceReplayProcedure:             {right: admin},
		rpc.AdminServicePutQuotaProcedure:           {right: adminAboveScope},
		rpc.AdminServiceGetClusterProcedure:         {right: onCluster(auth.Monitor), passive: true},
		rpc.AdminServiceMoveBucketProcedure:         {right: clusterAdmin},
		rpc.AdminServiceDrainNodeProcedure:          {right: clusterAdmin},
		rpc.AdminServiceRemoveNodeProcedure:         {right: clusterAdmin},
		rpc.AdminServiceUpgradeFormatProcedure:      {right: clusterAdmin},
		rpc.AdminServiceSetGroupsProcedure:          {right: clusterAdmin},
		rpc.AdminServicePromoteProcedure:            {right: clusterAdmin, passive: true},
		rpc.AdminServiceBackupProcedure:             {right: onCluster(auth.Backup), passive: true},
	}
}

// right refuses a request that a grant does not cover.
type right func(auth.Grant, proto.Message) error

func onTopic(r auth.Right) right {
	return func(g auth.Grant, request proto.Message) error {
		if g.Allows(r, auth.Everything) {
			return nil
		}
		topic, err := topicOf(request)
		if err != nil {
			return err
		}
		return g.Check(r, topic)
	}
}

func anyOnTopic(g auth.Grant, request proto.Message) error {
	if g.Sees(auth.Everything) {
		return nil
	}
	topic, err := topicOf(request)
	if err == nil && !g.Sees(topic) {
		return refusal.New(morrowv1.Reason_REASON_PERMISSION_DENIED, "", "the token has no right on %s", refusal.Quote(topic))
	}
	return err
}

func topicOf(request proto.Message) (string, error) {
	given := request.(interface{ GetTopic() string }).GetTopic()
	topic, err := names.Topic(given)
	if err != nil {
		return "", refusal.New(morrowv1.Reason_REASON_INVALID_NAME, "topic", "%s: %v", refusal.Quote(given), err)
	}
	return topic, nil
}

// topicOrNone is for a request that may be about no topic, or name a bad one.
func topicOrNone(request proto.Message) (topic string) {
	if about, ok := request.(interface{ GetTopic() string }); ok {
		topic, _ = names.Topic(about.GetTopic()) // the handler refuses a bad one
	}
	return topic
}

// adminAboveScope keeps a scope's own admin from lifting its quota.
func adminAboveScope(g auth.Grant, request proto.Message) error {
	if tenant, _, isNamespace := strings.Cut(request.(*morrowv1.PutQuotaRequest).GetScope(), "/"); isNamespace {
		return g.Check(auth.Admin, tenant)
	}
	return g.Check(auth.Admin, auth.Everything)
}

func onCluster(r auth.Right) right {
	return func(g auth.Grant, _ proto.Message) error { return g.Check(r, auth.Everything) }
}

var clusterAdmin = onCluster(auth.Admin)

// anyToken is for what its handler filters by the grant.
func anyToken(auth.Grant, proto.Message) error { return nil }

func noOne(auth.Grant, proto.Message) error {
	return refusal.New(morrowv1.Reason_REASON_PERMISSION_DENIED, "", "no right allows this call")
}

// procedure is one call of the API.
type procedure struct {
	policy
	name    callName
	streams bool
	input   protoreflect.MessageType
	binary  codec.Decoder
	handler http.Handler
	direct  direct // nil for most
}

func services() []protoreflect.ServiceDescriptor {
	return []protoreflect.ServiceDescriptor{
		morrowv1.File_morrow_v1_queue_proto.Services().ByName("QueueService"),
		morrowv1.File_morrow_v1_admin_proto.Services().ByName("AdminService"),
	}
}

func (s *Server) newProcedures() map[string]*procedure {
	options := connect.WithHandlerOptions(codec.Responses(), connect.WithInterceptors(interceptor{}))
	queuePath, queue := rpc.NewQueueServiceHandler(s.Service, options)
	adminPath, admin := rpc.NewAdminServiceHandler(s.Service, options)
	handlers := map[string]http.Handler{queuePath: queue, adminPath: admin}

	procedures, table, directs := map[string]*procedure{}, policies(), directCalls(s.Service)
	for _, service := range services() {
		prefix := "/" + string(service.FullName()) + "/"
		for i := range service.Methods().Len() {
			method := service.Methods().Get(i)
			path := prefix + string(method.Name())
			p := &procedure{policy: table[path], streams: method.IsStreamingServer(), binary: codec.Binary(method.Input()), handler: handlers[prefix]}
			p.input, _ = protoregistry.GlobalTypes.FindMessageByName(method.Input().FullName()) // it is generated with the service
			p.name = callName{"api", string(service.FullName()), string(method.Name())}
			if p.direct = directs[path]; p.right == nil {
				p.right = noOne
			}
			procedures[path] = p
		}
	}
	return procedures
}
