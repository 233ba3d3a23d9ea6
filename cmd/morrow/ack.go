package main

import (
	"strings"

	"google.golang.org/protobuf/proto"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// receiptArgs name deliveries.
type receiptArgs struct {
	topicArg
	Receipts []string `arg:"" name:"receipt" sep:"none" help:"The receipts that poll printed."`
	subscriptionFlag
}

type settledResponse interface {
	proto.Message
	GetLost() []string
}

// conclude shows how many of the deliveries a call reached, and fails if it missed any.
func (a *receiptArgs) conclude(s *session, response settledResponse, verb, rest string) error {
	err := s.show(response, func(p page) {
		p.line("%s %s%s.", verb, count(len(a.Receipts)-len(response.GetLost()), "message"), rest)
	})
	if err != nil {
		return err
	}
	return lostError(response.GetLost())
}

func lostError(lost []string) error {
	if len(lost) == 0 {
		return nil
	}
	return fail(exitConflict, "these deliveries are over or belong to another subscription, and their messages may come again: %s", strings.Join(lost, " "))
}

type ackCommand struct{ receiptArgs }

func (*ackCommand) Help() string {
	return "The messages never return to the subscription.\n\n  morrow ack orders RECEIPT"
}

func (c *ackCommand) Run(s *session) error {
	response, err := call(s, s.queue.Ack, &morrowv1.AckRequest{Topic: c.Topic, Subscription: c.Subscription, Receipts: c.Receipts})
	if err != nil {
		return err
	}
	return c.conclude(s, response, "Acked", "")
}
