package importer

import (
	"crypto/sha256"
	"encoding/binary"
	"encoding/hex"
	"hash"
	"maps"
	"slices"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// digest names a sequence of messages. Journals keep it, so the bytes that it hashes must
// stay the same from release to release, which protobuf does not promise of its own.
type digest struct {
	hash   hash.Hash
	buffer []byte
}

func newDigest() *digest { return &digest{hash: sha256.New()} }

func (d *digest) add(m *morrowv1.NewMessage) {
	b := d.buffer[:0]
	if at := m.DeliverAt; at != nil {
		b = binary.AppendVarint(binary.AppendVarint(append(b, 'a'), at.Seconds), int64(at.Nanos))
	} else {
		b = binary.AppendVarint(binary.AppendVarint(append(b, 'd'), m.Delay.GetSeconds()), int64(m.Delay.GetNanos()))
	}
	b = appendSized(appendSized(appendSized(appendSized(b, m.Key), m.OrderingKey), m.Id), m.Payload)
	b = binary.AppendUvarint(b, uint64(len(m.Properties)))
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		b = appendSized(appendSized(b, name), m.Properties[name])
	}
	// Each part that a message may lack opens with a letter of its own.
	for _, tag := range m.Tags {
		b = appendSized(append(b, 't'), tag)
	}
	if r := m.Repeat; r != nil {
		b = appendSized(appendSized(append(b, 'r'), r.Cron), r.TimeZone)
		b = appendNumbers(b, int64(r.Every.AsDuration()), int64(r.Months), r.Until.AsTime().UnixMilli(), int64(r.Count), int64(r.Missed))
	}
	if p := m.Resume; p != nil {
		b = appendNumbers(append(b, 'p'), p.FirstAt.AsTime().UnixMilli(), p.PlannedAt.AsTime().UnixMilli(), int64(p.Occurrence))
	}
	d.hash.Write(b)
	d.buffer = b
}

func appendNumbers(to []byte, numbers ...int64) []byte {
	for _, n := range numbers {
		to = binary.AppendVarint(to, n)
	}
	return to
}

func appendSized[T string | []byte](to []byte, text T) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

func (d *digest) String() string { return hex.EncodeToString(d.hash.Sum(nil)[:16]) }
