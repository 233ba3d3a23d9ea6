package objectstore

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"sync/atomic"
	"time"

	awshttp "github.com/aws/aws-sdk-go-v2/aws/transport/http"
	"github.com/aws/smithy-go"
	"gocloud.dev/gcerrors"
)

// defaultPatience is how long the store may make no progress.
const defaultPatience = 15 * time.Second

var errStalled = errors.New("it has stopped answering")

// Op is a kind of request.
type Op int

// The kinds.
const (
	OpGet Op = iota
	OpPut
	OpHead
	OpList
	OpDelete
	ops
)

func (op Op) String() string { return [ops]string{"get", "put", "head", "list", "delete"}[op] }

// Count is what a process has asked of the store. An upload in parts counts once, and so does a request that the SDK repeats.
type Count struct {
	Op                      Op
	Requests, Failed, Bytes int64
}

type counters struct{ requests, failed, bytes atomic.Int64 }

// Counts has an entry for each Op.
func (s *Store) Counts() (counts []Count) {
	for op := range ops {
		c := &s.counts[op]
		counts = append(counts, Count{op, c.requests.Load(), c.failed.Load(), c.bytes.Load()})
	}
	return counts
}

// request is a call to the store. Its context ends when its timer fires.
type request struct {
	ctx, caller context.Context
	cancel      context.CancelCauseFunc
	timer       *time.Timer
	patience    time.Duration
	op          Op
	key         string
	counters    *counters
}

func (s *Store) begin(ctx context.Context, op Op, key string, patience time.Duration) *request {
	r := &request{caller: ctx, patience: patience, op: op, key: key, counters: &s.counts[op]}
	r.ctx, r.cancel = context.WithCancelCause(ctx)
	r.timer = time.AfterFunc(patience, func() { r.cancel(errStalled) })
	r.counters.requests.Add(1)
	return r
}

func (r *request) progress(bytes int) {
	r.timer.Reset(r.patience)
	r.counters.bytes.Add(int64(bytes))
}

// end hides the cause's type, so that no caller takes a broken connection for the end of a file.
func (r *request) end(err error) error {
	r.timer.Stop()
	defer r.cancel(nil)
	api, _ := errors.AsType[smithy.APIError](err)
	switch {
	case err == nil:
		return nil
	case gcerrors.Code(err) == gcerrors.NotFound && r.op != OpPut && r.op != OpList && (api == nil || api.ErrorCode() != "NoSuchBucket"):
		return fmt.Errorf("%w: %s", ErrNotFound, r.key)
	case errors.Is(context.Cause(r.ctx), errStalled):
		err = errStalled
	}
	if !errors.Is(r.caller.Err(), context.Canceled) {
		r.counters.failed.Add(1)
	}
	return fmt.Errorf("%w: %s %s: %s", ErrUnavailable, r.op, r.key, err.Error())
}

func pastTheEnd(err error) bool {
	response, ok := errors.AsType[*awshttp.ResponseError](err)
	return ok && response.HTTPStatusCode() == http.StatusRequestedRangeNotSatisfiable
}
