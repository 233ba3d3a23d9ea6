package state

import (
	"bufio"
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/RoaringBitmap/roaring/v2"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// setEncoding puts a topic's sets into its image.
type setEncoding interface {
	slots(*slotSet) []byte
	ids(*idSet) []*logv1.LedgerEntries
	// endTopic comes after a topic's last set, and before its image is written.
	endTopic()
}

// setDecoding is the reverse. It fills in sets that are empty.
type setDecoding interface {
	slots(*slotSet, []byte) error
	ids(*idSet, []*logv1.LedgerEntries) error
}

// wholeSets lie in the image, as format 1 has them. Writing or reading that holds several copies of each.
type wholeSets struct{}

func (wholeSets) slots(s *slotSet) []byte { return encodeSlots(s.bits.bitmaps()) }

func (wholeSets) ids(s *idSet) (image []*logv1.LedgerEntries) {
	for ledger, bits := range s.bits.bitmaps() {
		entries, _ := bits.ToBytes() // it writes to memory
		image = append(image, &logv1.LedgerEntries{Ledger: ledger, Entries: entries})
	}
	return image
}

func (wholeSets) endTopic() {}

type wholeSetReader struct{}

func (wholeSetReader) slots(s *slotSet, encoded []byte) error {
	in := bytes.NewReader(encoded)
	var count uint64
	if err := binary.Read(in, binary.LittleEndian, &count); err != nil {
		return err
	}
	for range count {
		var high uint32
		if err := binary.Read(in, binary.LittleEndian, &high); err != nil {
			return err
		}
		bits := roaring.New()
		if _, err := bits.ReadFrom(in); err != nil {
			return err
		}
		s.bits.addBitmap(uint64(high), bits)
		s.size += int64(bits.GetCardinality())
	}
	return nil
}

func (wholeSetReader) ids(s *idSet, image []*logv1.LedgerEntries) error {
	for _, each := range image {
		entries := roaring.New()
		if err := entries.UnmarshalBinary(each.Entries); err != nil {
			return err
		}
		s.bits.addBitmap(each.Ledger, entries)
	}
	return nil
}

// pagedSets go out a page at a time ahead of the image, which names each by its number.
// Neither writing nor reading them holds a copy. snapshot.proto gives the layout.
type pagedSets struct {
	out     *bufio.Writer // it keeps its first error
	written uint64
}

func (p *pagedSets) slots(s *slotSet) []byte { return p.write(&s.bits) }

func (p *pagedSets) ids(s *idSet) []*logv1.LedgerEntries {
	if name := p.write(&s.bits); name != nil {
		return []*logv1.LedgerEntries{{Entries: name}}
	}
	return nil
}

func (p *pagedSets) write(s *bitSet) (name []byte) {
	if len(s.byKey) == 0 {
		return nil
	}
	p.number(uint64(len(s.byKey)))
	for _, key := range s.sortedKeys() {
		p.number(key.high)
		_, _ = s.get(key).WriteTo(p.out)
	}
	p.written++
	return binary.AppendUvarint(nil, p.written)
}

func (p *pagedSets) endTopic() {
	p.number(0)
	p.written = 0
}

func (p *pagedSets) number(n uint64) {
	_, _ = p.out.Write(binary.AppendUvarint(p.out.AvailableBuffer(), n))
}

// pagedSetReader is one topic's sets, in the order in which they were written.
type pagedSetReader []slotSet

func readPagedSets(in *bufio.Reader) (sets pagedSetReader, err error) {
	for {
		pages, err := binary.ReadUvarint(in)
		if err != nil || pages == 0 {
			return sets, err
		}
		var set slotSet
		for range pages {
			if err := set.readPage(in); err != nil {
				return nil, err
			}
		}
		sets = append(sets, set)
	}
}

func (s *slotSet) readPage(in *bufio.Reader) error {
	high, err := binary.ReadUvarint(in)
	if err != nil {
		return err
	}
	bits := roaring.New()
	if _, err := bits.ReadFrom(in); err != nil {
		return err
	}
	if bits.IsEmpty() {
		return errors.New("a set has an empty page")
	}
	s.bits.edit(bitPageOf(high, bits.Minimum()), func(*roaring.Bitmap) *roaring.Bitmap { return bits })
	s.size += int64(bits.GetCardinality())
	return nil
}

func (p pagedSetReader) slots(s *slotSet, name []byte) error {
	if len(name) == 0 {
		return nil
	}
	number, _ := binary.Uvarint(name)
	if number == 0 || number > uint64(len(p)) {
		return errors.New("a set is missing")
	}
	*s = p[number-1]
	return nil
}

func (p pagedSetReader) ids(s *idSet, image []*logv1.LedgerEntries) error {
	if len(image) == 0 {
		return nil
	}
	var set slotSet
	err := p.slots(&set, image[0].Entries)
	s.bits = set.bits
	return err
}
