package api

import (
	"strings"

	"github.com/morrow/morrow/internal/core/record"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// maxResponseBytes is gRPC's default limit, less room for a page token.
	maxResponseBytes = 4<<20 - 1<<10
	// messageFrame is a message's names, id, receipt and times in JSON.
	messageFrame = 256
)

// fits adds a message to a response's size. It counts the larger encoding, JSON,
// where a payload is base64 and each byte of text may need an escape.
func fits(size int, r *record.Record) (int, bool) {
	payload := len(r.Body.Payload())
	size += messageFrame + payload*4/3 + (len(r.Body)-payload-3)*6
	return size, size <= maxResponseBytes
}

// texts cuts a response's many short strings from one allocation.
type texts struct {
	all     strings.Builder
	scratch [64]byte
	codec   tripleCodec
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

func (t *texts) receipt(issuer, slot uint64, number uint32) string {
	return t.add(t.codec.append(t.scratch[:0], receiptKind, triple{issuer, slot, uint64(number)}))
}

func setContent(m *morrowv1.Message, body record.Body) {
	content := body.Unpack()
	m.Payload, m.Properties, m.Key, m.OrderingKey = content.Payload, content.Properties, content.Key, content.OrderingKey
}
