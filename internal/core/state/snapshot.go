package state

import (
	"bufio"
	"cmp"
	"encoding/binary"
	"io"
	"maps"
	"slices"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Snapshot is the state at one moment. It refers to ledgers by bucket id only.
// It may be read while Apply runs, and by several goroutines.
type Snapshot struct {
	head     *logv1.StateImage
	topics   []*Topic
	requests []marshaler
}

// Snapshot encodes nothing, and its time does not grow with the backlog: whatever
// does is shared, and Apply copies the parts that it later changes.
func (s *State) Snapshot() *Snapshot {
	sn := &Snapshot{head: &logv1.StateImage{
		Format: s.format.Field(), ClusterId: s.clusterID, Members: s.members, Hosts: s.hosts,
		LastLedger: s.lastLedger, LastBucket: s.lastBucket, LastRevision: s.lastRevision, Objects: s.Objects(),
		Topics: uint64(len(s.topics)), Catalogue: s.catalogue, Share: s.share,
	}}
	for _, q := range s.Quotas() {
		sn.head.Quotas = append(sn.head.Quotas, &logv1.PutQuota{Scope: q.Scope, MaxPending: q.MaxPending})
	}
	for _, t := range s.topics {
		sn.topics = append(sn.topics, t.share())
	}
	sn.requests = s.requests.images(sn.head)
	return sn
}

// Format is the one that was in use.
func (sn *Snapshot) Format() format.Version { return format.OfField(sn.head.Format) }

// share returns a copy that later entries leave alone, with all that image reads.
func (t *Topic) share() *Topic {
	shared := &Topic{
		Name: t.Name, Incarnation: t.Incarnation, Revision: t.Revision, Settings: t.Settings, Source: t.Source, Placement: t.Placement,
		Mutable: t.Mutable.share(), Expired: t.Expired, nextSlot: t.nextSlot, nextID: t.nextID,
		waiting: t.waiting.share(), waitingIDs: t.waitingIDs.share(), History: t.History.share(),
	}
	for _, b := range t.Buckets {
		shared.Buckets = append(shared.Buckets, new(*b))
	}
	for _, sub := range t.Subscriptions {
		shared.Subscriptions = append(shared.Subscriptions, sub.share())
	}
	return shared
}

func (sub *Subscription) share() *Subscription {
	return &Subscription{
		Name: sub.Name, Incarnation: sub.Incarnation, Revision: sub.Revision, Settings: sub.Settings, Source: sub.Source,
		owed: sub.owed.share(), owedIDs: sub.owedIDs.share(), leases: sub.leases.share(), acked: sub.acked.share(),
		lanes: lanes{members: sub.lanes.members.share()}, consumer: sub.consumer, consumerSeen: sub.consumerSeen,
		copies: sub.copies.share(), Floor: sub.Floor,
	}
}

func (t *Topic) image(sets setEncoding) *logv1.TopicImage {
	image := &logv1.TopicImage{
		Name: t.Name, Incarnation: t.Incarnation, Revision: t.Revision, Settings: t.Settings,
		Source: t.Source, Groups: t.Groups, TakesLetters: t.TakesLetters,
		NextSlot: t.nextSlot, NextId: LogID(t.nextID), TopLedger: t.Mutable.topLedger, MutableSlot: t.Mutable.FirstSlot,
		Waiting: sets.slots(&t.waiting), WaitingIds: sets.ids(&t.waitingIDs), Expired: t.Expired, History: t.History.image(sets),
	}
	mutable := make([]record.Record, 0, t.Mutable.Held)
	for r := range t.Mutable.From(0) {
		mutable = append(mutable, *r)
	}
	image.MutableRecords = record.AppendAll(nil, mutable)
	for _, b := range t.Buckets {
		image.Buckets = append(image.Buckets, b.image())
	}
	for _, sub := range t.Subscriptions {
		image.Subscriptions = append(image.Subscriptions, sub.image(sets))
	}
	return image
}

func (b *Bucket) image() *logv1.BucketImage {
	return &logv1.BucketImage{
		Id: b.ID, FirstSlot: b.FirstSlot, LastSlot: b.LastSlot, StartLedger: b.StartLedger, EndLedger: b.EndLedger,
		FirstDue: b.FirstDue, LastDue: b.LastDue, Stored: b.Stored, Held: b.Held, Keyed: b.Keyed, Node: b.Node, Epoch: b.Epoch,
		Objects: b.Objects, ColdFrom: b.coldFrom, ArchivedAt: b.ArchivedAt,
	}
}

func (sub *Subscription) image(sets setEncoding) *logv1.SubscriptionImage {
	image := &logv1.SubscriptionImage{
		Name: sub.Name, Incarnation: sub.Incarnation, Revision: sub.Revision, Settings: sub.Settings, Source: sub.Source,
		Owed: sets.slots(&sub.owed), OwedIds: sets.ids(&sub.owedIDs), Consumer: sub.consumer, ConsumerSeen: sub.consumerSeen,
		FloorDue: sub.Floor.Due, FloorBelow: sub.Floor.Below,
	}
	if sub.copies.size > 0 {
		image.Copies = sets.slots(&sub.copies)
	}
	for slot, l := range sub.leases.all {
		lease := &logv1.LeaseImage{
			Slot: slot, Due: l.Due, End: l.End, Number: l.Number, Attempt: l.Attempt, Lane: l.Lane,
			Consumer: l.Consumer, SinceOrigin: l.SinceOrigin,
		}
		if l.ID != (record.ID{}) {
			lease.Id = LogID(l.ID)
		}
		image.Leases = append(image.Leases, lease)
	}
	slices.SortFunc(image.Leases, func(a, b *logv1.LeaseImage) int { return cmp.Compare(a.Slot, b.Slot) })
	for _, lane := range slices.Sorted(sub.Lanes) {
		open := &logv1.LaneImage{Lane: lane}
		for _, at := range sub.Lane(lane) {
			open.Slots, open.Dues = append(open.Slots, at.Slot), append(open.Dues, at.Due)
		}
		image.Lanes = append(image.Lanes, open)
	}
	for _, p := range sub.acked {
		acked := &logv1.AckedImage{Start: p.start, Numbers: slices.Sorted(maps.Keys(p.byNumber))}
		for _, number := range acked.Numbers {
			acked.Slots = append(acked.Slots, sets.slots(p.byNumber[number]))
		}
		image.Acked = append(image.Acked, acked)
	}
	return image
}

// Encode writes the snapshot in the layout that snapshot.proto gives.
func (sn *Snapshot) Encode(w io.Writer) error {
	out := bufio.NewWriterSize(w, 64<<10)
	if sn.Format() < format.V2 {
		return sn.encode(out, wholeSets{})
	}
	return sn.encode(out, &pagedSets{out: out})
}

func (sn *Snapshot) encode(out *bufio.Writer, sets setEncoding) error {
	if err := writeImage(out, sn.head); err != nil {
		return err
	}
	for _, t := range slices.SortedFunc(slices.Values(sn.topics), func(a, b *Topic) int { return cmp.Compare(a.Name, b.Name) }) {
		image := t.image(sets)
		sets.endTopic()
		if err := writeImage(out, image); err != nil {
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

func writeImage(w io.Writer, image marshaler) error {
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
