package peer

import (
	"cmp"
	"maps"
	"slices"
	"sync"
)

const maxBookEntries = 1024

// book knows where nodes have moved since they joined.
type book struct {
	mu      sync.Mutex
	entries map[string]whereabouts
	// recorded is what the cluster has agreed on. It outlasts a restart.
	recorded map[string]string
}

type whereabouts struct {
	// reached comes first for as long as it works, so that a copy of a node's
	// folder, started elsewhere, does not draw its traffic away.
	reached string
	claimed string
}

// Learn notes where a node of this cluster says that it listens.
func (p *Port) Learn(n Node) {
	p.book.update(n, func(w *whereabouts) { w.claimed = n.Address })
}

// Record keeps the addresses of the members, in the data folder too.
func (p *Port) Record(members []Node) error {
	addresses := map[string]string{}
	for _, n := range members {
		addresses[n.Key()] = n.Address
	}
	p.book.mu.Lock()
	same := maps.Equal(addresses, p.book.recorded)
	p.book.recorded = addresses
	p.book.mu.Unlock()
	if same {
		return nil
	}
	return p.cfg.Folder.SavePeers(addresses)
}

// Recorded returns the node at its recorded address, if it has one.
func (p *Port) Recorded(n Node) Node {
	p.book.mu.Lock()
	defer p.book.mu.Unlock()
	n.Address = cmp.Or(p.book.recorded[n.Key()], n.Address)
	return n
}

func (b *book) reached(n Node) {
	b.update(n, func(w *whereabouts) { w.reached = n.Address })
}

func (b *book) missed(n Node) {
	b.update(n, func(w *whereabouts) {
		if w.reached == n.Address {
			w.reached = ""
		}
	})
}

func (b *book) update(n Node, edit func(*whereabouts)) {
	if n.ID == "" {
		return
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if b.entries == nil || len(b.entries) > maxBookEntries {
		b.entries = map[string]whereabouts{}
	}
	w := b.entries[n.Key()]
	edit(&w)
	b.entries[n.Key()] = w
}

// addresses lists where to try, in order. There is at least one.
func (b *book) addresses(n Node) []string {
	b.mu.Lock()
	w := b.entries[n.Key()]
	n.Address = cmp.Or(b.recorded[n.Key()], n.Address)
	b.mu.Unlock()
	var list []string
	for _, address := range []string{w.reached, w.claimed} {
		if address != "" && !slices.Contains(list, address) {
			list = append(list, address)
		}
	}
	if !slices.Contains(list, n.Address) {
		list = append(list, n.Address)
	}
	return list
}
