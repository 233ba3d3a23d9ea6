package shipment

import (
	"bytes"
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/morrow/morrow/internal/storage/backup"
)

const segmentName = "%d-%d-%d-%d.log"

// Entry is one of Raft's log. In a segment it is a section, numbered by its index:
//
//	term (8) | type (1) | size (4) | data
type Entry struct {
	Index, Term uint64
	Type        byte
	Data        []byte
}

const (
	entryHeadBytes = 13
	// maxEntryBytes is well past the largest request.
	maxEntryBytes = 256 << 20
)

// Segment is the entries from First to Last.
type Segment struct {
	Generation int64  `json:"generation"`
	First      uint64 `json:"first"`
	Last       uint64 `json:"last"`
	// At is a time before which no entry after Last was answered.
	At int64 `json:"at"`
}

func (s Segment) name() string { return fmt.Sprintf(segmentName, s.Generation, s.First, s.Last, s.At) }

// PutSegment takes the segment's entries, in order.
func (g Group) PutSegment(ctx context.Context, s Segment, entries []Entry) error {
	size := 64
	for _, e := range entries {
		size += len(e.Data) + len(e.Data)>>10 + 64
	}
	content := bytes.NewBuffer(make([]byte, 0, size))
	w := backup.NewWriter(content)
	for _, e := range entries {
		// Close reports what fails here.
		_ = w.Section(e.Index)
		_, _ = w.Write(binary.BigEndian.AppendUint32(append(binary.BigEndian.AppendUint64(nil, e.Term), e.Type), uint32(len(e.Data))))
		_, _ = w.Write(e.Data)
	}
	if err := w.Close(); err != nil {
		return err
	}
	return g.Objects.Put(ctx, g.prefix()+s.name(), content)
}

// Entries returns all of a segment's, or an error.
func (g Group) Entries(ctx context.Context, s Segment) (entries []Entry, err error) {
	err = g.read(ctx, s.name(), func(index uint64, content io.Reader) error {
		var head [entryHeadBytes]byte
		if _, err := io.ReadFull(content, head[:]); err != nil {
			return err
		}
		size := binary.BigEndian.Uint32(head[9:])
		if index != s.First+uint64(len(entries)) || size > maxEntryBytes {
			return fmt.Errorf("entry %d does not belong in it", index)
		}
		e := Entry{Index: index, Term: binary.BigEndian.Uint64(head[:]), Type: head[8], Data: make([]byte, size)}
		entries = append(entries, e)
		_, err := io.ReadFull(content, e.Data)
		return err
	})
	if err == nil && s.First+uint64(len(entries)) != s.Last+1 {
		err = damaged(g.prefix()+s.name(), errors.New("it has other entries than its name says"))
	}
	if err != nil {
		return nil, err
	}
	return entries, nil
}

// read shows the sections of an object that should be there.
func (g Group) read(ctx context.Context, name string, visit func(number uint64, content io.Reader) error) error {
	content, err := g.Objects.Get(ctx, g.prefix()+name, 0, -1)
	if err != nil {
		return damaged(g.prefix()+name, err)
	}
	defer content.Close()
	from := &watchedReader{from: content}
	if err = backup.Read(from, visit); from.err != nil {
		return from.err
	}
	if errors.Is(err, errEnough) {
		return nil
	}
	return damaged(g.prefix()+name, err)
}

// errEnough ends a read early.
var errEnough = errors.New("the rest is not needed")

// watchedReader remembers a failure of the store, which a parser would take for damage.
type watchedReader struct {
	from io.Reader
	err  error
}

func (r *watchedReader) Read(b []byte) (int, error) {
	n, err := r.from.Read(b)
	if err != nil && !errors.Is(err, io.EOF) {
		r.err = err
	}
	return n, err
}
