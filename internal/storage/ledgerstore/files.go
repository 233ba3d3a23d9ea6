package ledgerstore

import (
	"container/list"
	"io"
	"io/fs"
	"sync"
	"sync/atomic"
)

// filePool bounds the open files. Past its limit it closes one that has not
// been used lately, which opens again on its next use.
type filePool struct {
	storage Storage
	limit   int
	closed  atomic.Bool

	mu   sync.Mutex // taken after a pooledFile's
	open list.List  // of *pooledFile
}

// pooledFile is the ledger.File of one bucket.
type pooledFile struct {
	pool   *filePool
	bucket uint64
	used   atomic.Bool

	mu     sync.RWMutex // shared while the file or its mapping is in use
	file   File
	mapped []byte
	place  *list.Element
}

func (f *pooledFile) ReadAt(b []byte, offset int64) (int, error) {
	if err := f.use(unmapped); err != nil {
		return 0, err
	}
	defer f.mu.RUnlock()
	return f.file.ReadAt(b, offset)
}

func (f *pooledFile) Borrow(from int64) ([]byte, error) {
	if err := f.use(from); err != nil {
		return nil, err
	}
	return f.mapped, nil
}

func (f *pooledFile) Return() { f.mu.RUnlock() }

// unmapped is the offset to map from for a use that needs no mapping.
const unmapped = -1

// use returns with the file open and f.mu shared, unless it fails.
func (f *pooledFile) use(mapFrom int64) error {
	for {
		f.used.Store(true)
		f.mu.RLock()
		if f.file != nil && (mapFrom == unmapped || f.mapped != nil) {
			return nil
		}
		f.mu.RUnlock()
		f.pool.trim(f.pool.limit - 1)
		if err := f.open(mapFrom); err != nil {
			return err
		}
	}
}

func (f *pooledFile) open(mapFrom int64) error {
	f.mu.Lock()
	defer f.mu.Unlock()
	p := f.pool
	if f.file == nil {
		file, err := p.storage.Open(FileName(f.bucket))
		if err != nil {
			return err
		}
		p.mu.Lock()
		if p.closed.Load() {
			p.mu.Unlock()
			_ = file.Close()
			return fs.ErrClosed
		}
		f.file, f.place = file, p.open.PushBack(f)
		p.mu.Unlock()
	}
	if mapFrom != unmapped && f.mapped == nil {
		b, err := f.file.Map(mapFrom)
		if err != nil {
			return err
		}
		if len(b) == 0 {
			return io.ErrUnexpectedEOF
		}
		f.mapped = b
	}
	return nil
}

// close waits for those who are using the file.
func (f *pooledFile) close() {
	f.mu.Lock()
	defer f.mu.Unlock()
	if f.file == nil {
		return
	}
	_ = f.file.Close() // it was only read
	f.pool.mu.Lock()
	f.pool.open.Remove(f.place)
	f.pool.mu.Unlock()
	f.file, f.mapped, f.place = nil, nil, nil
}

// trim closes files until at most n are open.
func (p *filePool) trim(n int) {
	for f := p.victim(n); f != nil; f = p.victim(n) {
		f.close()
	}
}

func (p *filePool) victim(n int) *pooledFile {
	p.mu.Lock()
	defer p.mu.Unlock()
	if p.open.Len() <= n {
		return nil
	}
	for tries := p.open.Len(); ; tries-- {
		f := p.open.Front().Value.(*pooledFile)
		p.open.MoveToBack(p.open.Front())
		if !f.used.Swap(false) || tries == 0 {
			return f
		}
	}
}

func (p *filePool) close() {
	p.closed.Store(true)
	p.trim(0)
}
