package state

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Restore reads what Snapshot.Encode wrote. The caller has checked its checksum:
// roaring may end the process on damaged bytes.
func Restore(r io.Reader) (*State, error) {
	in := bufio.NewReaderSize(r, 64<<10)
	head, err := readImage[logv1.StateImage](in)
	if err != nil {
		return nil, err
	}
	s := New()
	s.format = format.OfField(head.Format)
	s.clusterID, s.members, s.hosts = head.ClusterId, head.Members, head.Hosts
	s.catalogue, s.share = head.Catalogue, head.Share
	s.lastLedger, s.lastBucket, s.lastRevision = head.LastLedger, head.LastBucket, head.LastRevision
	for _, q := range head.Quotas {
		s.putQuota(q)
	}
	for _, o := range head.Objects {
		s.objects[o.Number] = o
	}
	for range head.Topics {
		var sets setDecoding = wholeSetReader{}
		if s.format >= format.V2 {
			if sets, err = readPagedSets(in); err != nil {
				return nil, fmt.Errorf("read the state: %w", err)
			}
		}
		image, err := readImage[logv1.TopicImage](in)
		if err != nil {
			return nil, err
		}
		if err := s.restoreTopic(image, sets); err != nil {
			return nil, fmt.Errorf("restore topic %s: %w", image.Name, err)
		}
	}
	if err := s.restoreRequests(head, in); err != nil {
		return nil, err
	}
	return s, nil
}

func readImage[T any, M message[T]](in *bufio.Reader) (M, error) {
	size, err := binary.ReadUvarint(in)
	if err != nil {
		return nil, fmt.Errorf("read the state: %w", err)
	}
	encoded := make([]byte, size)
	if _, err := io.ReadFull(in, encoded); err != nil {
		return nil, fmt.Errorf("read the state: %w", err)
	}
	image := M(new(T))
	if err := format.CheckFields(image, encoded); err != nil {
		return nil, err
	}
	return image, image.UnmarshalVT(encoded)
}

func (s *State) restoreTopic(image *logv1.TopicImage, sets setDecoding) error {
	t := &Topic{
		Name: image.Name, Incarnation: image.Incarnation, Revision: image.Revision, Settings: image.Settings,
		Source: image.Source, Placement: Placement{image.Groups, image.TakesLetters},
		Mutable: Mutable{FirstSlot: image.MutableSlot, topLedger: image.TopLedger},
		Expired: image.Expired, nextSlot: image.NextSlot, nextID: IDOf(image.NextId),
	}
	records, err := record.DecodeAll(image.MutableRecords)
	for _, r := range records {
		t.Mutable.add(r)
	}
	t.Held = t.Mutable.Held
	for _, b := range image.Buckets {
		t.Buckets = append(t.Buckets, restoreBucket(b))
		t.Held += b.Held
		s.load[b.Node]++
	}
	err = errors.Join(err, sets.slots(&t.waiting, image.Waiting), sets.ids(&t.waitingIDs, image.WaitingIds), t.History.restore(image.History, sets))
	for _, each := range image.Subscriptions {
		sub := &Subscription{}
		err = errors.Join(err, sub.restore(each, sets))
		t.Subscriptions = append(t.Subscriptions, sub)
	}
	s.addTopic(t)
	return err
}

func restoreBucket(b *logv1.BucketImage) *Bucket {
	return &Bucket{
		ID: b.Id, FirstSlot: b.FirstSlot, LastSlot: b.LastSlot, StartLedger: b.StartLedger, EndLedger: b.EndLedger,
		FirstDue: b.FirstDue, LastDue: b.LastDue, Stored: b.Stored, Held: b.Held, Keyed: b.Keyed, Node: b.Node, Epoch: b.Epoch,
		Cold: Cold{b.Objects, b.ColdFrom}, ArchivedAt: b.ArchivedAt,
	}
}

func (sub *Subscription) restore(image *logv1.SubscriptionImage, sets setDecoding) error {
	sub.Name, sub.Incarnation, sub.Revision, sub.Settings = image.Name, image.Incarnation, image.Revision, image.Settings
	sub.Source, sub.consumer, sub.consumerSeen = image.Source, image.Consumer, image.ConsumerSeen
	sub.Floor = Floor{image.FloorDue, image.FloorBelow}
	for _, l := range image.Leases {
		sub.leases.put(l.Slot, Lease{
			Due: l.Due, End: l.End, Number: l.Number, Attempt: l.Attempt, Lane: l.Lane, ID: IDOf(l.Id),
			Consumer: l.Consumer, SinceOrigin: l.SinceOrigin,
		})
	}
	for _, lane := range image.Lanes {
		for i, slot := range lane.Slots {
			sub.lanes.join(lane.Lane, record.Position{Due: lane.Dues[i], Slot: slot})
		}
	}
	for _, acked := range image.Acked {
		p := ackPeriod{acked.Start, map[uint32]*slotSet{}}
		for i, number := range acked.Numbers {
			p.byNumber[number] = &slotSet{}
			if err := sets.slots(p.byNumber[number], acked.Slots[i]); err != nil {
				return err
			}
		}
		sub.acked = append(sub.acked, p)
	}
	if len(image.Copies) > 0 {
		if err := sets.slots(&sub.copies, image.Copies); err != nil {
			return err
		}
	}
	return errors.Join(sets.slots(&sub.owed, image.Owed), sets.ids(&sub.owedIDs, image.OwedIds))
}
