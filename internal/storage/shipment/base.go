package shipment

import (
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/morrow/morrow/internal/storage/backup"
	"github.com/morrow/morrow/internal/storage/objectstore"
)

const baseName = "%d-%d-%d.base"

// The sections of a base.
const (
	contentsSection = iota
	snapshotSection
)

// Base is a snapshot of the state after the entry at Index.
type Base struct {
	Generation int64
	Index      uint64
	// At is a time at which the snapshot had been taken.
	At int64
}

func (b Base) name() string { return fmt.Sprintf(baseName, b.Generation, b.Index, b.At) }

// Contents is what can be known of a base without reading its snapshot.
type Contents struct {
	// Since is a time before which no later entry was answered.
	Since   int64    `json:"since"`
	Ledgers []uint64 `json:"ledgers"`
	// Bytes is the size of the snapshot and the ledgers.
	Bytes int64 `json:"bytes"`
}

// PutBase must follow the upload of its ledgers.
func (g Group) PutBase(ctx context.Context, b Base, contents Contents, snapshot io.Reader) error {
	from, to := io.Pipe()
	written := make(chan struct{})
	go func() {
		defer close(written)
		w := backup.NewWriter(to)
		err := errors.Join(w.Section(contentsSection), json.NewEncoder(w).Encode(contents), w.Section(snapshotSection))
		if err == nil {
			_, err = io.Copy(w, snapshot)
		}
		if err == nil {
			err = w.Close()
		}
		to.CloseWithError(err)
	}()
	err := g.Objects.Put(ctx, g.prefix()+b.name(), from)
	from.CloseWithError(err)
	<-written
	return err
}

// Contents reads only the start of a base.
func (g Group) Contents(ctx context.Context, b Base) (contents Contents, err error) {
	err = g.read(ctx, b.name(), func(_ uint64, content io.Reader) error {
		if err := json.NewDecoder(content).Decode(&contents); err != nil {
			return err
		}
		return errEnough
	})
	return contents, err
}

// Snapshot writes the file of a base's snapshot.
func (g Group) Snapshot(ctx context.Context, b Base, to io.Writer) error {
	var unwritable error
	err := g.read(ctx, b.name(), func(section uint64, content io.Reader) (err error) {
		if section == snapshotSection {
			from := &watchedReader{from: content}
			if _, err = io.Copy(to, from); from.err == nil {
				unwritable = err
			}
		}
		return err
	})
	if unwritable != nil {
		return unwritable
	}
	return err
}

// Ledger streams one that a base lists. The caller verifies and closes it.
func (g Group) Ledger(ctx context.Context, bucket uint64) (io.ReadCloser, error) {
	key := objectstore.Ledger(g.Cluster, g.Number, bucket)
	content, err := g.Objects.Get(ctx, key, 0, -1)
	return content, damaged(key, err)
}
