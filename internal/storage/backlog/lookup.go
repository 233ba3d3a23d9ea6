package backlog

import (
	"bytes"
	"context"
	"slices"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Search asks for records by key and by id.
type Search struct {
	Topic string
	Keys  [][]byte // an empty one matches nothing
	IDs   []record.ID
	// KeysMeanWaiting passes over records that have a key but have gone out.
	KeysMeanWaiting bool
	// ReadByID reads the records that are found by id too.
	ReadByID bool
	// Tag, if set, passes over a message that has taken the id of one with this tag.
	Tag string
}

// Matches is what a search found.
type Matches struct {
	Lookup *logv1.Lookup // for a command
	// Last is the records of the message that was scheduled last, among those that had to be read:
	// all that were found by key, and those found by id if the search asks. They may be cold.
	Last []record.Record
}

// hit is an entry of a ledger's table. By key it may be another key with the same hash.
type hit struct {
	bucket *pinned
	item   int
	byID   bool
	at     record.Position
	read   bool // whether its record is needed
}

// Find searches the ledgers, not the mutable bucket. It reads filters and
// tables, and then only the records that still count.
func (r *Reader) Find(ctx context.Context, q Search) (Matches, error) {
	found := Matches{Lookup: &logv1.Lookup{}}
	var topic *state.Topic
	var buckets pins
	defer buckets.release()
	var ids []record.ID
	var idItems []int
	err := r.view(q.Topic, func(t *state.Topic) {
		topic = t
		found.Lookup.Incarnation, found.Lookup.MutableSlot = t.Incarnation, t.Mutable.FirstSlot
		seen := map[record.ID]bool{}
		for i, id := range q.IDs {
			if (!t.Settings.CallerIds || t.HoldsID(id)) && !seen[id] {
				seen[id] = true
				ids, idItems = append(ids, id), append(idItems, i)
			}
		}
		for _, b := range t.Buckets {
			if len(ids) > 0 || len(q.Keys) > 0 && b.Keyed {
				r.pin(&buckets, b)
			}
		}
	})
	if err != nil || len(buckets) == 0 {
		return found, err
	}

	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	hits, err := probe(ctx, buckets, q.Keys, ids, idItems)
	if err != nil || len(hits) == 0 {
		return found, err
	}
	var retains bool
	r.store.View(func(*state.State) {
		retains = topic.Retains()
		for i, h := range hits {
			// What has gone out may be a copy, and history needs its origin.
			hits[i].read = !h.byID || q.ReadByID || q.Tag != "" && topic.Settings.CallerIds || retains && !topic.IsWaiting(h.at.Slot)
		}
		hits = slices.DeleteFunc(hits, func(h hit) bool {
			return !topic.Holds(h.at.Slot) || q.KeysMeanWaiting && !h.byID && !topic.IsWaiting(h.at.Slot)
		})
	})
	return found, found.confirm(ctx, q, hits, retains)
}

func probe(ctx context.Context, buckets pins, keys [][]byte, ids []record.ID, idItems []int) (hits []hit, err error) {
	hashes, keyItems := make([]uint64, 0, len(keys)), make([]int, 0, len(keys))
	first := make(map[uint64]int, len(keys)) // a repeated key would multiply its hits
	for i, key := range keys {
		hash := record.HashKey(key)
		if j, seen := first[hash]; len(key) > 0 && (!seen || !bytes.Equal(key, keys[j])) {
			first[hash], hashes, keyItems = i, append(hashes, hash), append(keyItems, i)
		}
	}
	for n := range buckets {
		b := &buckets[n]
		if len(hashes) > 0 && b.Keyed {
			err = b.ledger.FindKeys(ctx, hashes, func(i int, at record.Position) { hits = append(hits, hit{bucket: b, item: keyItems[i], at: at}) })
		}
		if err == nil && slices.ContainsFunc(ids, func(id record.ID) bool { return b.StartLedger <= id.Ledger && id.Ledger <= b.EndLedger }) {
			err = b.ledger.FindIDs(ctx, ids, func(i int, at record.Position) {
				hits = append(hits, hit{bucket: b, item: idItems[i], byID: true, at: at})
			})
		}
		if err != nil {
			return nil, b.explain(err)
		}
	}
	return hits, nil
}

func (m *Matches) confirm(ctx context.Context, q Search, hits []hit, retains bool) (err error) {
	for _, h := range hits {
		r := record.Record{Position: h.at}
		if !h.read {
			r.ID = q.IDs[h.item]
		} else if r, err = h.bucket.get(ctx, h.at); err != nil {
			return err
		}
		if !h.byID && !bytes.Equal(r.Body.Key(), q.Keys[h.item]) || h.read && q.Tag != "" && !r.Body.HasTag(q.Tag) {
			continue
		}
		found := state.FoundIn(retains, h.item, &r)
		found.ById = h.byID
		m.Lookup.Found = append(m.Lookup.Found, found)
		switch {
		case r.Body == nil:
		case len(m.Last) > 0 && m.Last[0].ID == r.ID:
			m.Last = append(m.Last, r)
		case len(m.Last) == 0 || m.Last[0].Origin < r.Origin:
			m.Last = append(m.Last[:0], r)
		}
	}
	return nil
}
