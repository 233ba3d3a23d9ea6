package main

import (
	"fmt"
	"io"
	"slices"
	"strings"
	"time"
)

type report struct {
	scheduled, delivered                    int
	lost, early, afterAck, doubled, garbled int
	repeats                                 int
	lateness                                []time.Duration // sorted
	schedulingTook, took                    time.Duration
}

func (t *tally) report(began time.Time) report {
	t.mu.Lock()
	defer t.mu.Unlock()
	r := report{
		scheduled: t.placed, delivered: t.taken, garbled: t.garbled,
		schedulingTook: t.lastPlaced.Sub(began), took: t.lastSettled.Sub(began),
	}
	for _, h := range t.orders {
		if h.doubled {
			r.doubled++
		}
		switch {
		case h.due == 0: // its Schedule failed, which is reported as an error
			continue
		case h.deliveries == 0:
			r.lost++
			continue
		case h.received < max(h.due, h.notBefore):
			r.early++
		}
		if h.acked != 0 && (h.lastAsked > h.acked || h.lastAttempt > h.ackedWith) {
			r.afterAck++
		} else {
			r.repeats += h.deliveries - 1
		}
		r.lateness = append(r.lateness, time.Duration(h.received-h.due))
	}
	slices.Sort(r.lateness)
	return r
}

type count struct {
	name string
	n    int
}

// breaches are the counts that must be 0.
func (r report) breaches() []count {
	return []count{
		{"lost", r.lost},
		{"early", r.early},
		{"delivered again after a successful ack", r.afterAck},
		{"scheduled twice", r.doubled},
		{"garbled", r.garbled},
	}
}

func (r report) verdict() error {
	var broken []string
	for _, c := range r.breaches() {
		if c.n > 0 {
			broken = append(broken, comma(c.n)+" "+c.name)
		}
	}
	if len(broken) > 0 {
		return fmt.Errorf("a promise was broken: %s", strings.Join(broken, ", "))
	}
	return nil
}

func (r report) print(out io.Writer) {
	fmt.Fprintln(out)
	for _, c := range slices.Concat(
		[]count{{"scheduled", r.scheduled}, {"delivered", r.delivered}},
		r.breaches(),
		[]count{{"delivered again before an ack (allowed)", r.repeats}},
	) {
		fmt.Fprintf(out, "%-40s %10s\n", c.name, comma(c.n))
	}
	if len(r.lateness) == 0 || r.took <= 0 {
		return
	}
	at := func(percent int) time.Duration {
		return r.lateness[(len(r.lateness)-1)*percent/100].Round(100 * time.Microsecond)
	}
	perSecond := func(n int, d time.Duration) string { return comma(int(float64(n) / d.Seconds())) }
	fmt.Fprintf(out, "\nlateness  median %v, 99th percentile %v, worst %v\n", at(50), at(99), at(100))
	fmt.Fprintf(out, "rate      %s scheduled a second; all delivered and acked in %.1fs (%s a second)\n",
		perSecond(r.scheduled, r.schedulingTook), r.took.Seconds(), perSecond(r.delivered, r.took))
	fmt.Fprintln(out, "          These include the election and the restart, and the last the delays too.")
}
