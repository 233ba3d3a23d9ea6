package actors

import (
	"slices"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// soleConsumer is who has an EXCLUSIVE or FAILOVER subscription. The log knows
// who holds its leases, and enforces that. Only the leader knows who has a poll open.
type soleConsumer struct {
	name    string
	seen    int64 // when it last had a poll open
	polling bool
}

// elect keeps the consumer, or gives the subscription to the oldest poll.
func (s *soleConsumer) elect(v *view, sub *state.Subscription, waiting, leasing []*poll) {
	if !sub.OneAtATime() {
		*s = soleConsumer{}
		return
	}
	if s.polling {
		s.seen = v.now
	}
	holder, until := sub.Consumer()
	if v.now < until && holder != s.name {
		*s = soleConsumer{name: holder}
	}
	until = max(until, s.seen+sub.Settings.Lease)
	if s.name == "" || v.now >= until {
		if i := slices.IndexFunc(waiting, func(p *poll) bool { return p.Consumer != "" && p.ctx.Err() == nil }); i >= 0 {
			*s = soleConsumer{name: waiting[i].Consumer}
		}
	}
	s.note(v, waiting, leasing)
	if until = max(until, s.seen+sub.Settings.Lease); v.now < until {
		v.wakeAt(until)
	}
}

// note records whether the consumer has a poll open.
func (s *soleConsumer) note(v *view, waiting, leasing []*poll) {
	its := func(p *poll) bool { return p.Consumer == s.name }
	open := s.name != "" && (slices.ContainsFunc(waiting, its) || slices.ContainsFunc(leasing, its))
	if open || s.polling {
		s.seen = v.now
	}
	s.polling = open
}

// allows reports whether a poll may take records. An error ends it.
func (s *soleConsumer) allows(sub *state.Subscription, p *poll) (bool, error) {
	switch {
	case !sub.OneAtATime():
		return true, nil
	case p.Consumer == "":
		return false, refusal.New(morrowv1.Reason_REASON_MISSING_FIELD, "consumer",
			"is required, because subscription %q serves one consumer at a time", sub.Name)
	case p.Consumer == s.name:
		return true, nil
	case sub.Settings.Type == logv1.SubscriptionType_SUBSCRIPTION_TYPE_EXCLUSIVE:
		return false, refusal.New(morrowv1.Reason_REASON_CONSUMER_BUSY, "consumer",
			"%s cannot poll, because %s has the EXCLUSIVE subscription %q", refusal.Quote(p.Consumer), refusal.Quote(s.name), sub.Name)
	default:
		return false, nil
	}
}
