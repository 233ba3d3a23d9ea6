package api

import (
	"encoding/base64"
	"encoding/binary"
	"math"
	"strings"

	"github.com/zeebo/xxh3"

	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Receipts and page tokens are opaque to callers. Each is a letter for its kind
// and version, then in URL-safe base64 its content and two bytes of that
// content's hash. The hash catches mangling. It is no signature.
const (
	receiptKind      = 'r' // varints: issuer, slot, delivery number
	peekTokenKind    = 'p' // varints: topic incarnation, due, slot
	historyTokenKind = 'h' // the same, and the slot of an outcome
	listTokenKind    = 't' // the last topic's name

	maxTokenBytes = 1 << 10
)

func appendToken(dst []byte, kind byte, content []byte) []byte {
	content = binary.LittleEndian.AppendUint16(content, uint16(xxh3.Hash(content)))
	return base64.RawURLEncoding.AppendEncode(append(dst, kind), content)
}

// tokenContent decodes into scratch if that is large enough.
func tokenContent(scratch []byte, kind byte, token string) ([]byte, bool) {
	if len(token) == 0 || len(token) > maxTokenBytes || token[0] != kind {
		return nil, false
	}
	content, err := base64.RawURLEncoding.AppendDecode(scratch[:0], []byte(token[1:]))
	n := len(content) - 2
	if err != nil || n < 0 || binary.LittleEndian.Uint16(content[n:]) != uint16(xxh3.Hash(content[:n])) {
		return nil, false
	}
	return content[:n], true
}

// receiptScratch spares a batch of receipts an allocation for each.
type receiptScratch [3*binary.MaxVarintLen64 + 2]byte

func appendNumbers(dst, scratch []byte, kind byte, numbers []uint64) []byte {
	content := scratch[:0]
	for _, n := range numbers {
		content = binary.AppendUvarint(content, n)
	}
	return appendToken(dst, kind, content)
}

func parseNumbers(scratch []byte, kind byte, token string, into []uint64) bool {
	content, ok := tokenContent(scratch, kind, token)
	for i := 0; ok && i < len(into); i++ {
		var n int
		into[i], n = binary.Uvarint(content)
		content, ok = content[max(n, 0):], n > 0
	}
	return ok && len(content) == 0
}

func badPageToken(token string) error {
	return refusal.New(morrowv1.Reason_REASON_INVALID_PAGE_TOKEN, "pageToken",
		"%s is not a nextPageToken of this listing", refusal.Quote(token))
}

// issuer stands for a subscription of this group. One that was restored or recovered
// gives the same slots to other messages, which an old receipt must not ack.
func (s *Service) issuer(subscription uint64) issuer {
	const tagBits = 28 // four bytes as a varint
	var seceded int64
	if s.config.Store.Folder().Identity().Grouped() {
		s.config.Store.View(func(st *state.State) { seceded = st.Share().GetSeceded() })
	}
	return issuer{subscription ^ xxh3.HashStringSeed(s.identity(), uint64(seceded))>>(64-tagBits), s.config.Store.Group()}
}

type issuer struct {
	tag   uint64
	group uint32
}

// splitReceipt takes off the dot and the number by which a receipt names its group, unless that is 0.
func splitReceipt(receipt string) (token string, group uint32, ok bool) {
	token, suffix, named := strings.Cut(receipt, ".")
	if !named {
		return token, 0, true
	}
	group, ok = names.ParseGroup(suffix)
	return token, group, ok
}

// parseReceipts gives those of another issuer a slot that no record has, so that they are lost.
func parseReceipts(list string, given []string, own issuer) ([]state.Receipt, error) {
	if err := checkItems(list, len(given)); err != nil {
		return nil, err
	}
	receipts := make([]state.Receipt, len(given))
	var scratch receiptScratch
	var t [3]uint64
	for i, text := range given {
		token, group, ok := splitReceipt(text)
		if !ok || !parseNumbers(scratch[:], receiptKind, token, t[:]) || t[2] > math.MaxUint32 {
			return nil, refusal.New(morrowv1.Reason_REASON_INVALID_RECEIPT, field{list, i}.name(""),
				"%s is not a receipt that Poll gave", refusal.Quote(text))
		}
		if (issuer{t[0], group}) == own {
			receipts[i] = state.Receipt{Slot: t[1], Number: uint32(t[2])}
		}
	}
	return receipts, nil
}

// DeliveryOf tells which group and record a receipt names and which of its leases, from 1, or zeros
// if it is no receipt. A checker learns from it of leases whose replies were lost.
func DeliveryOf(receipt string) (group uint32, slot uint64, number int) {
	var t [3]uint64
	token, group, _ := splitReceipt(receipt)
	if !parseNumbers(nil, receiptKind, token, t[:]) {
		return 0, 0, 0
	}
	return group, t[1], int(t[2])
}
