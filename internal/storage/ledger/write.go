package ledger

import (
	"io"
	"iter"

	"github.com/morrow/morrow/internal/core/record"
)

// Destination is an empty file. It gets large writes in order, and then one
// WriteAt for the root.
type Destination interface {
	io.Writer
	io.WriterAt
}

const writeSize = 256 << 10

// output buffers blocks on their way to a file. After its first error it
// discards them.
type output struct {
	to      Destination
	bucket  uint64
	buf     []byte
	written uint64
	opened  int  // where in buf the open block begins
	extras  bool // whether a record has had them
	err     error
}

func (o *output) offset() uint64 { return o.written + uint64(len(o.buf)) }

func (o *output) fail(err error) {
	if o.err == nil {
		o.err = err
	}
}

func (o *output) open() {
	o.opened = len(o.buf)
	o.buf = openBlock(o.buf)
}

func (o *output) close(k kind) extent {
	offset := o.written + uint64(o.opened)
	o.buf = closeBlock(o.buf, o.opened, k, o.bucket, offset)
	at := extent{offset, uint32(len(o.buf) - o.opened)}
	o.spill()
	return at
}

func (o *output) block(k kind, content []byte) extent {
	o.open()
	o.buf = append(o.buf, content...)
	return o.close(k)
}

// spill writes the buffer if it is full. No block may be open.
func (o *output) spill() {
	if len(o.buf) >= writeSize {
		o.flush()
	}
}

func (o *output) flush() {
	if o.err == nil {
		_, o.err = o.to.Write(o.buf)
	}
	o.written, o.buf = o.offset(), o.buf[:0]
}

// content is what a ledger is made from, all in order.
type content struct {
	sizeHint int
	records  func(*segmentWriter)
	ids      iter.Seq[row]
	keys     iter.Seq[row] // run twice, since the filter's size depends on their number
}

// write returns the size of the file.
func write(out *output, cut record.Cut, c content) (int64, error) {
	var r root
	out.buf = make([]byte, frontSize, frontSize+min(c.sizeHint, 2*writeSize))

	segments := segmentWriter{out: out, cut: cut, root: &r}
	c.records(&segments)
	r.Pages = segments.finish()

	r.IDsAt = out.offset()
	var next uint64
	r.IDs = writeTable(out, c.ids, func(id key) {
		if id.high >= next {
			r.Ledgers.add(id.high)
			next = id.high + 1
		}
	})

	r.KeysAt = out.offset()
	var last key
	r.KeyRows = writeTable(out, c.keys, func(k key) {
		if k.low == 0 || r.Keys == 0 || k.high != last.high {
			r.Keys++ // a tag takes room in the filter once
		}
		last = k
	})
	r.KeysEnd = out.offset()

	out.buf = append(out.buf, make([]byte, r.filterAt()-r.KeysEnd)...)
	if r.Keys > 0 {
		writeFilter(out, c.keys, r.filterLines())
	}
	if out.flush(); out.err != nil {
		return 0, out.err
	}
	version := uint32(1)
	if out.extras {
		version = 2
	}
	front, err := r.front(out.bucket, version)
	if err != nil {
		return 0, err
	}
	_, err = out.to.WriteAt(front, 0)
	return int64(r.size()), err
}
