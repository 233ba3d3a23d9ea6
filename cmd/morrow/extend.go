package main

import (
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type extendCommand struct {
	receiptArgs
	Lease *span `placeholder:"SPAN" help:"End the leases this long from now (default: the subscription's lease)."`
}

func (*extendCommand) Help() string {
	return "The new end may be sooner than the old.\n\n  morrow extend orders RECEIPT --lease 10m"
}

func (c *extendCommand) Run(s *session) error {
	response, err := call(s, s.queue.Extend, &morrowv1.ExtendRequest{Topic: c.Topic, Subscription: c.Subscription, Receipts: c.Receipts, Lease: c.Lease.proto()})
	if err != nil {
		return err
	}
	return c.conclude(s, response, "Leased", " until "+timeText(response.LeaseExpiresAt))
}
