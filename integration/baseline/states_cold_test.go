package baseline

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// fillCold leaves a merged cold bucket with whole and cold records, cold history, and the tombstone of a recalled object.
func (w *writer) fillCold(topic string) {
	recalled, note := topic+"-recalled", fmt.Sprintf(`"properties":{"note":%q}`, strings.Repeat("long enough to move ", 3))
	var batch []string
	for i := range 13 {
		batch = append(batch, message(fmt.Sprint("m", i), []time.Duration{-time.Hour, 2 * time.Hour, 30 * year}[i%3], note, `"tags":["cold"]`))
	}
	const config = `"config":{"offloadBeyond":"1s","retention":"172800s","minIndexCountPerBucket":3,"maxEntriesPerLedger":3}`
	for name, buckets := range map[string]int{topic: 4, recalled: 1} {
		w.do("PutTopic", in(name), config)
		w.do("Schedule", in(name), messages(batch[:3*buckets+1]...))
		w.awaitTopic(name, func(d *morrowv1.GetTopicResponse) bool {
			return !slices.ContainsFunc(d.Buckets, func(b *morrowv1.Bucket) bool { return !b.Cold })
		})
	}
	w.do("PutTopic", in(recalled), `"reset":["offloadBeyond"]`)
	w.awaitTopic(recalled, func(d *morrowv1.GetTopicResponse) bool { return d.ColdBytes == 0 })
	w.do("Cancel", in(topic), `"keys":["m0","m1","m2"]`)
	w.do("PutTopic", in(topic), `"config":{"maxNumBuckets":2}`)
	w.await(topic, 2, 0)
	w.awaitSweep()

	w.expect(reading, "History", object(in(topic), `"key":"m2"`), "long enough")
	w.expect(reading, "Peek", object(in(topic), `"tag":"cold"`), "long enough")
	w.expectDue(dayLater, 7, in(topic))
	w.expectDue(ageLater, 3, in(topic))
	w.expectDue(ageLater, 4, in(recalled))
}

func (w *writer) awaitTopic(topic string, done func(*morrowv1.GetTopicResponse) bool) {
	w.t.Helper()
	w.Eventually(func(context.Context) error {
		if d := w.describe(topic); !done(d) {
			return fmt.Errorf("the topic is %v", d)
		}
		return nil
	})
}

// awaitSweep waits for the listings of two rounds, so that one has begun and ended meanwhile.
func (w *writer) awaitSweep() {
	listings := func() (n float64) {
		for _, series := range scrape(w.t, w.node)["morrow_store_requests_total"].Metric {
			if series.Label[0].GetValue() == "list" {
				n = series.Counter.GetValue()
			}
		}
		return n
	}
	want := listings() + 6
	w.Eventually(func(context.Context) error {
		if listings() < want {
			return errors.New("the store has not been swept")
		}
		return nil
	})
}
