package main

import (
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type nackCommand struct {
	receiptArgs
	In         *span  `xor:"fate" placeholder:"SPAN" help:"Retry after this long (default: the subscription's next retry delay)."`
	Release    bool   `xor:"fate" help:"Hand the messages out again at once, and use up no attempt."`
	DeadLetter bool   `xor:"fate" help:"Move the messages to the dead-letter topic now."`
	Reason     string `placeholder:"TEXT" help:"Kept with a message that is dead-lettered now."`
}

func (*nackCommand) Help() string {
	return "After its last attempt a message goes to the dead-letter topic.\n\n  morrow nack orders RECEIPT --in 5m"
}

func (c *nackCommand) Run(s *session) error {
	response, err := call(s, s.queue.Nack, &morrowv1.NackRequest{
		Topic: c.Topic, Subscription: c.Subscription, Receipts: c.Receipts,
		Delay: c.In.proto(), Release: c.Release, DeadLetter: c.DeadLetter, Reason: c.Reason,
	})
	if err != nil {
		return err
	}
	return c.conclude(s, response, "Nacked", "")
}
