package workload

import (
	"time"

	"github.com/morrow/morrow/integration/rig/history"
)

// accounts gives the same messages to a subscription of each type that limits who may hold them.
func accounts() traffic {
	const lease = 200 * time.Millisecond
	b := &batches{topic: "accounts", most: 4, orderingKeys: 6}
	return traffic{
		Topic: history.Topic{Name: b.topic, Subscriptions: []history.Subscription{
			{Name: "exclusive", Type: history.Exclusive, Lease: lease},
			{Name: "failover", Type: history.Failover, Lease: lease},
			{Name: "key-shared", Type: history.KeyShared, Lease: lease},
		}},
		producers: []round{b.produce, b.meddle},
		fates:     mostlyAcked(),
		needs: map[string]need{
			"a takeover in exclusive":         takeover().in("exclusive"),
			"a takeover in failover":          takeover().in("failover"),
			"a consumer that is turned away":  func(call *history.Call) bool { return call.Busy },
			"an ordering key that goes again": delivered(func(m history.Message) bool { return m.OrderingKey != "" && m.Attempt > 1 }).in("key-shared"),
			"a message with no ordering key":  delivered(func(m history.Message) bool { return m.OrderingKey == "" }).in("key-shared"),
		},
	}
}

func takeover() need {
	var last string
	return func(call *history.Call) bool {
		if call.Kind != history.Poll || len(call.Messages) == 0 {
			return false
		}
		changed := last != "" && last != call.Consumer
		last = call.Consumer
		return changed
	}
}
