package api

import (
	"cmp"
	"time"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// leaderSkew covers two leaders whose clocks are off the majority's in opposite ways.
const leaderSkew = 5 * time.Second

// repeatable is a request that takes a request id.
type repeatable interface {
	GetRequestId() string
	GetFirstTryAge() *durationpb.Duration
}

// request binds a request id to a call's content, which is its op before anything is looked up.
func (c call) request(req repeatable, content interface{ MarshalVT() ([]byte, error) }) (*logv1.Request, error) {
	id := req.GetRequestId()
	firstTry, err := c.firstTry(req)
	if err = cmp.Or((field{}).checkLength("requestId", id, maxLabelBytes), err); err != nil || id == "" {
		return nil, err
	}
	encoded, err := content.MarshalVT()
	return &logv1.Request{Id: id, Content: xxh3.Hash(encoded), FirstTry: firstTry}, err
}

// firstTry is the earliest time that any leader can have given an earlier try. It is 0 if the call states no age.
func (c call) firstTry(req repeatable) (millis int64, err error) {
	const name = "firstTryAge"
	age := req.GetFirstTryAge()
	switch {
	case age == nil:
		return 0, nil
	case req.GetRequestId() == "":
		return 0, refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "requestId", "is required with %s", name)
	case !age.IsValid() || age.AsDuration() < 0:
		return 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, name, "is %v, and must be a valid span of 0 or more", age.AsDuration())
	}
	c.config.Store.View(func(s *state.State) { err = s.Format().Require(format.V2, name) })
	return max(1, c.config.Now().Add(-age.AsDuration()).Add(-leaderSkew).UnixMilli()), c.confirm(err)
}
