package state

import (
	"maps"
	"sync/atomic"
)

// sharing marks memory that a snapshot holds too, and that Apply must copy before
// it writes. Readers may set it side by side.
type sharing uint32

func (s *sharing) set() { atomic.StoreUint32((*uint32)(s), 1) }

// clear is for Apply. It reports whether the memory was shared.
func (s *sharing) clear() bool {
	shared := *s != 0
	*s = 0
	return shared
}

// pages is a copy-on-write map, for whatever grows with the backlog. After share,
// a write copies the list of pages and then only the pages that it touches.
// The zero value is empty.
//
// Roaring's own copy-on-write does not serve: its 64-bit type copies 2^32 values
// at the first write, and a Clone writes to the bitmap that it copies.
type pages[K comparable, P any] struct {
	byKey  map[K]page[P]
	epoch  uint64 // a page of an earlier epoch is shared
	shared sharing
}

type page[P any] struct {
	content P
	epoch   uint64
}

// share returns the pages as they are now, to be read at any time.
func (p *pages[K, P]) share() pages[K, P] {
	p.shared.set()
	return pages[K, P]{byKey: p.byKey, epoch: p.epoch, shared: 1}
}

// get returns a page to be read, or the zero P.
func (p *pages[K, P]) get(key K) P { return p.byKey[key].content }

// all returns every page, to be read, in no order.
func (p *pages[K, P]) all() []P {
	all := make([]P, 0, len(p.byKey))
	for _, each := range p.byKey {
		all = append(all, each.content)
	}
	return all
}

// edit returns a page to be changed. Clone is given the zero P for a new one.
func (p *pages[K, P]) edit(key K, clone func(P) P) P {
	p.own()
	found, ok := p.byKey[key]
	if !ok || found.epoch != p.epoch {
		found = page[P]{clone(found.content), p.epoch}
		p.byKey[key] = found
	}
	return found.content
}

func (p *pages[K, P]) drop(key K) {
	p.own()
	if delete(p.byKey, key); len(p.byKey) == 0 {
		p.byKey = nil // a map never gives memory back
	}
}

func (p *pages[K, P]) own() {
	if p.shared.clear() || p.byKey == nil {
		p.byKey, p.epoch = cloneMap(p.byKey), p.epoch+1
	}
}

// cloneMap never returns nil.
func cloneMap[K comparable, V any](m map[K]V) map[K]V {
	if m == nil {
		return map[K]V{}
	}
	return maps.Clone(m)
}

// tablePages is how many pages a table of leases or lanes is spread over.
const tablePages = 256
