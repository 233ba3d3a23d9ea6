// Package sqs answers Amazon SQS's JSON protocol with Morrow's calls. A queue is a topic and its
// default subscription. What SQS has besides is kept in the topic's labels and the messages'
// properties, under names that begin with "sqs:". docs/sqs.md is the contract.
package sqs

import (
	"context"
	"crypto/rand"
	"encoding/json"
	"net/http"
	"strings"
	"time"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/refusal"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const (
	targetHeader = "X-Amz-Target"
	targetPrefix = "AmazonSQS."
	contentType  = "application/x-amz-json-1.0"
	// ownPrefix begins the labels and properties that are the door's. No message attribute can have it.
	ownPrefix = "sqs:"
)

// Port is all that one request can reach of Morrow. Its errors are those of the API.
type Port interface {
	// Admit returns the request's body, which then counts as that of a call to the procedure.
	Admit(procedure string) ([]byte, error)
	// Call makes a call as the holder of a token would make it over the network.
	Call(ctx context.Context, token, procedure string, request, response Message) error
}

// Message is a request or a response of the API.
type Message interface {
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// Door is safe for concurrent use.
type Door struct {
	tokens *auth.Tokens
	now    func() time.Time
	labels labelCache
}

// New takes the node's clock. With no tokens, it checks no signature.
func New(tokens *auth.Tokens, now func() time.Time) *Door { return &Door{tokens: tokens, now: now} }

// Takes reports whether a request is in AWS's JSON protocol. Its path does not matter.
func Takes(r *http.Request) bool { return len(r.Header[targetHeader]) > 0 }

// ActionOf names the action of a request that Takes. It is "(other)" for any that is not served.
func ActionOf(r *http.Request) string {
	if name, ours := strings.CutPrefix(r.Header.Get(targetHeader), targetPrefix); ours && actions[name].run != nil {
		return name
	}
	return "(other)"
}

// exchange is one request under way.
type exchange struct {
	*Door
	ctx    context.Context
	port   Port
	http   *http.Request
	action string
	token  string
}

// action is one of SQS's calls.
type action struct {
	countsAs string // a procedure
	run      func(x *exchange, body []byte) (result any, err error)
}

func served[Request, Result any](countsAs string, run func(*exchange, *Request) (Result, error)) action {
	return action{countsAs, func(x *exchange, body []byte) (any, error) {
		var request Request
		if err := x.decode(body, &request); err != nil {
			return nil, err
		}
		return run(x, &request)
	}}
}

var actions = map[string]action{
	"SendMessage":                  served(rpc.QueueServiceScheduleProcedure, (*exchange).sendMessage),
	"SendMessageBatch":             served(rpc.QueueServiceScheduleProcedure, (*exchange).sendMessageBatch),
	"ReceiveMessage":               served(rpc.QueueServicePollProcedure, (*exchange).receiveMessage),
	"DeleteMessage":                served(rpc.QueueServiceAckProcedure, (*exchange).deleteMessage),
	"DeleteMessageBatch":           served(rpc.QueueServiceAckProcedure, (*exchange).deleteMessageBatch),
	"ChangeMessageVisibility":      served(rpc.QueueServiceExtendProcedure, (*exchange).changeMessageVisibility),
	"ChangeMessageVisibilityBatch": served(rpc.QueueServiceExtendProcedure, (*exchange).changeMessageVisibilityBatch),

	"CreateQueue":                served(rpc.AdminServicePutTopicProcedure, (*exchange).createQueue),
	"DeleteQueue":                served(rpc.AdminServiceDeleteTopicProcedure, (*exchange).deleteQueue),
	"PurgeQueue":                 served(rpc.AdminServicePurgeTopicProcedure, (*exchange).purgeQueue),
	"GetQueueUrl":                served(rpc.AdminServiceGetTopicProcedure, (*exchange).getQueueURL),
	"ListQueues":                 served(rpc.AdminServiceListTopicsProcedure, (*exchange).listQueues),
	"ListDeadLetterSourceQueues": served(rpc.AdminServiceListTopicsProcedure, (*exchange).listDeadLetterSourceQueues),
	"GetQueueAttributes":         served(rpc.AdminServiceGetTopicProcedure, (*exchange).getQueueAttributes),
	"SetQueueAttributes":         served(rpc.AdminServicePutTopicProcedure, (*exchange).setQueueAttributes),
	"ListQueueTags":              served(rpc.AdminServiceGetTopicProcedure, (*exchange).listQueueTags),
	"TagQueue":                   served(rpc.AdminServicePutTopicProcedure, (*exchange).tagQueue),
	"UntagQueue":                 served(rpc.AdminServicePutTopicProcedure, (*exchange).untagQueue),
}

func notServed(target, name string) error {
	switch name {
	case "AddPermission", "RemovePermission":
		return unsupportedOperation.with("%s is not served by Morrow: rights come from the node's --auth-file", name)
	case "StartMessageMoveTask", "ListMessageMoveTasks", "CancelMessageMoveTask":
		return unsupportedOperation.with("%s is not served by Morrow: `morrow redrive QUEUE` moves a queue's dead letters back", name)
	default:
		return invalidAction.with("%s is not served by Morrow, and is no action of SQS that it knows", refusal.Quote(target))
	}
}

// Serve answers a request that Takes. It returns the name of the error that it gave, if any.
func (d *Door) Serve(w http.ResponseWriter, r *http.Request, port Port) (errorName string) {
	result, err := (&exchange{Door: d, ctx: r.Context(), port: port, http: r}).run()
	if err != nil {
		return Refuse(w, err)
	}
	respond(w, http.StatusOK, result)
	return ""
}

func (x *exchange) run() (result any, err error) {
	target := x.http.Header.Get(targetHeader)
	name, ours := strings.CutPrefix(target, targetPrefix)
	action, known := actions[name]
	if x.action = name; !ours || !known {
		return nil, notServed(target, name)
	}
	if err := checkForm(x.http); err != nil {
		return nil, err
	}
	// A request with no known key is refused before it can take any room.
	var claim *signature
	if x.tokens != nil {
		if claim, err = parseSignature(x.http, x.tokens); err != nil {
			return nil, err
		}
	}
	body, err := x.port.Admit(action.countsAs)
	if err == nil && claim != nil {
		x.token, err = claim.verify(x.http, body)
	}
	if err != nil {
		return nil, err
	}
	return action.run(x, body)
}

func call[Response any, M interface {
	*Response
	Message
}](x *exchange, procedure string, request Message) (*Response, error) {
	response := new(Response)
	return response, x.port.Call(x.ctx, x.token, procedure, request, M(response))
}

// nothing is the result of an action that has none.
type nothing struct{}

func respond(w http.ResponseWriter, status int, result any) {
	w.Header().Set("Content-Type", contentType)
	w.Header().Set("X-Amzn-Requestid", rand.Text()) // programs expect to find one
	if status != http.StatusOK {
		w.WriteHeader(status)
	}
	encoder := json.NewEncoder(w)
	encoder.SetEscapeHTML(false) // or a body could grow sixfold
	_ = encoder.Encode(result)   // fails only if the caller is gone
}
