package client

import (
	"context"
	"crypto/rand"
	"fmt"
	"time"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// repeatLimit is how long a repeat may take at first.
	repeatLimit = 10 * time.Second
	// trustedWindow is how long a cluster at format 1, which cannot say what it has forgotten,
	// is taken to remember a request id. Its budget lasts that long at 13,000 calls a second.
	trustedWindow = 10 * time.Second

	ageField protoreflect.Name = "first_try_age"
)

// repeatable is a request that takes a request id.
type repeatable interface {
	proto.Message
	GetRequestId() string
	GetFirstTryAge() *durationpb.Duration
}

// withRequestID gives an id to a request that takes one and has none.
func withRequestID(request proto.Message) proto.Message {
	// A request with an age is the caller's own repeat, which a new id would make a first try.
	if r, ok := request.(repeatable); !ok || r.GetRequestId() != "" || r.GetFirstTryAge() != nil {
		return request
	}
	return with(request, "request_id", protoreflect.ValueOfString(rand.Text()))
}

// with returns a shallow copy in which one field has another value, or none.
func with(request proto.Message, name protoreflect.Name, value protoreflect.Value) proto.Message {
	original := request.ProtoReflect()
	changed := original.New()
	original.Range(func(field protoreflect.FieldDescriptor, value protoreflect.Value) bool {
		changed.Set(field, value)
		return true
	})
	changed.SetUnknown(original.GetUnknown())
	if field := changed.Descriptor().Fields().ByName(name); value.IsValid() {
		changed.Set(field, value)
	} else {
		changed.Clear(field)
	}
	return changed.Interface()
}

// repeater sends a call again after an attempt that may have run, so that it cannot run twice unnoticed.
type repeater struct {
	send           func(context.Context, proto.Message) error
	limit, trusted time.Duration
}

func (r *repeater) try(ctx context.Context, request repeatable, firstTry time.Time) error {
	// The age must hold whenever the request arrives, so it is that at the attempt's deadline.
	deadline := time.Now().Add(r.limit)
	age := durationpb.New(deadline.Sub(firstTry))
	err := r.sendBy(ctx, deadline, with(request, ageField, protoreflect.ValueOfMessage(age.ProtoReflect())))
	if err == nil {
		return nil
	}
	if time.Now().After(deadline) {
		r.limit *= 2
	}
	if reason := newError(err).Reason; reason != morrowv1.Reason_REASON_UNKNOWN_FIELD && reason != morrowv1.Reason_REASON_NEEDS_UPGRADE {
		return err
	}
	// The cluster cannot check an age.
	if deadline = firstTry.Add(r.trusted); time.Now().Before(deadline) {
		return r.sendBy(ctx, deadline, with(request, ageField, protoreflect.Value{}))
	}
	return refused(connect.CodeFailedPrecondition, morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN, "requestId", fmt.Sprintf(
		"requestId: the outcome of the first try is unknown, and a cluster at format 1 may forget its id after %v, so the call is not repeated", r.trusted))
}

func (r *repeater) sendBy(ctx context.Context, deadline time.Time, request proto.Message) error {
	ctx, cancel := context.WithDeadline(ctx, deadline)
	defer cancel()
	return r.send(ctx, request)
}
