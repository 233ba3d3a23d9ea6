package state

import (
	"bytes"
	"encoding/binary"
	"errors"

	"github.com/zeebo/xxh3"
)

// indexBytes stands for an id's place in the index. It decides when ids are
// forgotten, so it is part of the format, as the hashes and the entry are.
const indexBytes = 24

// idHash is an array so that a slot of the index needs no padding.
type idHash [8]byte

// requestHash stands for a request. Two ids that share an idHash differ in their
// checks, so the second is refused as reused, and never given the first one's answer.
type requestHash struct {
	id    idHash
	check uint64 // of the id and the content
}

func hashID(id string) (h idHash) {
	binary.LittleEndian.PutUint64(h[:], xxh3.HashString(id))
	return h
}

func hashRequest(id string, content uint64) requestHash {
	return requestHash{hashID(id), xxh3.HashString128(id).Hi ^ content}
}

// requestEntry is stored with little-endian numbers:
//
//	id: 8 | check: 8 | at: 8 | len(answer)*2 + timed: uvarint | answer
type requestEntry struct {
	requestHash
	at     Instant
	timed  bool   // the answer's UnixNanos is at, and is left out of it
	answer []byte // an encoded Answer
}

const entryHeadBytes = 24

func (e requestEntry) append(to []byte) []byte {
	size := uint64(len(e.answer)) << 1
	if e.timed {
		size |= 1
	}
	to = binary.LittleEndian.AppendUint64(append(to, e.id[:]...), e.check)
	to = binary.LittleEndian.AppendUint64(to, uint64(e.at))
	return append(binary.AppendUvarint(to, size), e.answer...)
}

// firstEntry also returns how many bytes the entry takes, or 0 if there is no whole one.
func firstEntry(from []byte) (e requestEntry, length int) {
	size, n := binary.Uvarint(from[min(entryHeadBytes, len(from)):])
	if n <= 0 || size>>1 > uint64(len(from)-entryHeadBytes-n) {
		return e, 0
	}
	length = entryHeadBytes + n + int(size>>1)
	e.id, e.check = idHash(from), binary.LittleEndian.Uint64(from[8:])
	e.at, e.timed, e.answer = Instant(binary.LittleEndian.Uint64(from[16:])), size&1 == 1, from[entryHeadBytes+n:length]
	return e, length
}

// requestLog is one topic's request ids. It gives the collector no pointers to follow.
type requestLog struct {
	// entries are oldest first, and no byte of them is written twice, since snapshots share them.
	// An id has one for each step of its command, of which the last counts.
	entries []byte
	// index gives the position of each id's last entry, and start that of entries[0]. Positions wrap around.
	index map[idHash]uint32
	start uint32
	// forgotten is the time of the newest id that went before its age required it.
	forgotten int64
	// peak is the largest size since the memory was allocated.
	peak int64
}

// size is what the log counts against the budget.
func (l *requestLog) size() int64 { return int64(len(l.entries) + indexBytes*len(l.index)) }

func (l *requestLog) find(id idHash) (e requestEntry, found bool) {
	position, found := l.index[id]
	if found {
		e, _ = firstEntry(l.entries[position-l.start:])
	}
	return e, found
}

func (l *requestLog) add(e requestEntry) {
	l.index[e.id] = l.start + uint32(len(l.entries))
	l.entries = e.append(l.entries)
	l.peak = max(l.peak, l.size())
}

// dropWhile drops the oldest entries, and returns the time of the newest id that it forgot, or 0.
func (l *requestLog) dropWhile(goes func(at int64) bool) (newest int64) {
	for len(l.entries) > 0 {
		e, length := firstEntry(l.entries)
		if !goes(e.at.Floor()) {
			break
		}
		if l.index[e.id] == l.start {
			delete(l.index, e.id)
			newest = max(newest, e.at.Floor())
		}
		l.entries, l.start = l.entries[length:], l.start+uint32(length)
	}
	// Neither a slice nor a map gives memory back by itself.
	if l.size() < l.peak/2 {
		_ = l.load(bytes.Clone(l.entries)) // they are whole
	}
	return newest
}

// load keeps the entries, and indexes them.
func (l *requestLog) load(entries []byte) error {
	l.entries, l.index, l.start = entries, map[idHash]uint32{}, 0
	for position := 0; position < len(entries); {
		e, length := firstEntry(entries[position:])
		if length == 0 {
			return errors.New("a request id is cut short")
		}
		l.index[e.id] = uint32(position)
		position += length
	}
	l.peak = l.size()
	return nil
}
