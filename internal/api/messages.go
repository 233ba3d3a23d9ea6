package api

import (
	"strconv"
	"strings"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// MaxResponseBytes is gRPC's default limit, less room for a page token.
	MaxResponseBytes = 4<<20 - 1<<10
	// messageFrame is a message's names, id, receipt and times in JSON.
	messageFrame = 304
	// extrasFrame is what tags, a rule and a place in a series add to that.
	extrasFrame = 384
)

// fits adds a message to a response's size. It counts the larger encoding, JSON,
// where a payload is base64 and each byte of text may need an escape.
func fits(size int, r *record.Record) (int, bool) {
	payload := len(r.Body.Payload())
	size += messageFrame + payload*4/3 + (len(r.Body)-payload-3)*6
	if r.Body.HasExtras() {
		size += extrasFrame
	}
	return size, size <= MaxResponseBytes
}

// texts cuts a response's many short strings from one allocation.
type texts struct {
	all     strings.Builder
	scratch [64]byte
	content receiptScratch
}

func newTexts(n int) *texts {
	t := &texts{}
	t.all.Grow(n * 18)
	return t
}

func (t *texts) add(text []byte) string {
	t.all.Write(text)
	return t.all.String()[t.all.Len()-len(text):]
}

func (t *texts) id(id record.ID) string { return t.add(id.Append(t.scratch[:0])) }

func (t *texts) receipt(from issuer, slot uint64, number uint32) string {
	text := appendNumbers(t.scratch[:0], t.content[:], receiptKind, []uint64{from.tag, slot, uint64(number)})
	if from.group != 0 {
		text = strconv.AppendUint(append(text, '.'), uint64(from.group), 10)
	}
	return t.add(text)
}

// setContent takes a message that has its due time, and returns the record's series, if it has one.
func setContent(m *morrowv1.Message, r *record.Record) *logv1.Series {
	content := r.Body.Unpack()
	m.Payload, m.Properties, m.Key, m.OrderingKey = content.Payload, content.Properties, content.Key, content.OrderingKey
	if first := content.Extras.GetScheduledFor(); first != 0 {
		m.ScheduledFor = timestamp(first)
	} else if r.Attempts == 0 {
		m.ScheduledFor = m.DeliverAt
	}
	m.Tags = content.Extras.GetTags()
	series := content.Extras.GetSeries()
	if series != nil {
		m.Repeat, m.Occurrence = showRepeat(series), series.Occurrence
	}
	return series
}
