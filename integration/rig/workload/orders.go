package workload

import "github.com/morrow/morrow/integration/rig/history"

// Orders takes batches, whose messages are cancelled, rescheduled and read by id.
const Orders = "orders"

func orders() traffic {
	b := &batches{topic: Orders, most: 6}
	return traffic{
		Topic:     history.Topic{Name: Orders, Subscriptions: shared("billing", "mail")},
		producers: []round{b.produce, b.produce, b.meddle},
		fates:     mostlyAcked(),
		needs: map[string]need{
			"a Cancel":              answered(history.Cancel, history.Cancelled),
			"a Reschedule":          answered(history.Reschedule, history.Rescheduled),
			"a Get":                 answered(history.Get, history.Waiting),
			"a Nack":                answered(history.Nack, ""),
			"a release":             answered(history.Release, ""),
			"a lease that runs out": delivered(func(m history.Message) bool { return m.Lease > 1 && m.Attempt >= m.Lease }),
		},
	}
}
