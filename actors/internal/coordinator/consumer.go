package coordinator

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
func (c *soleConsumer) elect(s *step, sub *state.Subscription, waiting, leasing []*Poll) {
	if !sub.OneAtATime() {
		*c = soleConsumer{}
		return
	}
	if c.polling {
		c.seen = s.now
	}
	holder, until := sub.Consumer()
	if s.now < until && holder != c.name {
		*c = soleConsumer{name: holder}
	}
	until = max(until, c.seen+sub.Settings.Lease)
	if c.name == "" || s.now >= until {
		if i := slices.IndexFunc(waiting, func(p *Poll) bool { return p.mayBeElected(sub) }); i >= 0 {
			*c = soleConsumer{name: waiting[i].Consumer}
		}
	}
	c.note(s, waiting, leasing)
	if until = max(until, c.seen+sub.Settings.Lease); s.now < until {
		s.wakeAt(until)
	}
}

func (p *Poll) mayBeElected(sub *state.Subscription) bool {
	return p.Consumer != "" && !p.cancelled && p.Push == (sub.Settings.Push != nil)
}

// note records whether the consumer has a poll open.
func (c *soleConsumer) note(s *step, waiting, leasing []*Poll) {
	its := func(p *Poll) bool { return p.Consumer == c.name }
	open := c.name != "" && (slices.ContainsFunc(waiting, its) || slices.ContainsFunc(leasing, its))
	if open || c.polling {
		c.seen = s.now
	}
	c.polling = open
}

// allows reports whether a poll may take records. An error ends it.
func (c *soleConsumer) allows(sub *state.Subscription, p *Poll) (bool, error) {
	switch err := sub.CheckConsumer(p.Consumer, p.Push); {
	case err != nil:
		return false, err
	case p.Push && sub.Settings.Push == nil:
		return false, nil // the pusher is about to be told
	case !sub.OneAtATime():
		return true, nil
	case p.Consumer == c.name:
		return true, nil
	case sub.Settings.Type == logv1.SubscriptionType_SUBSCRIPTION_TYPE_EXCLUSIVE:
		return false, refusal.New(morrowv1.Reason_REASON_CONSUMER_BUSY, "consumer",
			"%s cannot poll, because %s has the EXCLUSIVE subscription %q", refusal.Quote(p.Consumer), refusal.Quote(c.name), sub.Name)
	default:
		return false, nil
	}
}
