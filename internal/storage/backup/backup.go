// Package backup frames a backup: numbered sections in one checksummed stream.
//
//	"MORROWBK" | version (4) | chunk ...
//	chunk = kind (1) | size (4) | content | CRC-32C of the stream so far, without CRCs (4)
//
// A section is a chunk that holds its number, then any chunks of data. An empty
// chunk of its own kind ends the stream. Since each CRC covers all before it, a
// chunk that is lost, repeated or moved is noticed. Numbers are big-endian.
package backup

import (
	"bufio"
	"encoding/binary"
	"hash"
	"hash/crc32"
	"io"
)

const (
	magic = "MORROWBK"
	// version is that of the framing alone, so that any release's `morrow backup` can verify a
	// stream. The first section gives the format of the content.
	version    = 1
	chunkBytes = 256 << 10
)

const (
	kindSection byte = iota + 1
	kindData
	kindEnd
)

func newSum() hash.Hash32 { return crc32.New(crc32.MakeTable(crc32.Castagnoli)) }

// Writer writes a backup. It is no backup until Close succeeds.
type Writer struct {
	to  *bufio.Writer
	sum hash.Hash32
}

// NewWriter starts a stream.
func NewWriter(to io.Writer) *Writer {
	w := &Writer{to: bufio.NewWriterSize(to, chunkBytes), sum: newSum()}
	w.put(binary.BigEndian.AppendUint32([]byte(magic), version))
	return w
}

// put leaves an error with the buffer, which returns it from every later call.
func (w *Writer) put(p []byte) {
	_, _ = w.sum.Write(p)
	_, _ = w.to.Write(p)
}

func (w *Writer) chunk(kind byte, content []byte) error {
	w.put(binary.BigEndian.AppendUint32([]byte{kind}, uint32(len(content))))
	w.put(content)
	_, err := w.to.Write(w.sum.Sum(nil))
	return err
}

// Section begins the section that later writes belong to.
func (w *Writer) Section(number uint64) error {
	return w.chunk(kindSection, binary.BigEndian.AppendUint64(nil, number))
}

func (w *Writer) Write(p []byte) (written int, err error) {
	for written < len(p) {
		part := p[written:min(written+chunkBytes, len(p))]
		if err := w.chunk(kindData, part); err != nil {
			return written, err
		}
		written += len(part)
	}
	return written, nil
}

// Close ends the stream.
func (w *Writer) Close() error {
	if err := w.chunk(kindEnd, nil); err != nil {
		return err
	}
	return w.to.Flush()
}
