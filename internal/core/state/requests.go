package state

import (
	"strings"

	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// requestOverhead stands for a remembered request's structs and map entry. It
// decides when requests are forgotten, so it is part of the format.
const requestOverhead = 200

type requestKey struct {
	topic uint64
	id    string
}

// remembered replaces its image and never changes it, since snapshots share it.
type remembered struct{ image *logv1.RequestImage }

// requestMemory holds the answers to recent request ids, for all topics.
type requestMemory struct {
	byKey map[requestKey]*remembered
	queue []*remembered // oldest first
	bytes int64

	window int64 // for metrics: how long the last one to be forgotten was kept; not replicated
}

// RequestWindow is how long request ids are really remembered, in milliseconds.
// It is 0 before the first entry.
func (s *State) RequestWindow() int64 { return s.requests.window }

// Remembers reports whether a command with this request id would be a repeat.
func (s *State) Remembers(t *Topic, id string) bool {
	return s.requests.byKey[requestKey{t.Incarnation, id}] != nil
}

func requestSize(image *logv1.RequestImage) int64 {
	return int64(len(image.Id)+len(image.Answer)) + requestOverhead
}

func (m *requestMemory) put(image *logv1.RequestImage) {
	m.bytes += requestSize(image)
	key := requestKey{image.Topic, image.Id}
	if r := m.byKey[key]; r != nil {
		m.bytes -= requestSize(r.image)
		r.image = image
		return
	}
	if m.byKey == nil {
		m.byKey = map[requestKey]*remembered{}
	}
	r := &remembered{image}
	m.byKey[key], m.queue = r, append(m.queue, r)
}

func (m *requestMemory) trim(now int64, limits *logv1.Limits) {
	for len(m.queue) > 0 {
		oldest := m.queue[0].image
		if now-oldest.At <= limits.GetMemory() && m.bytes <= limits.GetRequestBytes() {
			break
		}
		m.window = max(1, min(now-oldest.At, limits.GetMemory()))
		m.bytes -= requestSize(oldest)
		delete(m.byKey, requestKey{oldest.Topic, oldest.Id})
		m.queue[0], m.queue = nil, m.queue[1:]
	}
	if len(m.queue) == 0 {
		*m = requestMemory{window: limits.GetMemory()}
	} else if m.window == 0 {
		m.window = limits.GetMemory()
	}
}

// applyOnce gives a repeated request id its first answer. Refusals are not
// remembered: they changed nothing, so a repeat may try again.
func (s *State) applyOnce(c *logv1.Command) Result {
	if c.Request == nil {
		return s.applyToTopic(c, nil)
	}
	var sofar *logv1.Answer
	if t := s.topics[c.Topic]; t != nil {
		if r := s.requests.byKey[requestKey{t.Incarnation, c.Request.Id}]; r != nil {
			if r.image.Content != c.Request.Content {
				return Result{Err: refusal.New(morrowv1.Reason_REASON_REQUEST_ID_REUSED, "requestId",
					"%s was used for a request with other content", refusal.Quote(c.Request.Id))}
			}
			sofar = &logv1.Answer{}
			if err := sofar.UnmarshalVT(r.image.Answer); err != nil || !sofar.Unfinished {
				return Result{Answer: sofar, Repeat: true, Err: err}
			}
		}
	}
	result := s.applyToTopic(c, sofar)
	if result.Err == nil && result.Answer != nil {
		answer, _ := result.Answer.MarshalVT() // generated code for plain fields cannot fail
		s.requests.put(&logv1.RequestImage{
			Topic: s.topics[c.Topic].Incarnation, Id: strings.Clone(c.Request.Id),
			Content: c.Request.Content, At: s.now.Floor(), Answer: answer,
		})
	}
	return result
}
