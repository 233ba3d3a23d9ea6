package push

import (
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/base/budget"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// severalFor is how long after it has seen two hosts a worker reckons with several.
	severalFor = time.Minute
	// scoutEvery is how often a worker that is behind looks at what has come due since.
	scoutEvery = 500 * time.Millisecond
	// A message that is scheduled for a past time is found only by reading the backlog
	// from its start. That is given one part in rereadShare of the time.
	rereadShare = 50
)

// mix is whether a subscription's messages go to one host or to several.
//
// Polls show that, until they stop for a host that is busy. From then on the worker scouts:
// it reads the backlog with Peek, which rewrites nothing, for a message to another host.
type mix struct {
	last         string // the host of the latest message
	severalUntil time.Time

	pollingSince time.Time // zero between polls
	behindSince  time.Time // since when every poll has come back full

	scouting          bool
	scoutAt, rereadAt time.Time
	scouted           *timestamppb.Timestamp // all that was due before has been looked at
}

func (m *mix) several(now time.Time) bool { return now.Before(m.severalUntil) }

func (m *mix) saw(host string, now time.Time) {
	if m.last != "" && m.last != host {
		m.severalUntil = now.Add(severalFor)
	}
	m.last = host
}

func (m *mix) polled(now time.Time, full bool) {
	waited := now.Sub(m.pollingSince) >= patience
	if m.pollingSince = (time.Time{}); !full {
		m.behindSince = time.Time{}
	} else if m.behindSince.IsZero() || waited {
		m.behindSince = now
	}
}

// blind reports whether due messages may have lain for a while where no poll reaches.
func (w *worker) blind(now time.Time) bool {
	m := &w.mix
	if !m.pollingSince.IsZero() && now.Sub(m.pollingSince) >= patience {
		return false // a poll is waiting for them
	}
	if h := w.hosts[m.last]; h != nil && h.open > 0 && now.Sub(h.progress) >= patience {
		return true
	}
	return !m.behindSince.IsZero() && now.Sub(m.behindSince) >= patience
}

func (w *worker) considerScouting(now time.Time) {
	m, s := &w.mix, w.settings
	if m.scouting || m.several(now) || now.Before(m.scoutAt) || s.config.GetPaused() || !w.blind(now) {
		return
	}
	if !now.Before(m.rereadAt) {
		m.scouted = nil
	}
	m.scouting = true
	from, host, upTo := m.scouted, m.last, w.config.Now()
	w.chores.Go(func() {
		// It looks ahead to the next time, so that a message with a delay is not late at all.
		found, err := w.scout(s, host, from, upTo.Add(scoutEvery+tick))
		w.mu.Lock()
		defer w.unlock()
		if s != w.settings {
			return
		}
		done := time.Now()
		m.scouting, m.scoutAt = false, done.Add(scoutEvery)
		switch {
		case found:
			m.severalUntil = done.Add(severalFor)
		case err == nil && from == nil:
			m.rereadAt = done.Add(max(rereadShare*done.Sub(now), 2*scoutEvery))
			fallthrough
		case err == nil:
			m.scouted = timestamppb.New(upTo)
		}
	})
}

// scout reports whether a message that is due in a span goes to another host.
func (w *worker) scout(s *settings, host string, from *timestamppb.Timestamp, to time.Time) (found bool, err error) {
	request := &morrowv1.PeekRequest{Topic: w.topic, Subscription: w.name, From: from, To: timestamppb.New(to), PageSize: 5 * window}
	for more := true; more && !found && err == nil; more = request.PageToken != "" {
		found, request.PageToken, err = w.scoutPage(s, host, request)
	}
	return found, err
}

func (w *worker) scoutPage(s *settings, host string, request *morrowv1.PeekRequest) (found bool, next string, err error) {
	room := w.leased.Reserve(w.incarnation)
	defer room.Close()
	page, err := w.config.Queue.Peek(budget.NewContext(w.polling, room), request)
	for _, m := range page.GetMessages() {
		if to, err := s.targetOf(m); err == nil && to.host != host {
			return true, "", nil
		}
	}
	return false, page.GetNextPageToken(), err
}
