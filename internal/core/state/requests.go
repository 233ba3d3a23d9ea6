package state

import (
	"bufio"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// requestMemory holds the answers to recent request ids: a requestQueue at format 1, and requestLogs after it.
type requestMemory interface {
	// recall returns the answer that a request has had, if any, or the refusal that it gets. t is nil if the topic is missing.
	recall(topic string, t *Topic, r *logv1.Request) (*logv1.Answer, error)
	remember(t *Topic, r *logv1.Request, now Instant, answer *logv1.Answer)
	has(t *Topic, id string) bool
	// trim comes before each entry's commands.
	trim(now int64, limits *logv1.Limits)
	dropTopic(t *Topic)
	// window is for metrics, and is not replicated.
	window() int64
	// images returns what follows the topics in a snapshot, and fills in the head's part. Later entries change neither.
	images(head *logv1.StateImage) []marshaler
	restore(head *logv1.StateImage, in *bufio.Reader) error
}

type marshaler interface{ MarshalVT() ([]byte, error) }

// RequestWindow is how long request ids are really remembered on the topic that keeps
// them least long, in milliseconds. It is 0 before the first entry.
func (s *State) RequestWindow() int64 { return s.requests.window() }

// Remembers reports whether a command with this request id would be a repeat.
func (s *State) Remembers(t *Topic, id string) bool { return s.requests.has(t, id) }

func (s *State) restoreRequests(head *logv1.StateImage, in *bufio.Reader) error {
	if s.format >= format.V2 {
		s.requests = newRequestLogs()
	}
	return s.requests.restore(head, in)
}

// applyOnce gives a repeated request id its first answer. Refusals are not
// remembered: they changed nothing, so a repeat may try again.
func (s *State) applyOnce(c *logv1.Command) Result {
	if c.Request == nil {
		return s.applyToTopic(c, nil)
	}
	sofar, err := s.requests.recall(c.Topic, s.topics[c.Topic], c.Request)
	if err != nil {
		return Result{Err: err}
	}
	if sofar != nil && !sofar.Unfinished {
		return Result{Answer: sofar, Repeat: true}
	}
	result := s.applyToTopic(c, sofar)
	if result.Err == nil && result.Answer != nil {
		s.requests.remember(s.topics[c.Topic], c.Request, s.now, result.Answer)
	}
	return result
}

func reused(r *logv1.Request) error {
	return refusal.New(morrowv1.Reason_REASON_REQUEST_ID_REUSED, "requestId",
		"%s was used for a request with other content", refusal.Quote(r.Id))
}
