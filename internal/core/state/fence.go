package state

import (
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// A batch without keys may go to any partition, so two tries of it could go to two. A
// try therefore fences the others first. A fence is remembered like a request id.

func fenceID(request string) string { return request + "\x00fence" }

// fence reports as Repeat that the request is here already.
func (s *State) fence(t *Topic, c *logv1.Fence) Result {
	if s.requests.has(t, c.RequestId) {
		return Result{Repeat: true}
	}
	r := &logv1.Request{Id: fenceID(c.RequestId), FirstTry: c.FirstTry}
	known, err := s.requests.recall(t.Name, t, r)
	if err == nil && known == nil {
		s.requests.remember(t, r, s.now, &logv1.Answer{})
	}
	return Result{Err: err}
}

// Fenced reports whether the topic will not take a request id.
func (s *State) Fenced(t *Topic, id string) bool { return s.requests.has(t, fenceID(id)) }

func (s *State) checkFence(t *Topic, r *logv1.Request) error {
	if t == nil || r == nil || t.Settings.Partitions <= 1 || !s.Fenced(t, r.Id) {
		return nil
	}
	return refusal.New(morrowv1.Reason_REASON_INCOMPLETE, "",
		"an earlier try of this request went to another partition, which has no leader now; repeat it with the same requestId")
}
