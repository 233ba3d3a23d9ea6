package state

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/RoaringBitmap/roaring/v2/roaring64"

	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Snapshot is the state at one moment. It refers to ledgers by bucket id only.
// Equal states encode to equal bytes.
type Snapshot struct {
	head     *logv1.StateImage
	topics   []topicSnapshot
	requests []*logv1.RequestImage
}

// topicSnapshot leaves for Encode whatever need not hold up Apply.
type topicSnapshot struct {
	image   *logv1.TopicImage
	mutable []record.Record
}

// Snapshot copies what later entries may change, and shares the rest.
func (s *State) Snapshot() *Snapshot {
	sn := &Snapshot{head: &logv1.StateImage{
		Format: s.format.Field(), ClusterId: s.clusterID, Members: s.members, Hosts: s.hosts,
		LastLedger: s.lastLedger, LastBucket: s.lastBucket, LastRevision: s.lastRevision,
		Topics: uint64(len(s.topics)), Requests: uint64(len(s.requests.queue)),
	}}
	for _, q := range s.Quotas() {
		sn.head.Quotas = append(sn.head.Quotas, &logv1.PutQuota{Scope: q.Scope, MaxPending: q.MaxPending})
	}
	for _, t := range s.topics {
		mutable := make([]record.Record, 0, t.Mutable.Held)
		for r := range t.Mutable.From(0) {
			mutable = append(mutable, *r)
		}
		sn.topics = append(sn.topics, topicSnapshot{t.image(), mutable})
	}
	sn.requests = make([]*logv1.RequestImage, len(s.requests.queue))
	for i, r := range s.requests.queue {
		sn.requests[i] = r.image
	}
	return sn
}

func (t *Topic) image() *logv1.TopicImage {
	image := &logv1.TopicImage{
		Name: t.Name, Incarnation: t.Incarnation, Revision: t.Revision, Settings: t.Settings,
		NextSlot: t.nextSlot, NextId: LogID(t.nextID), TopLedger: t.Mutable.topLedger, MutableSlot: t.Mutable.FirstSlot,
		Waiting: encodeSlots(&t.waiting.bits), WaitingIds: t.waitingIDs.image(), Expired: t.Expired,
	}
	for _, b := range t.Buckets {
		image.Buckets = append(image.Buckets, &logv1.BucketImage{
			Id: b.ID, FirstSlot: b.FirstSlot, LastSlot: b.LastSlot, StartLedger: b.StartLedger, EndLedger: b.EndLedger,
			FirstDue: b.FirstDue, LastDue: b.LastDue, Stored: b.Stored, Held: b.Held, Keyed: b.Keyed, Node: b.Node, Epoch: b.Epoch,
		})
	}
	for _, sub := range t.Subscriptions {
		image.Subscriptions = append(image.Subscriptions, sub.image())
	}
	return image
}

func (sub *Subscription) image() *logv1.SubscriptionImage {
	image := &logv1.SubscriptionImage{
		Name: sub.Name, Incarnation: sub.Incarnation, Revision: sub.Revision, Settings: sub.Settings,
		Owed: encodeSlots(&sub.owed.bits), OwedIds: sub.owedIDs.image(), Consumer: sub.consumer, ConsumerSeen: sub.consumerSeen,
	}
	for slot, l := range sub.leases.open {
		lease := &logv1.LeaseImage{Slot: slot, Due: l.Due, End: l.End, Number: l.Number, Attempt: l.Attempt, Lane: l.Lane}
		if l.ID != (record.ID{}) {
			lease.Id = LogID(l.ID)
		}
		image.Leases = append(image.Leases, lease)
	}
	for lane, members := range sub.lanes.members {
		open := &logv1.LaneImage{Lane: lane}
		for _, at := range members {
			open.Slots, open.Dues = append(open.Slots, at.Slot), append(open.Dues, at.Due)
		}
		image.Lanes = append(image.Lanes, open)
	}
	for _, p := range sub.acked {
		acked := &logv1.AckedImage{Start: p.start, Numbers: slices.Sorted(maps.Keys(p.byNumber))}
		for _, number := range acked.Numbers {
			acked.Slots = append(acked.Slots, encodeSlots(p.byNumber[number]))
		}
		image.Acked = append(image.Acked, acked)
	}
	return image
}

func encodeSlots(slots *roaring64.Bitmap) []byte {
	encoded, _ := slots.ToBytes() // it writes to memory
	return encoded
}

func (s idSet) image() []*logv1.LedgerEntries {
	var image []*logv1.LedgerEntries
	for _, ledger := range slices.Sorted(maps.Keys(s)) {
		entries, _ := s[ledger].ToBytes() // it writes to memory
		image = append(image, &logv1.LedgerEntries{Ledger: ledger, Entries: entries})
	}
	return image
}

// Encode writes the snapshot in the layout that snapshot.proto gives.
func (sn *Snapshot) Encode(w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)
	if err := writeImage(out, sn.head); err != nil {
		return err
	}
	slices.SortFunc(sn.topics, func(a, b topicSnapshot) int { return cmp.Compare(a.image.Name, b.image.Name) })
	for _, t := range sn.topics {
		if err := t.encode(out); err != nil {
			return err
		}
	}
	for _, r := range sn.requests {
		if err := writeImage(out, r); err != nil {
			return err
		}
	}
	return out.Flush()
}

func (t topicSnapshot) encode(w io.Writer) error {
	for _, sub := range t.image.Subscriptions {
		slices.SortFunc(sub.Leases, func(a, b *logv1.LeaseImage) int { return cmp.Compare(a.Slot, b.Slot) })
		slices.SortFunc(sub.Lanes, func(a, b *logv1.LaneImage) int { return cmp.Compare(a.Lane, b.Lane) })
	}
	t.image.MutableRecords = record.AppendAll(nil, t.mutable)
	defer func() { t.image.MutableRecords = nil }()
	return writeImage(w, t.image)
}

func writeImage(w io.Writer, image interface{ MarshalVT() ([]byte, error) }) error {
	encoded, err := image.MarshalVT()
	if err != nil {
		return err
	}
	if _, err := w.Write(binary.AppendUvarint(nil, uint64(len(encoded)))); err != nil {
		return err
	}
	_, err = w.Write(encoded)
	return err
}
