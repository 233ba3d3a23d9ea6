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
	d.hash.Write(b)
	d.buffer = b
}

func appendSized[T string | []byte](to []byte, text T) []byte {
	return append(binary.AppendUvarint(to, uint64(len(text))), text...)
}

func (d *digest) String() string { return hex.EncodeToString(d.hash.Sum(nil)[:16]) }
