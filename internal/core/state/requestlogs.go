package state

import (
	"bufio"
	"fmt"
	"maps"
	"math"
	"slices"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Expiry and eviction visit every topic, so each goes in steps. Both are part of the format.
const (
	expiryStep    = 1000 // milliseconds
	evictionSteps = 64   // in the budget
)

// requestLogs is the requestMemory from format 2 on. It knows how far back it
// remembers, and so can tell a repeat that is new from one that it may have forgotten.
type requestLogs struct {
	// byTopic goes by name, so that a repeat is refused also after its topic was deleted.
	byTopic map[string]*requestLog
	bytes   int64
	// forgotten is the time of the newest id that expired, on any topic.
	forgotten int64
	// cutoff is the time before which ids were last made to expire.
	cutoff int64

	// For metrics: the time of the newest id that was evicted, and the window that follows from it.
	evicted, kept int64
}

func newRequestLogs() *requestLogs { return &requestLogs{byTopic: map[string]*requestLog{}} }

func (m *requestLogs) window() int64 { return m.kept }

func (m *requestLogs) has(t *Topic, id string) (found bool) {
	if l := m.byTopic[t.Name]; l != nil {
		_, found = l.find(hashID(id))
	}
	return found
}

func (m *requestLogs) recall(topic string, _ *Topic, r *logv1.Request) (*logv1.Answer, error) {
	forgotten := m.forgotten
	if l := m.byTopic[topic]; l != nil {
		hash := hashRequest(r.Id, r.Content)
		if e, found := l.find(hash.id); found {
			if e.check != hash.check {
				return nil, reused(r)
			}
			answer := &logv1.Answer{}
			if e.timed {
				answer.UnixNanos = int64(e.at)
			}
			return answer, answer.UnmarshalVT(e.answer)
		}
		forgotten = max(forgotten, l.forgotten)
	}
	if r.FirstTry != 0 && r.FirstTry <= forgotten {
		return nil, refusal.New(morrowv1.Reason_REASON_REQUEST_ID_FORGOTTEN, "requestId",
			"%s may have been used and forgotten since its first try, whose outcome stays unknown; this repeat changed nothing", refusal.Quote(r.Id))
	}
	return nil, nil
}

func (m *requestLogs) remember(t *Topic, r *logv1.Request, now Instant, answer *logv1.Answer) {
	e := requestEntry{requestHash: hashRequest(r.Id, r.Content), at: now, timed: answer.UnixNanos == int64(now)}
	if e.timed {
		answer.UnixNanos = 0
		defer func() { answer.UnixNanos = int64(now) }()
	}
	e.answer, _ = answer.MarshalVT() // generated code for plain fields cannot fail
	m.add(t.Name, e)
}

func (m *requestLogs) add(topic string, e requestEntry) {
	l := m.byTopic[topic]
	if l == nil {
		l = &requestLog{index: map[idHash]uint32{}}
		m.byTopic[topic] = l
	}
	m.bytes -= l.size()
	l.add(e)
	m.bytes += l.size()
}

func (m *requestLogs) dropWhile(l *requestLog, goes func(at int64) bool) (newest int64) {
	m.bytes -= l.size()
	newest = l.dropWhile(goes)
	m.bytes += l.size()
	return newest
}

// shrink forgets a topic's oldest ids until the rest fit, and returns the time of the newest that went, or 0.
func (m *requestLogs) shrink(l *requestLog, size int64) (newest int64) {
	newest = m.dropWhile(l, func(int64) bool { return l.size() > size })
	l.forgotten = max(l.forgotten, newest)
	return newest
}

func (m *requestLogs) dropTopic(t *Topic) {
	if l := m.byTopic[t.Name]; l != nil {
		m.shrink(l, 0)
	}
}

func (m *requestLogs) trim(now int64, limits *logv1.Limits) {
	if m.cutoff == 0 { // the entry that upgraded the format may have had no time
		m.forgotten = max(m.forgotten, now-limits.GetMemory())
	}
	if cutoff := (now - limits.GetMemory()) / expiryStep * expiryStep; cutoff != m.cutoff {
		m.expire(cutoff)
	}
	if budget := limits.GetRequestBytes(); m.bytes > budget {
		m.evict(budget - budget/evictionSteps)
	}
	m.kept = max(1, min(now-m.evicted, limits.GetMemory()))
}

func (m *requestLogs) expire(cutoff int64) {
	m.cutoff = cutoff
	for topic, l := range m.byTopic {
		m.forgotten = max(m.forgotten, m.dropWhile(l, func(at int64) bool { return at < cutoff }))
		if len(l.entries) == 0 && l.forgotten < cutoff {
			m.forgotten = max(m.forgotten, l.forgotten)
			delete(m.byTopic, topic)
		}
	}
}

// evict takes from the tenants that use most, and in each from the topics that use most.
func (m *requestLogs) evict(budget int64) {
	logs, used := map[string][]*requestLog{}, map[string]int64{}
	for topic, l := range m.byTopic {
		tenant, _ := names.Scopes(topic)
		logs[tenant] = append(logs[tenant], l)
		used[tenant] += l.size()
	}
	perTenant := fairShare(slices.Collect(maps.Values(used)), budget)
	for _, own := range logs {
		sizes := make([]int64, len(own))
		for i, l := range own {
			sizes[i] = l.size()
		}
		perTopic := fairShare(sizes, perTenant)
		for _, l := range own {
			m.evicted = max(m.evicted, m.shrink(l, perTopic))
		}
	}
}

// fairShare is the highest cap under which the sizes together fit the budget. It sorts them.
func fairShare(sizes []int64, budget int64) int64 {
	slices.Sort(sizes)
	for i, size := range sizes {
		if share := budget / int64(len(sizes)-i); size > share {
			return share
		}
		budget -= size
	}
	return math.MaxInt64
}

func (m *requestLogs) images(head *logv1.StateImage) (images []marshaler) {
	for _, topic := range slices.Sorted(maps.Keys(m.byTopic)) {
		l := m.byTopic[topic]
		images = append(images, &logv1.RequestLogImage{Topic: topic, Forgotten: l.forgotten, Entries: l.entries})
	}
	head.Requests, head.RequestsForgotten, head.RequestsCutoff = uint64(len(images)), m.forgotten, m.cutoff
	return images
}

func (m *requestLogs) restore(head *logv1.StateImage, in *bufio.Reader) error {
	m.forgotten, m.cutoff = head.RequestsForgotten, head.RequestsCutoff
	for range head.Requests {
		image, err := readImage[logv1.RequestLogImage](in)
		if err != nil {
			return err
		}
		l := &requestLog{forgotten: image.Forgotten}
		if err := l.load(image.Entries); err != nil {
			return fmt.Errorf("restore topic %s: %w", image.Topic, err)
		}
		m.byTopic[image.Topic] = l
		m.bytes += l.size()
	}
	return nil
}
