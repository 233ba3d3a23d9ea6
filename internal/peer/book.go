package peer

import (
	"slices"
	"sync"
)

const maxBookEntries = 1024

// book knows where nodes have moved since their addresses were recorded.
type book struct {
	mu      sync.Mutex
	entries map[[2]string]whereabouts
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
		b.entries = map[[2]string]whereabouts{}
	}
	key := [2]string{n.ID, n.Disk}
	w := b.entries[key]
	edit(&w)
	b.entries[key] = w
}

// addresses lists where to try, in order. There is at least one.
func (b *book) addresses(n Node) []string {
	b.mu.Lock()
	w := b.entries[[2]string{n.ID, n.Disk}]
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
