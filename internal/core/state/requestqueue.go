package state

import (
	"bufio"
	"strings"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// requestOverhead stands for a remembered request's structs and map entry. It
// decides when requests are forgotten, so it is part of format 1.
const requestOverhead = 200

type requestKey struct {
	topic uint64
	id    string
}

// remembered replaces its image and never changes it, since snapshots share it.
type remembered struct{ image *logv1.RequestImage }

// requestQueue is the requestMemory of format 1: one queue for all topics.
type requestQueue struct {
	byKey map[requestKey]*remembered
	queue []*remembered // oldest first
	bytes int64

	kept int64 // how long the last one to be forgotten was kept
}

func (m *requestQueue) window() int64 { return m.kept }

func (m *requestQueue) has(t *Topic, id string) bool {
	return m.byKey[requestKey{t.Incarnation, id}] != nil
}

func (m *requestQueue) recall(_ string, t *Topic, r *logv1.Request) (*logv1.Answer, error) {
	if t == nil {
		return nil, nil
	}
	first := m.byKey[requestKey{t.Incarnation, r.Id}]
	if first == nil {
		return nil, nil
	}
	if first.image.Content != r.Content {
		return nil, reused(r)
	}
	answer := &logv1.Answer{}
	return answer, answer.UnmarshalVT(first.image.Answer)
}

func (m *requestQueue) remember(t *Topic, r *logv1.Request, now Instant, answer *logv1.Answer) {
	encoded, _ := answer.MarshalVT() // generated code for plain fields cannot fail
	m.put(&logv1.RequestImage{Topic: t.Incarnation, Id: strings.Clone(r.Id), Content: r.Content, At: now.Floor(), Answer: encoded})
}

// dropTopic leaves the ids to age.
func (*requestQueue) dropTopic(*Topic) {}

func requestSize(image *logv1.RequestImage) int64 {
	return int64(len(image.Id)+len(image.Answer)) + requestOverhead
}

func (m *requestQueue) put(image *logv1.RequestImage) {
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

func (m *requestQueue) trim(now int64, limits *logv1.Limits) {
	for len(m.queue) > 0 {
		oldest := m.queue[0].image
		if now-oldest.At <= limits.GetMemory() && m.bytes <= limits.GetRequestBytes() {
			break
		}
		m.kept = max(1, min(now-oldest.At, limits.GetMemory()))
		m.bytes -= requestSize(oldest)
		delete(m.byKey, requestKey{oldest.Topic, oldest.Id})
		m.queue[0], m.queue = nil, m.queue[1:]
	}
	if len(m.queue) == 0 {
		*m = requestQueue{kept: limits.GetMemory()}
	} else if m.kept == 0 {
		m.kept = limits.GetMemory()
	}
}

func (m *requestQueue) images(head *logv1.StateImage) []marshaler {
	images := make([]marshaler, len(m.queue))
	for i, r := range m.queue {
		images[i] = r.image
	}
	head.Requests = uint64(len(images))
	return images
}

func (m *requestQueue) restore(head *logv1.StateImage, in *bufio.Reader) error {
	for range head.Requests {
		image, err := readImage[logv1.RequestImage](in)
		if err != nil {
			return err
		}
		m.put(image)
	}
	return nil
}

// upgrade carries the ids over to format 2. Format 1 does not record what it has forgotten, so
// that is inferred: a queue that has evicted an id stays nearly full until later ones expire.
func (m *requestQueue) upgrade(topics map[string]*Topic, now int64, limits *logv1.Limits) *requestLogs {
	logs := newRequestLogs()
	logs.forgotten = now - limits.GetMemory()
	if m.bytes > limits.GetRequestBytes()/2 {
		logs.forgotten = max(logs.forgotten, m.queue[0].image.At)
	}
	byIncarnation := make(map[uint64]*Topic, len(topics))
	for _, t := range topics {
		byIncarnation[t.Incarnation] = t
	}
	for _, r := range m.queue {
		if image, t := r.image, byIncarnation[r.image.Topic]; t == nil {
			logs.forgotten = max(logs.forgotten, image.At)
		} else {
			logs.add(t.Name, requestEntry{hashRequest(image.Id, image.Content), Instant(image.At * nanosPerMilli), false, image.Answer})
		}
	}
	return logs
}
