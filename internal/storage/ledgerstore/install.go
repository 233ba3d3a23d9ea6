package ledgerstore

import (
	"context"
	"errors"
	"fmt"
	"runtime"

	"github.com/morrow/morrow/internal/storage/ledger"
)

// syncStep bounds a file's unsynced bytes, which the Raft log's next sync may
// have to wait for.
const syncStep = 8 << 20

// pacedWriter gives way to other work between writes, and stops with its context.
type pacedWriter struct {
	Writer
	ctx      context.Context
	unsynced int
}

func (w *pacedWriter) Write(b []byte) (int, error) {
	if err := w.ctx.Err(); err != nil {
		return 0, err
	}
	if w.unsynced >= syncStep {
		if err := w.Sync(); err != nil {
			return 0, err
		}
		w.unsynced = 0
	}
	runtime.Gosched()
	w.unsynced += len(b)
	return w.Writer.Write(b)
}

// install gives e a new, durable file. Either the caller holds a reference to
// e, or ctx is cancelled when e stops being needed.
func (s *Store) install(ctx context.Context, e *entry, write func(ledger.Destination) (int64, error)) error {
	temp := fmt.Sprintf("%d.%d%s", e.bucket, s.temps.Add(1), tempSuffix)
	size, err := s.writeTemp(ctx, temp, write)
	if err == nil {
		err = s.commit(ctx, e, temp, size)
	}
	if err != nil && s.config.Storage.Delete(temp) != nil {
		s.mu.Lock()
		defer s.mu.Unlock()
		s.deletes.add(job{
			wanted: func() bool { return true },
			run:    func(context.Context) error { return s.config.Storage.Delete(temp) },
		})
	}
	return err
}

func (s *Store) writeTemp(ctx context.Context, name string, write func(ledger.Destination) (int64, error)) (int64, error) {
	w, err := s.config.Storage.Create(name)
	if err != nil {
		return 0, err
	}
	size, err := write(&pacedWriter{Writer: w, ctx: ctx})
	if err == nil {
		err = w.Sync()
	}
	return size, errors.Join(err, w.Close())
}

func (s *Store) commit(ctx context.Context, e *entry, temp string, size int64) error {
	e.naming.Lock()
	defer e.naming.Unlock()
	s.mu.Lock()
	if err := ctx.Err(); err != nil {
		s.mu.Unlock()
		return err
	}
	e.refs++
	e.onDisk = true // even a failed rename may have happened
	s.mu.Unlock()

	err := s.config.Storage.Rename(temp, FileName(e.bucket))
	if err == nil {
		e.file.close() // it may be open on the damaged file that this replaces
		err = s.config.Storage.Sync()
	}

	s.mu.Lock()
	defer s.mu.Unlock()
	if err == nil {
		e.size = size
		e.setBuilt()
		s.dropRecipe(e)
		s.mend(e)
	}
	s.unref(e)
	return err
}
