package client

import (
	"cmp"
	"hash/crc32"
	"slices"
	"strconv"
	"strings"
	"sync"
	"sync/atomic"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// partitionsHeader asks a node who leads a topic's partitions, and carries its answer.
	partitionsHeader = "Morrow-Partitions"
	// askAgainAfter is how long calls may take a hop through another node once a leader has moved.
	askAgainAfter = 2 * time.Second
	maxLayouts    = 10_000
	// groupShift is where its group stands in an id's ledger.
	groupShift = 52
)

// layouts is where topics lie in a cluster with groups. Any node takes any call, so a wrong one costs only a hop.
type layouts struct {
	mu      sync.Mutex
	byTopic map[string]*layout
}

// layout has no partitions in a cluster without groups. Only its turn ever changes.
type layout struct {
	asked         time.Time
	byOrderingKey bool
	groups        []string // by partition
	leaders       []string // likewise
	turn          *atomic.Uint32
}

// get also tells whether this call should ask.
func (all *layouts) get(topic string) (l *layout, ask bool) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if l = all.byTopic[topic]; l == nil {
		return &layout{}, true
	}
	return l, time.Since(l.asked) > askAgainAfter
}

func (all *layouts) learn(topic, answer string) {
	l := &layout{asked: time.Now(), turn: new(atomic.Uint32)}
	for i, word := range strings.Fields(answer) {
		if group, leader, _ := strings.Cut(word, "="); i > 0 {
			l.groups, l.leaders = append(l.groups, group), append(l.leaders, leader)
		} else {
			l.byOrderingKey = word == "ordering-key"
		}
	}
	all.mu.Lock()
	defer all.mu.Unlock()
	if before := all.byTopic[topic]; before != nil {
		l.turn = before.turn
	} else if all.byTopic == nil || len(all.byTopic) >= maxLayouts {
		all.byTopic = map[string]*layout{}
	}
	all.byTopic[topic] = l
}

// forget drops a topic's leaders. Its partitions stay, so that calls for one that is down share nothing with the others.
func (all *layouts) forget(topic string) {
	all.mu.Lock()
	defer all.mu.Unlock()
	if l := all.byTopic[topic]; l != nil {
		all.byTopic[topic] = &layout{byOrderingKey: l.byOrderingKey, groups: l.groups, leaders: make([]string, len(l.leaders)), turn: l.turn}
	}
}

// direct returns the leader of the partition that a request is for, or of the first if it is for
// several, and the request as it is to be sent there. The leader is "" if it is not known.
func (l *layout) direct(request proto.Message) (leader string, sent proto.Message) {
	if len(l.leaders) < 2 {
		return cmp.Or(l.leaders...), request
	}
	partition := 0
	switch r := request.(type) {
	case *morrowv1.PollRequest:
		if r.FirstPartition == nil {
			r = proto.CloneOf(r)
			r.FirstPartition = new(int32(l.turn.Add(1) % uint32(len(l.leaders))))
		}
		partition, request = int(uint32(r.GetFirstPartition())%uint32(len(l.leaders))), r
	case *morrowv1.ScheduleRequest:
		m := firstMessage(r)
		partition = l.partitionOf(cmp.Or(l.keyOf(m.GetKey(), m.GetOrderingKey()), m.GetDeduplicationId(), r.RequestId))
	case interface{ GetReceipts() []string }:
		partition = max(slices.Index(l.groups, groupOfReceipt(cmp.Or(r.GetReceipts()...))), 0)
	case interface{ GetKeys() []string }:
		partition = l.partitionOf(cmp.Or(r.GetKeys()...))
	case interface{ GetKey() string }:
		partition = l.partitionOf(r.GetKey())
	}
	return l.leaders[partition], request
}

// groupOf returns the one group that an item needs, or "" if it needs any or all.
func (l *layout) groupOf(in list, it item) string {
	if len(l.groups) < 2 {
		return ""
	}
	key := it.name
	switch in {
	case receiptList:
		return groupOfReceipt(it.name)
	case idList:
		ledger, _, _ := strings.Cut(it.name, ":")
		number, _ := strconv.ParseUint(ledger, 10, 64) // the node refuses what is no id
		return strconv.FormatUint(number>>groupShift, 10)
	case messageList:
		key = cmp.Or(l.keyOf(it.message.Key, it.message.OrderingKey), it.message.DeduplicationID)
	case keyList:
		if l.byOrderingKey {
			return ""
		}
	}
	if key == "" {
		return ""
	}
	return l.groups[l.partitionOf(key)]
}

func groupOfReceipt(receipt string) string {
	_, group, _ := strings.Cut(receipt, ".")
	return cmp.Or(group, "0")
}

func (l *layout) keyOf(key, orderingKey string) string {
	if l.byOrderingKey {
		return cmp.Or(orderingKey, key)
	}
	return cmp.Or(key, orderingKey)
}

func (l *layout) partitionOf(text string) int {
	return int(crc32.ChecksumIEEE([]byte(text)) % uint32(len(l.leaders)))
}

// firstMessage also finds that of a batch, which holds them encoded.
func firstMessage(r *morrowv1.ScheduleRequest) *morrowv1.NewMessage {
	if len(r.Messages) > 0 {
		return r.Messages[0]
	}
	m, wire := &morrowv1.NewMessage{}, r.ProtoReflect().GetUnknown()
	if field, _, n := protowire.ConsumeTag(wire); n > 0 && field == messagesField {
		encoded, _ := protowire.ConsumeBytes(wire[n:])
		_ = m.UnmarshalVTUnsafe(encoded) // the node refuses what cannot be read
	}
	return m
}
