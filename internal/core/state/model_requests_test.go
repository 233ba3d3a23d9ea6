package state_test

import (
	"slices"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// modelRequests has no budget: requests_test.go covers eviction.
type modelRequests struct {
	list   []*modelRequest // oldest first
	cutoff int64
	// When the newest id that is gone was used: on any topic, and on those that were deleted.
	forgotten int64
	deleted   map[string]int64
}

type modelRequest struct {
	topic   *modelTopic
	request *logv1.Request // nil once a later step stands for it
	at      int64
	answer  *logv1.Answer
}

func (m *model) expireRequests() {
	q := &m.requests
	if m.format == format.V1 {
		for len(q.list) > 0 && m.now-q.list[0].at > m.memory {
			q.list = q.list[1:]
		}
		q.forgotten = m.now - m.memory
		return
	}
	if q.cutoff == 0 {
		q.forgotten = max(q.forgotten, m.now-m.memory)
	}
	cutoff := (m.now - m.memory) / 1000 * 1000
	if cutoff == q.cutoff {
		return
	}
	q.cutoff = cutoff
	stays := map[*modelTopic]bool{}
	q.list = slices.DeleteFunc(q.list, func(r *modelRequest) bool {
		if stays[r.topic] = stays[r.topic] || r.at >= cutoff; !stays[r.topic] && r.request != nil {
			q.forgotten = max(q.forgotten, r.at)
		}
		return !stays[r.topic]
	})
	for name, at := range q.deleted {
		if at < cutoff && !stays[m.topics[name]] {
			q.forgotten = max(q.forgotten, at)
			delete(q.deleted, name)
		}
	}
}

func (m *model) apply(c *logv1.Command, got state.Result) state.Result {
	if refusal := m.misrouted(c); refusal.Err != nil {
		return refusal
	}
	m.got = got
	q, before := &m.requests, m.format
	i := slices.IndexFunc(q.list, func(r *modelRequest) bool {
		return r.request != nil && r.topic == m.topics[c.Topic] && r.request.Id == c.Request.GetId()
	})
	first := &modelRequest{request: c.Request}
	if i >= 0 {
		if first = q.list[i]; first.request.Content != c.Request.Content {
			return refused(morrowv1.Reason_REASON_REQUEST_ID_REUSED)
		}
		if !first.answer.Unfinished {
			return state.Result{Answer: first.answer, Repeat: true}
		}
	} else if at := c.Request.GetFirstTry(); m.format >= format.V2 && at != 0 && at <= max(q.forgotten, q.deleted[c.Topic]) {
		return refused(morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN)
	}
	result := m.perform(c, first.answer)
	if c.Request != nil && result.Err == nil {
		latest := modelRequest{m.topics[c.Topic], c.Request, m.now, result.Answer}
		if i >= 0 && m.format == format.V1 {
			*first = latest
		} else {
			first.request, q.list = nil, append(q.list, &latest)
		}
	}
	if m.format >= format.V2 {
		m.forgetDeletedTopics(before == format.V1)
	}
	return result
}

// forgetDeletedTopics has no names for topics that were deleted at format 1.
func (m *model) forgetDeletedTopics(nameless bool) {
	q := &m.requests
	if q.deleted == nil {
		q.deleted = map[string]int64{}
	}
	q.list = slices.DeleteFunc(q.list, func(r *modelRequest) bool {
		gone := m.topics[r.topic.name] != r.topic
		if gone && nameless {
			q.forgotten = max(q.forgotten, r.at)
		} else if gone && r.request != nil {
			q.deleted[r.topic.name] = max(q.deleted[r.topic.name], r.at)
		}
		return gone
	})
}
