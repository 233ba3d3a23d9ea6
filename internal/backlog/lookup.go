package backlog

import (
	"bytes"
	"context"
	"slices"

	"github.com/morrow/morrow/internal/record"
	"github.com/morrow/morrow/internal/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Search asks for records by key and by id.
type Search struct {
	Topic string
	Keys  [][]byte // an empty one matches nothing
	IDs   []record.ID
	// KeysMeanWaiting passes over records that have a key but have gone out.
	KeysMeanWaiting bool
	// Copy keeps the records that are found.
	Copy bool
}

// Matches is what a search found.
type Matches struct {
	Lookup  *logv1.Lookup // for a command
	Records []record.Record
}

// hit is an entry of a ledger's table. By key it may be another key with the same hash.
type hit struct {
	bucket *pinned
	item   int
	byID   bool
	at     record.Position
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
		for i, id := range q.IDs {
			if !t.Settings.CallerIds || t.HoldsID(id) {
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
	r.store.View(func(*state.State) {
		hits = slices.DeleteFunc(hits, func(h hit) bool {
			return !topic.Holds(h.at.Slot) || q.KeysMeanWaiting && !h.byID && !topic.IsWaiting(h.at.Slot)
		})
	})
	return found, found.confirm(ctx, q, hits)
}

func probe(ctx context.Context, buckets pins, keys [][]byte, ids []record.ID, idItems []int) (hits []hit, err error) {
	hashes, keyItems := make([]uint64, 0, len(keys)), make([]int, 0, len(keys))
	for i, key := range keys {
		if len(key) > 0 {
			hashes, keyItems = append(hashes, record.HashKey(key)), append(keyItems, i)
		}
	}
	for n := range buckets {
		b := &buckets[n]
		if len(hashes) > 0 && b.Keyed {
			err = b.ledger.FindKeys(ctx, hashes, func(i int, at record.Position) { hits = append(hits, hit{b, keyItems[i], false, at}) })
		}
		if err == nil && slices.ContainsFunc(ids, func(id record.ID) bool { return b.StartLedger <= id.Ledger && id.Ledger <= b.EndLedger }) {
			err = b.ledger.FindIDs(ctx, ids, func(i int, at record.Position) { hits = append(hits, hit{b, idItems[i], true, at}) })
		}
		if err != nil {
			return nil, b.explain(err)
		}
	}
	return hits, nil
}

func (m *Matches) confirm(ctx context.Context, q Search, hits []hit) (err error) {
	for _, h := range hits {
		r := record.Record{Position: h.at}
		if h.byID && !q.Copy {
			r.ID = q.IDs[h.item]
		} else if r, err = h.bucket.get(ctx, h.at); err != nil {
			return err
		}
		if !h.byID && !bytes.Equal(r.Body.Key(), q.Keys[h.item]) {
			continue
		}
		found := state.FoundAt(h.item, &r)
		found.ById = h.byID
		m.Lookup.Found = append(m.Lookup.Found, found)
		if q.Copy {
			m.Records = append(m.Records, detached(r))
		}
	}
	return nil
}
