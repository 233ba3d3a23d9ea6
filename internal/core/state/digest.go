package state

import (
	"bufio"
	"encoding/binary"

	"github.com/RoaringBitmap/roaring/v2"
	"github.com/zeebo/xxh3"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Digest hashes all that Encode writes, so whatever joins the snapshot joins the digest.
// A set counts by its members, however Roaring has laid them out. Equal states have
// equal digests, in every release that has them: replicas of different releases compare.
func (sn *Snapshot) Digest() uint64 {
	hash := xxh3.New()
	_ = sn.encode(bufio.NewWriter(hash), &hashedSets{}) // it writes to memory
	return hash.Sum64()
}

// hashedSets stands a hash in for each set, so a digest never holds a copy of one.
type hashedSets struct {
	words [1 << blockBits / 64]uint64
	page  []byte
}

func (h *hashedSets) slots(s *slotSet) []byte { return h.sum(&s.bits) }

func (h *hashedSets) ids(s *idSet) []*logv1.LedgerEntries {
	return []*logv1.LedgerEntries{{Entries: h.sum(&s.bits)}}
}

func (*hashedSets) endTopic() {}

func (h *hashedSets) sum(s *bitSet) []byte {
	var sum uint64
	for _, key := range s.sortedKeys() {
		h.spell(key, s.get(key))
		sum = xxh3.HashSeed(h.page, sum)
	}
	return binary.LittleEndian.AppendUint64(nil, sum)
}

// spell writes a page as a list or as a bitmap, whichever is shorter.
func (h *hashedSets) spell(key bitPage, bits *roaring.Bitmap) {
	le, count := binary.LittleEndian, bits.GetCardinality()
	h.page = le.AppendUint64(le.AppendUint64(le.AppendUint64(h.page[:0], key.high), key.block), count)
	if 2*count < 8*uint64(len(h.words)) {
		for low := range roaring.Values(bits) {
			h.page = le.AppendUint16(h.page, uint16(low))
		}
		return
	}
	clear(h.words[:])
	roaring.AddOffset64(bits, -int64(key.first())).WriteDenseTo(h.words[:])
	for _, word := range &h.words {
		h.page = le.AppendUint64(h.page, word)
	}
}
