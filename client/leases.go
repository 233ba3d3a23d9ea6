package client

import (
	"errors"
	"fmt"
	"slices"
	"time"

	"golang.org/x/sync/errgroup"
)

// settleCalls is how many acks and nacks a worker has open at once, for each group.
const settleCalls = 16

// settle sends the verdicts that gathered while their group's last ones were under way.
func (w *worker) settle() {
	rounds := map[string]map[verdict][]*Message{}
	for l, messages := range w.verdicts {
		if _, busy := w.settling[l.group]; busy || len(messages) == 0 || l.ack && w.acksWait {
			continue
		}
		if rounds[l.group] == nil {
			rounds[l.group] = map[verdict][]*Message{}
		}
		rounds[l.group][l.verdict] = messages
		delete(w.verdicts, l)
	}
	for group, round := range rounds {
		w.settling[group] = time.Now()
		go w.settleRound(group, round)
	}
}

func (w *worker) settleRound(group string, round map[verdict][]*Message) {
	var calls errgroup.Group
	calls.SetLimit(settleCalls)
	for v, messages := range round {
		for part := range slices.Chunk(messages, maxItems) {
			calls.Go(func() error { return w.report(v, part) })
		}
	}
	err := calls.Wait()
	w.events <- func() {
		delete(w.settling, group)
		for _, messages := range round {
			for _, m := range messages {
				delete(w.held, m)
			}
		}
		if err != nil && w.taking.Err() != nil {
			w.fail(fmt.Errorf("some messages could not be settled, and come again when their leases run out: %w", err))
		}
	}
}

// report repeats a verdict through an outage, until the worker hangs up.
func (w *worker) report(v verdict, messages []*Message) error {
	for {
		lost, err := w.client.settle(w.calling, v, messages)
		if v.ack {
			w.warnOfLostAcks(len(lost))
		}
		if err == nil || errors.Is(err, errOverEitherWay) {
			return nil
		}
		w.log.Warn("the worker cannot settle messages", "messages", len(messages), "error", err)
		if !curable(err) || w.calling.Err() != nil {
			return err
		}
		sleep(w.calling, lastPause)
	}
}

func (w *worker) warnOfLostAcks(lost int) {
	if lost > 0 {
		w.log.Warn("messages were handled after they were cancelled or handed out again", "messages", lost)
	}
}

// tick is how often leases are looked at. A lease that the cluster will refuse must not break the ticker.
func (w *worker) tick() time.Duration { return max(w.options.Lease/10, time.Millisecond) }

// keepLeases extends, in one call for each group, the leases that are a third through. It interrupts
// the handlers whose leases would run out before it looks again.
func (w *worker) keepLeases() {
	now, lease, due := time.Now(), w.options.Lease, map[string][]*Message{}
	for m, d := range w.held {
		left := d.expires.Sub(now)
		if left < w.tick() {
			d.cancel(ErrLeaseLost)
		}
		if group := groupOfReceipt(m.receipt); left < lease*2/3 && !d.lost && !w.extending[group] {
			due[group] = append(due[group], m)
		}
	}
	for group, messages := range due {
		w.extending[group] = true
		go func() {
			for part := range slices.Chunk(messages, maxItems) {
				lost, err := w.client.Extend(w.calling, lease, part...)
				if err != nil {
					w.log.Warn("the worker cannot extend leases", "messages", len(part), "error", err)
					break
				}
				w.events <- func() { w.extended(part, lost, now.Add(lease)) }
			}
			w.events <- func() { delete(w.extending, group) }
		}()
	}
}

// extended passes over the messages that were settled meanwhile.
func (w *worker) extended(asked, lost []*Message, expires time.Time) {
	for _, m := range asked {
		if d := w.held[m]; d != nil {
			d.expires = expires
		}
	}
	for _, m := range lost {
		if d := w.held[m]; d != nil {
			d.lost = true
			d.cancel(ErrLeaseLost)
		}
	}
}
