package state

import (
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// MaxDrop is how many records keep one Drop well under the size of a log entry.
const MaxDrop = 8192

// Receipt names one delivery of a record to a subscription.
type Receipt struct {
	Slot   uint64
	Number uint32
}

// PackReceipts makes the set that Ack, Nack, Release and Extend carry.
func PackReceipts(subscription uint64, receipts []Receipt) *logv1.Deliveries {
	set := &logv1.Deliveries{Subscription: subscription, Slots: make([]int64, len(receipts))}
	last, allFirst := uint64(0), true
	for i, r := range receipts {
		set.Slots[i], last = int64(r.Slot-last), r.Slot
		allFirst = allFirst && r.Number == 1
	}
	if !allFirst {
		set.Numbers = make([]uint32, len(receipts))
		for i, r := range receipts {
			set.Numbers[i] = r.Number
		}
	}
	return set
}

// PackLease asks for records, in order. The caller fills in who asks, and for how long.
func PackLease(records []record.Record, callerIDs bool) *logv1.Lease {
	n := len(records)
	c := &logv1.Lease{Slots: make([]int64, n), Dues: make([]int64, n)}
	var last record.Position
	for i := range records {
		r := &records[i]
		c.Slots[i], c.Dues[i], last = int64(r.Slot-last.Slot), r.Due-last.Due, r.Position
		if r.Attempts != 0 {
			if c.Attempts == nil {
				c.Attempts = make([]uint32, n)
			}
			c.Attempts[i] = r.Attempts
		}
		if lane := r.Body.Lane(); lane != 0 {
			if c.Lanes == nil {
				c.Lanes = make([]uint64, n)
			}
			c.Lanes[i] = lane
		}
		if callerIDs {
			c.Ids = append(c.Ids, LogID(r.ID))
		}
	}
	return c
}

// SinceOrigins is for the Lease of a topic with a retention.
func SinceOrigins(records []record.Record) (since []uint64) {
	for i := range records {
		if r := &records[i]; r.Origin != r.Slot {
			if since == nil {
				since = make([]uint64, len(records))
			}
			since[i] = r.Slot - r.Origin
		}
	}
	return since
}
