package cold

import (
	"context"
	"errors"
	"fmt"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/morrow/morrow/internal/storage/objectstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Upload returns once the store has a bucket's ledger under this cluster's id, and has given the same bytes
// back. It writes nothing if they are there already. The ledger must be built.
func (t *Tier) Upload(ctx context.Context, bucket uint64) (size int64, err error) {
	if !t.HasStore() {
		return 0, errNoStore
	}
	file, size, err := t.config.Replica.Ledgers().Send(bucket)
	if err != nil {
		return 0, err
	}
	_ = file.Close()
	return size, t.publish(ctx, t.ownKey(bucket), size, func() (io.ReadCloser, error) {
		file, _, err := t.config.Replica.Ledgers().Send(bucket)
		return file, err
	})
}

// copyBorrowed puts another cluster's object under this one's id.
func (t *Tier) copyBorrowed(ctx context.Context, o *logv1.Object) error {
	return t.publish(ctx, t.ownKey(o.Number), o.Size, func() (io.ReadCloser, error) { return t.Stream(ctx, o) })
}

func (t *Tier) publish(ctx context.Context, key string, size int64, open func() (io.ReadCloser, error)) error {
	store := t.config.Objects
	stored, err := store.Size(ctx, key)
	if err != nil && !errors.Is(err, objectstore.ErrNotFound) {
		return err
	}
	readBack := func() (io.ReadCloser, error) { return store.Get(ctx, key, 0, -1) }
	if stored == size {
		want, failed := digest(open, discard)
		got, err := digest(readBack, discard)
		if err = errors.Join(failed, err); err != nil || got == want {
			return err
		}
	}
	want, err := digest(open, func(content io.Reader) error { return store.Put(ctx, key, content) })
	if err != nil {
		return err
	}
	got, err := digest(readBack, discard)
	if err == nil && got != want {
		return fmt.Errorf("the object store has given back other bytes than were written to %s", key)
	}
	return err
}

// digest hashes a stream as consume reads it.
func digest(open func() (io.ReadCloser, error), consume func(io.Reader) error) (xxh3.Uint128, error) {
	content, err := open()
	if err != nil {
		return xxh3.Uint128{}, err
	}
	defer content.Close()
	sum := xxh3.New()
	err = consume(io.TeeReader(content, sum))
	return sum.Sum128(), err
}

func discard(content io.Reader) error {
	_, err := io.Copy(io.Discard, content)
	return err
}
