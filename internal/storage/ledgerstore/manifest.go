package ledgerstore

import (
	"context"
	"fmt"
	"hash/crc32"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/storage/ledger"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
)

// Pin keeps ledgers from being deleted until Release.
type Pin struct {
	store *Store
	// Guarded by the store's lock.
	entries  []*entry
	released bool
	manifest *ledgerv1.Manifest // without its merges, while plans has any
	plans    []record.Plan
}

// Pin keeps buckets of the registry for a snapshot. It does no I/O.
func (s *Store) Pin(buckets []uint64) *Pin {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &Pin{store: s}
	entries := make([]*entry, len(buckets))
	for i, bucket := range buckets {
		entries[i] = s.expect(bucket)
	}
	p.hold(entries)
	return p
}

// Retain keeps a manifest's files, whether they are here or yet to arrive.
func (s *Store) Retain(m *ledgerv1.Manifest) *Pin {
	s.mu.Lock()
	defer s.mu.Unlock()
	p := &Pin{store: s, manifest: m}
	entries := make([]*entry, len(m.GetFiles()))
	for i, f := range m.GetFiles() {
		entries[i] = s.entry(f.GetBucket())
	}
	p.hold(entries)
	return p
}

// hold replaces what the pin keeps. It needs the lock.
func (p *Pin) hold(entries []*entry) {
	for _, e := range entries {
		e.refs++
		e.pins++
	}
	for _, e := range p.entries {
		e.pins--
	}
	p.store.unref(p.entries...)
	p.entries = entries
}

// Release can be repeated.
func (p *Pin) Release() {
	p.store.mu.Lock()
	defer p.store.mu.Unlock()
	p.hold(nil)
	p.released = true
}

// Manifest waits until the sealed buckets are durable. It waits for no merge: one
// that is not built is listed as its recipe and its inputs. From then on the pin
// keeps the manifest's files. The version is that of the state that lists the buckets.
func (p *Pin) Manifest(ctx context.Context, version format.Version) (*ledgerv1.Manifest, error) {
	var (
		listed   *ledgerv1.Manifest
		plans    []record.Plan
		released bool
	)
	err := p.store.await(ctx, func() bool {
		if released = p.released; !released && p.manifest == nil && !slices.ContainsFunc(p.entries, (*entry).sealing) {
			p.list()
		}
		listed, plans = p.manifest, p.plans
		return released || listed != nil
	})
	if err != nil {
		return nil, fmt.Errorf("wait for sealed buckets to reach the disk: %w", err)
	}
	if released {
		return nil, fmt.Errorf("list ledgers: %w", errReleased)
	}
	m := &ledgerv1.Manifest{Version: uint32(version), Buckets: listed.GetBuckets(), Files: listed.GetFiles(), Merges: listed.GetMerges()}
	for _, plan := range plans {
		keep, err := plan.Keep.MarshalBinary()
		if err != nil {
			return nil, err
		}
		m.Merges = append(m.Merges, &ledgerv1.Merge{
			Topic:  plan.Topic,
			Bucket: plan.Bucket, Inputs: plan.Inputs, Keep: keep, KeepChecksum: checksum(keep),
			TimeStep: plan.Cut.TimeStep, MaxRecords: int64(plan.Cut.MaxRecords), OffloadFrom: plan.OffloadFrom, Recall: plan.Recall,
		})
	}
	return m, nil
}

func checksum(b []byte) uint32 { return crc32.Checksum(b, crc32.MakeTable(crc32.Castagnoli)) }

// sealing reports whether any of e's records are only in memory.
func (e *entry) sealing() bool {
	return e.recipe != nil && (e.recipe.sealed != nil || slices.ContainsFunc(e.recipe.inputs, (*entry).sealing))
}

// list needs the lock.
func (p *Pin) list() {
	p.manifest = &ledgerv1.Manifest{}
	var (
		files []*entry
		add   func(*entry)
	)
	listed := map[*entry]bool{} // two merges may share an input
	add = func(e *entry) {
		if listed[e] {
			return
		}
		listed[e] = true
		if e.recipe == nil {
			files = append(files, e)
			p.manifest.Files = append(p.manifest.Files, &ledgerv1.File{Bucket: e.bucket, Size: e.size, Topic: e.topic})
			return
		}
		for _, in := range e.recipe.inputs {
			add(in)
		}
		p.plans = append(p.plans, e.recipe.plan)
	}
	for _, e := range p.entries {
		p.manifest.Buckets = append(p.manifest.Buckets, e.bucket)
		add(e)
	}
	p.hold(files)
}

// Missing lists the manifest's files that are absent or known to be damaged.
// Retain the manifest first, or the others may go.
func (s *Store) Missing(m *ledgerv1.Manifest) (buckets []uint64) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, f := range m.GetFiles() {
		if e := s.entries[f.GetBucket()]; e == nil || !e.built || e.damage != nil {
			buckets = append(buckets, f.GetBucket())
		}
	}
	return buckets
}

// Restore makes the registry exactly the manifest's. It reads no file, and one
// that is missing counts as damaged. If it fails, nothing has changed.
func (s *Store) Restore(m *ledgerv1.Manifest) error {
	plans, err := parsePlans(m)
	if err != nil {
		return err
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	var held []*entry
	hold := func(e *entry) *entry {
		e.refs++
		held = append(held, e)
		return e
	}
	for _, e := range s.entries {
		if e.live {
			hold(e).live = false
		}
	}
	for _, f := range m.GetFiles() {
		e := hold(s.expect(f.GetBucket()))
		if e.topic = f.GetTopic(); !e.onDisk {
			e.size = f.GetSize()
		}
	}
	for _, plan := range plans {
		hold(s.plan(plan))
	}
	for _, bucket := range m.GetBuckets() {
		s.expect(bucket).live = true
	}
	s.unref(held...)
	return nil
}

func parsePlans(m *ledgerv1.Manifest) ([]record.Plan, error) {
	if v := format.Version(m.GetVersion()); v > format.Latest {
		return nil, fmt.Errorf("%w: the manifest has version %d and this build reads up to %d; upgrade this node", ledger.ErrNewer, v, format.Latest)
	}
	var plans []record.Plan
	for _, merge := range m.GetMerges() {
		// Roaring's reader can end the process on damaged input.
		if checksum(merge.GetKeep()) != merge.GetKeepChecksum() || len(merge.GetInputs()) == 0 {
			return nil, fmt.Errorf("the manifest's recipe for bucket %d is damaged", merge.GetBucket())
		}
		keep := roaring64.New()
		if err := keep.UnmarshalBinary(merge.GetKeep()); err != nil {
			return nil, fmt.Errorf("the manifest's recipe for bucket %d: %w", merge.GetBucket(), err)
		}
		plans = append(plans, record.Plan{
			Topic:  merge.GetTopic(),
			Bucket: merge.GetBucket(), Inputs: merge.GetInputs(), Keep: keep,
			Cut:  record.Cut{TimeStep: merge.GetTimeStep(), MaxRecords: int(merge.GetMaxRecords())},
			Move: record.Move{OffloadFrom: merge.GetOffloadFrom(), Recall: merge.GetRecall()},
		})
	}
	return plans, nil
}
