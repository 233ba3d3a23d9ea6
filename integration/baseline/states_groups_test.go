package baseline

import (
	"fmt"
	"slices"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// fillGroups leaves a catalogue with a topic from before the groups, whole and partitioned topics from after, a
// deleted one and a quota. At most one message of a topic is due in a phase, since partitions have no order.
func (w *writer) fillGroups() {
	const early, whole, split, deleted = "shop/main/early", "shop/main/whole", "shop/main/split", "shop/main/deleted"
	w.do("Schedule", in(early), messages(message("before", time.Hour)))
	w.SetGroups(3, 3)
	w.do("Schedule", in(whole), messages(message("after", year)))
	for _, topic := range []string{split, deleted} {
		w.do("PutTopic", in(topic), `"config":{"partitions":3,"retention":"172800s","minIndexCountPerBucket":2,"maxEntriesPerLedger":2}`)
	}
	w.do("PutSubscription", in(split, "work"), `"config":{"lease":"3600s"}`)
	var batch []string
	for i := range 12 {
		batch = append(batch, message(fmt.Sprint("far", i), 90*year+time.Duration(i)*time.Hour, `"tags":["far"]`))
	}
	w.doOnce("Schedule", in(split), messages(append(batch, message("leased", -time.Hour), message("later", year))...))
	w.doOnce("Cancel", in(split), `"keys":["far1","far2","far3"]`)
	w.lease(1, in(split, "work"))
	w.do("Schedule", in(deleted), messages(message("former", -time.Hour)))
	w.do("DeleteTopic", in(deleted))
	w.do("PutQuota", `"scope":"shop","maxPending":1000`)
	w.awaitTopic(split, func(d *morrowv1.GetTopicResponse) bool {
		return len(d.Buckets) > 0 && !slices.ContainsFunc(d.Buckets, func(b *morrowv1.Bucket) bool { return b.SizeBytes == 0 })
	})

	w.expectRefusal(reading, "GetTopic", object(in(deleted)), "not_found")
	w.expect(reading, "History", object(in(split), `"key":"far2"`), "CANCELLED")
	w.expect(reading, "Peek", object(in(split), `"tag":"far"`), "far11")
	w.expect(atOnce, "Schedule", object(in(split), messages(message("far7", 0))), "DUPLICATE")
	w.expectDue(atOnce, 0, in(split, "work"))
	w.expectDue(dayLater, 1, in(split, "work"))
	w.expectDue(dayLater, 1, in(early))
	w.expectDue(ageLater, 1, in(split, "work"))
	w.expectDue(ageLater, 1, in(whole))
}
