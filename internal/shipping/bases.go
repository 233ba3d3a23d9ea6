package shipping

import (
	"context"
	"errors"
	"maps"
	"math/rand/v2"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/storage/shipment"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
)

const (
	// A base is due once the log after the last is as large as that, and at least this. So a restore
	// reads at most about twice what the group holds, and bases cost no more than the log does.
	minLogBytes = 256 << 20
	// maxBaseAge bounds the segments that a restore reads.
	maxBaseAge = time.Hour
	// clockSlack is how far the clocks of two leaders may differ.
	clockSlack = 4 * time.Second
)

// retained is the ledgers that the bases in the store need.
type retained struct {
	// listed are in their manifests.
	listed map[uint64]bool
	// A state has cold payloads only in ledgers that had no tombstone then. The oldest is from this time.
	since time.Time
}

func (r *replica) keeps(ledger uint64, tombstone time.Time) bool {
	known := r.retained.Load()
	return known == nil || known.listed[ledger] || !tombstone.Before(known.since.Add(-clockSlack))
}

// bases is what a generation knows of those in the store.
type bases struct {
	*generation
	contents map[shipment.Base]shipment.Contents
	newest   shipment.Base // of this generation; zero if it has none
	listedAt time.Time     // zero if a listing is due
}

// tendBases ships a base when one is due, and deletes what is no longer kept.
func (g *generation) tendBases(ctx context.Context) {
	b := &bases{generation: g}
	step := min(g.config.Every, time.Second)
	for wait := time.Duration(0); pause.For(ctx, wait, nil); {
		err := b.tend(ctx)
		if g.warn(ctx, err); err == nil {
			wait = step
		} else {
			// Each try at a base takes a snapshot.
			wait, b.listedAt = min(max(2*wait, step), 10*step), time.Time{}
		}
	}
}

func (b *bases) tend(ctx context.Context) (err error) {
	age := min(b.config.Keep/2, maxBaseAge)
	var expired shipment.Listing
	if b.listedAt.IsZero() || b.config.Now().Sub(b.listedAt).Abs() >= age/2 {
		if expired, err = b.list(ctx); err != nil {
			return err
		}
		// A store that refuses deletions must still get bases.
		b.warn(ctx, b.Delete(ctx, expired))
		b.retain()
	}
	large := b.logBytes.Load() >= max(minLogBytes, b.contents[b.newest].Bytes)
	old := b.config.Now().Sub(time.Unix(0, b.newest.At)) >= age
	if b.newest == (shipment.Base{}) || b.store.Applied() > b.newest.Index && (large || old) {
		b.listedAt = time.Time{}
		return b.putBase(ctx)
	}
	return nil
}

// list learns what is kept, and returns the rest.
func (b *bases) list(ctx context.Context) (expired shipment.Listing, err error) {
	listing, err := b.List(ctx)
	if err == nil && b.Number == 0 {
		err = shipment.Announce(ctx, b.Objects, b.Cluster, b.store.Folder().Identity().Source, b.config.Now())
	}
	if err != nil {
		return expired, err
	}
	// This proves that no later leader has written any of it, and that the clock can be trusted.
	_, now, err := b.mark(ctx)
	if err != nil {
		return expired, err
	}
	kept, expired := listing.Split(b.number, now-int64(b.config.Keep))
	contents, newest := map[shipment.Base]shipment.Contents{}, shipment.Base{}
	for _, base := range slices.Backward(kept.Bases) {
		known, ok := b.contents[base]
		if !ok {
			if known, err = b.Contents(ctx, base); errors.Is(err, shipment.ErrDamaged) {
				b.warn(ctx, err)
				continue
			} else if err != nil {
				return shipment.Listing{}, err
			}
		}
		if contents[base] = known; base.Generation == b.number {
			newest = base
		}
	}
	if b.contents, b.newest, b.listedAt = contents, newest, time.Unix(0, now); newest != (shipment.Base{}) {
		b.setBased()
	}
	b.logBytes.Store(kept.BytesAfter(newest))
	return expired, nil
}

// retain tells the cold tier what the bases in contents need.
func (b *bases) retain(more ...shipment.Contents) {
	r := &retained{listed: map[uint64]bool{}, since: b.config.Now()}
	// The only base of an idle group is its state now.
	idle := len(b.contents) == 1 && len(more) == 0 && b.store.Applied() == b.newest.Index
	for _, c := range slices.AppendSeq(more, maps.Values(b.contents)) {
		if since := time.Unix(0, c.Since); since.Before(r.since) && !idle {
			r.since = since
		}
		for _, ledger := range c.Ledgers {
			r.listed[ledger] = true
		}
	}
	b.retained.Store(r)
}

func (b *bases) putBase(ctx context.Context) error {
	_, since, err := b.mark(ctx)
	if err != nil {
		return err
	}
	snapshot, err := b.store.TakeSnapshot()
	if err != nil {
		return err
	}
	defer snapshot.Close()
	base := shipment.Base{Generation: b.number, Index: snapshot.Index, At: b.config.Now().UnixNano()}
	contents := shipment.Contents{Since: since, Bytes: snapshot.Size}
	for _, f := range snapshot.Ledgers {
		contents.Ledgers, contents.Bytes = append(contents.Ledgers, f.Bucket), contents.Bytes+f.Size
	}
	b.retain(contents)
	if err := b.putLedgers(ctx, snapshot.Ledgers); err != nil {
		return err
	}
	if err := b.PutBase(ctx, base, contents, snapshot); err != nil {
		return err
	}
	b.contents[base] = contents
	b.setBased()
	return nil
}

// putLedgers trusts those of the last base that the store still lists, but for one, which is read and mended.
func (b *bases) putLedgers(ctx context.Context, files []*ledgerv1.File) error {
	if len(files) == 0 {
		return nil
	}
	stored, err := b.store.Cold().Stored(ctx)
	if err != nil {
		return err
	}
	shipped, sample := slices.Sorted(slices.Values(b.contents[b.newest].Ledgers)), rand.IntN(len(files))
	for i, f := range files {
		if _, found := slices.BinarySearch(shipped, f.Bucket); !found || stored[f.Bucket] != f.Size || i == sample {
			if _, err := b.store.Cold().Upload(ctx, f.Bucket); err != nil {
				return err
			}
		}
	}
	return nil
}
