package cold

import (
	"errors"
	"fmt"
	"io/fs"
	"iter"
	"os"
	"path/filepath"
	"sync"

	"github.com/google/renameio/v2"

	"github.com/morrow/morrow/internal/core/record"
)

// chunkBytes weighs requests against disk: an object's records lie in due order, and a node has the chunks of the next few.
const chunkBytes = 256 << 10

// chunk is a part of an object.
type chunk struct {
	object uint64
	index  int64
}

const chunkName = "%d-%d"

func (c chunk) name() string { return fmt.Sprintf(chunkName, c.object, c.index) }

func chunksOf(p record.Pointer) iter.Seq[chunk] {
	return func(yield func(chunk) bool) {
		for i := p.Offset / chunkBytes; i*chunkBytes < p.End() && yield(chunk{p.Object, i}); i++ {
		}
	}
}

// chunks is a folder of them. Nothing in it is trusted: each tail that is read has a checksum.
type chunks struct {
	dir string

	mu    sync.RWMutex // never held during I/O
	sizes map[chunk]int64
	bytes int64
}

func openChunks(dir string) (*chunks, error) {
	cs := &chunks{dir: dir, sizes: map[chunk]int64{}}
	entries, err := os.ReadDir(dir)
	if errors.Is(err, fs.ErrNotExist) {
		return cs, nil
	}
	for _, entry := range entries {
		var c chunk
		_, _ = fmt.Sscanf(entry.Name(), chunkName, &c.object, &c.index) // the name is compared next
		if info, gone := entry.Info(); gone == nil && c.name() == entry.Name() {
			cs.setSize(c, info.Size())
		} else {
			_ = os.Remove(filepath.Join(dir, entry.Name())) // a crash has left it half written
		}
	}
	return cs, err
}

func (cs *chunks) path(c chunk) string { return filepath.Join(cs.dir, c.name()) }

// setSize takes -1 for a chunk that is gone.
func (cs *chunks) setSize(c chunk, size int64) {
	cs.mu.Lock()
	defer cs.mu.Unlock()
	cs.bytes -= cs.sizes[c]
	if delete(cs.sizes, c); size >= 0 {
		cs.sizes[c], cs.bytes = size, cs.bytes+size
	}
}

func (cs *chunks) size() int64 {
	cs.mu.RLock()
	defer cs.mu.RUnlock()
	return cs.bytes
}

func (cs *chunks) has(c chunk) bool {
	cs.mu.RLock()
	defer cs.mu.RUnlock()
	_, ok := cs.sizes[c]
	return ok
}

func (cs *chunks) hasAll(p record.Pointer) bool {
	for c := range chunksOf(p) {
		if !cs.has(c) {
			return false
		}
	}
	return true
}

// read leaves zeros where it fails, which the checksums find.
func (cs *chunks) read(object uint64, offset, size int64) []byte {
	content := make([]byte, size)
	for c := range chunksOf(record.Pointer{Object: object, Offset: offset, Size: size}) {
		if f, err := os.Open(cs.path(c)); err == nil {
			start := c.index * chunkBytes
			from, to := max(start, offset), min(start+chunkBytes, offset+size)
			_, _ = f.ReadAt(content[from-offset:to-offset], from-start)
			_ = f.Close()
		}
	}
	return content
}

func (cs *chunks) put(c chunk, content []byte) error {
	err := os.MkdirAll(cs.dir, 0o700)
	if err == nil {
		err = renameio.WriteFile(cs.path(c), content, 0o600, renameio.WithTempDir(cs.dir))
	}
	if err == nil {
		cs.setSize(c, int64(len(content)))
	}
	return err
}

func (cs *chunks) remove(c chunk) {
	_ = os.Remove(cs.path(c)) // one that stays is found at the next start
	cs.setSize(c, -1)
}

func (cs *chunks) removeAll(p record.Pointer) {
	for c := range chunksOf(p) {
		cs.remove(c)
	}
}

// keepOnly removes the others.
func (cs *chunks) keepOnly(wanted map[chunk]int64) {
	var others []chunk
	cs.mu.RLock()
	for c := range cs.sizes {
		if _, ok := wanted[c]; !ok {
			others = append(others, c)
		}
	}
	cs.mu.RUnlock()
	for _, c := range others {
		cs.remove(c)
	}
}
