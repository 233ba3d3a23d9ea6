package main

import (
	"cmp"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type nackCommand struct {
	receiptArgs
	In         *span  `xor:"fate" placeholder:"SPAN" help:"Retry after this long (default: the subscription's next retry delay)."`
	Snooze     *span  `xor:"fate" placeholder:"SPAN" help:"Hand the messages out again after this long, and use up no attempt."`
	Release    bool   `xor:"fate" help:"Hand the messages out again at once, and use up no attempt."`
	DeadLetter bool   `xor:"fate" help:"Move the messages to the dead-letter topic now."`
	Reason     string `placeholder:"TEXT" help:"Kept with a message that is dead-lettered now."`
}

func (*nackCommand) Help() string {
	return "After its last attempt a message goes to the dead-letter topic.\n\n  morrow nack orders RECEIPT --in 5m\n  morrow nack webhooks RECEIPT --snooze 5m"
}

func (c *nackCommand) Run(s *session) error {
	response, err := call(s, s.queue.Nack, &morrowv1.NackRequest{
		Topic: c.Topic, Subscription: c.Subscription, Receipts: c.Receipts,
		Delay: cmp.Or(c.In, c.Snooze).proto(), Release: c.Release || c.Snooze != nil, DeadLetter: c.DeadLetter, Reason: c.Reason,
	})
	if err != nil {
		return err
	}
	if c.Snooze != nil {
		return c.conclude(s, response, "Snoozed", "")
	}
	return c.conclude(s, response, "Nacked", "")
}
