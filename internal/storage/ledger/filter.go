package ledger

import (
	"encoding/binary"
	"iter"
	"math/bits"
	"runtime"
	"runtime/debug"
)

// The key filter is a blocked Bloom filter of 2.46 bytes a key. A hash's top
// bits choose one cache line, so sorted hashes fill the lines in order. Its low
// 42 bits choose one bit in each of seven words. The eighth word is a checksum:
// a mapped file can change under the reader, so each probe checks its line.
const (
	lineSize = 64
	// keysPerLine is part of the format: a file gives only its number of keys.
	keysPerLine = 26
	// smallFilter is the largest that is cached instead of mapped, as a process
	// can have only so many mappings.
	smallFilter = 4096
)

type line [lineSize]byte

func lineOf(hash, lines uint64) uint64 {
	i, _ := bits.Mul64(hash, lines)
	return i
}

func (l *line) word(i int) uint64       { return binary.LittleEndian.Uint64(l[8*i:]) }
func (l *line) setWord(i int, w uint64) { binary.LittleEndian.PutUint64(l[8*i:], w) }

func (l *line) add(hash uint64) {
	for i := range 7 {
		l.setWord(i, l.word(i)|1<<(hash>>(6*i)&63))
	}
}

// probe also returns what the check word should be.
func (l *line) probe(hash, seed uint64) (maybe bool, sum uint64) {
	w0, w1, w2, w3, w4, w5, w6 := l.word(0), l.word(1), l.word(2), l.word(3), l.word(4), l.word(5), l.word(6)
	all := (w0 >> (hash & 63)) & (w1 >> (hash >> 6 & 63)) & (w2 >> (hash >> 12 & 63)) & (w3 >> (hash >> 18 & 63)) &
		(w4 >> (hash >> 24 & 63)) & (w5 >> (hash >> 30 & 63)) & (w6 >> (hash >> 36 & 63))
	return all&1 != 0, seed + w0 + 3*w1 + 5*w2 + 7*w3 + 9*w4 + 11*w5 + 13*w6
}

// checkLines checks whole lines, which begin at an offset of a bucket's file.
func checkLines(b []byte, bucket, offset uint64) error {
	for ; len(b) > 0; b, offset = b[lineSize:], offset+lineSize {
		l := (*line)(b)
		if _, sum := l.probe(0, seed(bucket, offset)); sum != l.word(7) {
			return damaged(bucket, offset, "wrong check word")
		}
	}
	return nil
}

func writeFilter(out *output, keys iter.Seq[row], lines uint64) {
	var (
		l       line
		written uint64
	)
	writeUpTo := func(end uint64) {
		for ; written < end; written++ {
			_, sum := l.probe(0, seed(out.bucket, out.offset()))
			l.setWord(7, sum)
			out.buf, l = append(out.buf, l[:]...), line{}
			out.spill()
		}
	}
	for r := range keys {
		if out.err != nil {
			return
		}
		writeUpTo(lineOf(r.key.high, lines))
		l.add(r.key.high)
	}
	writeUpTo(lines)
}

// FindKeys implements View.
func (r *Reader) FindKeys(hashes []uint64) (matches []Match, err error) {
	if r.root.Keys == 0 {
		return nil, nil
	}
	var room [8]int
	likely, err := r.probe(room[:0], hashes)
	if err != nil {
		return nil, err
	}
	for _, i := range likely {
		if matches, err = r.find(matches, r.root.KeyRows, key{high: hashes[i]}, i); err != nil {
			return nil, err
		}
	}
	return matches, nil
}

// probe appends the indexes of the hashes that pass the filter.
func (r *Reader) probe(likely []int, hashes []uint64) (_ []int, err error) {
	at, end := r.root.filterAt(), r.root.size()
	if end-at <= smallFilter {
		filter, err := r.cachedFilter(at, end)
		if err != nil {
			return nil, err
		}
		return r.probeLines(likely, hashes, filter)
	}
	mapped, err := r.file.Borrow(int64(at))
	if err != nil {
		return nil, &ReadError{r.bucket, err}
	}
	defer r.file.Return()
	if uint64(len(mapped)) < end-at {
		return nil, damaged(r.bucket, at+uint64(len(mapped)), "cut off")
	}
	// Touching a mapped page that was cut off, or that the disk cannot read,
	// would otherwise end the process.
	defer debug.SetPanicOnFault(debug.SetPanicOnFault(true))
	defer func() {
		if p := recover(); p != nil {
			if _, fault := p.(interface{ Addr() uintptr }); !fault {
				panic(p)
			}
			err = damaged(r.bucket, at, "unreadable key filter")
		}
	}()
	return r.probeLines(likely, hashes, mapped[:end-at])
}

func (r *Reader) probeLines(likely []int, hashes []uint64, filter []byte) ([]int, error) {
	at, lines := r.root.filterAt(), uint64(len(filter)/lineSize)
	for i, hash := range hashes {
		if i%touchBatch == 0 {
			// The cache misses of a tight loop overlap.
			var touched byte
			for _, ahead := range hashes[i:min(i+touchBatch, len(hashes))] {
				touched += filter[lineOf(ahead, lines)*lineSize]
			}
			runtime.KeepAlive(touched)
		}
		offset := lineOf(hash, lines) * lineSize
		l := (*line)(filter[offset:])
		maybe, sum := l.probe(hash, seed(r.bucket, at+offset))
		if sum != l.word(7) {
			return nil, damaged(r.bucket, at+offset, "wrong check word")
		}
		if maybe {
			likely = append(likely, i)
		}
	}
	return likely, nil
}

func (r *Reader) cachedFilter(at, end uint64) ([]byte, error) {
	if b, ok := r.cache.Get(r.bucket, at); ok {
		return b, nil
	}
	b := make([]byte, end-at)
	if err := r.readAt(b, at); err != nil {
		return nil, err
	}
	if err := checkLines(b, r.bucket, at); err != nil {
		return nil, err
	}
	r.cache.Put(r.bucket, at, b)
	return b, nil
}
