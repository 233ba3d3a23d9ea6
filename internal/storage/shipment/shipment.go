// Package shipment is what a cluster ships to the object store, so that it can be rebuilt from there:
//
//	clusters/<cluster>                                               that it ships, and its source
//	<cluster>/fence                                                  who was promoted in its place
//	<cluster>/group-<n>/shipped/head                                 how far the group has shipped
//	<cluster>/group-<n>/shipped/<generation>-<index>-<time>.base     a snapshot, whose ledgers lie in ../ledgers/
//	<cluster>/group-<n>/shipped/<generation>-<first>-<last>-<time>.log   a segment: committed entries
//
// A generation is a log without a gap. Only a head is ever replaced, and it is written after what it
// names. Segments may overlap, since a deposed leader ships the same entries as its successor.
// Bases and segments are framed as backups are. The rest is JSON. Times are Unix nanoseconds.
package shipment

import (
	"bytes"
	"context"
	"encoding/json"
	"errors"
	"fmt"
	"io"

	"github.com/morrow/morrow/internal/storage/objectstore"
)

// ErrDamaged means that an object is missing, or is not what was written.
var ErrDamaged = errors.New("the shipment is damaged")

// maxJSONBytes is far more than a head takes.
const maxJSONBytes = 1 << 20

// Group is what one Raft group of one cluster has shipped.
type Group struct {
	Objects *objectstore.Store
	Cluster string
	Number  uint32
}

func (g Group) prefix() string { return objectstore.Group(g.Cluster, g.Number) + "shipped/" }

// Head says that a generation has a base, and every entry from there up to Index.
type Head struct {
	Generation int64 `json:"generation"`
	// Index and Term are those of the last entry.
	Index uint64 `json:"index"`
	Term  uint64 `json:"term"`
	// At is a time before which no later entry was answered.
	At int64 `json:"at"`
	// Final says that the cluster is fenced, and no later entry is about a topic.
	Final bool `json:"final,omitempty"`
	// Recent are the last few segments, which spare a standby a listing.
	Recent []Segment `json:"recent"`
}

// Head fails with objectstore.ErrNotFound if the group has shipped nothing.
func (g Group) Head(ctx context.Context) (head Head, err error) {
	key := g.prefix() + "head"
	if err = getJSON(ctx, g.Objects, key, &head); err == nil && (head.Generation <= 0 || head.Index == 0) {
		err = damaged(key, errors.New("a field is missing"))
	}
	if err != nil {
		return Head{}, err
	}
	return head, nil
}

// PutHead replaces the head.
func (g Group) PutHead(ctx context.Context, head Head) error {
	return putJSON(ctx, g.Objects, g.prefix()+"head", head)
}

func getJSON[T Head | marker | Fence](ctx context.Context, objects *objectstore.Store, key string, into *T) error {
	content, err := objects.Get(ctx, key, 0, -1)
	if err != nil {
		return err
	}
	defer content.Close()
	text, err := io.ReadAll(io.LimitReader(content, maxJSONBytes))
	if err != nil {
		return err
	}
	return damaged(key, json.Unmarshal(text, into))
}

func putJSON[T Head | marker | Fence](ctx context.Context, objects *objectstore.Store, key string, content T) error {
	text, err := json.Marshal(content)
	if err != nil {
		return err
	}
	return objects.Put(ctx, key, bytes.NewReader(text))
}

// damaged blames an object for an error in reading it, unless the store was at fault.
func damaged(key string, err error) error {
	if err == nil || errors.Is(err, objectstore.ErrUnavailable) {
		return err
	}
	return fmt.Errorf("%w: %s: %s", ErrDamaged, key, err.Error())
}
