package main

import (
	"slices"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type cancelCommand struct {
	topicArg
	Key         []string `short:"k" xor:"name" required:"" sep:"none" placeholder:"KEY" help:"Cancel every held message with this key, which ends a series. Can be repeated."`
	ID          []string `xor:"name" required:"" placeholder:"ID" help:"Cancel the message with this id. Can be repeated."`
	Tag         string   `xor:"name" required:"" once:"" placeholder:"TAG" help:"Cancel every held message and series with this tag."`
	DeadLetters bool     `help:"Also remove their dead letters, so that no redrive revives them."`
	requestIDFlag
}

func (*cancelCommand) Help() string {
	return `"cancelled" means that no one has received the message, and no one will.

  morrow cancel orders --key order-17
  morrow cancel reminders --tag customer-9 --dead-letters`
}

func (c *cancelCommand) Run(s *session) error {
	if c.Tag != "" {
		return c.byTag(s)
	}
	response, err := call(s, s.queue.Cancel, &morrowv1.CancelRequest{Topic: c.Topic, Keys: c.Key, Ids: c.ID, DeadLetters: c.DeadLetters, RequestId: c.requestID()})
	if err != nil {
		return c.withRequestID(err)
	}
	err = s.show(response, func(p page) {
		for i, name := range slices.Concat(c.Key, c.ID) {
			p.row(name, word(response.Outcomes[i], "CANCEL_OUTCOME_"))
		}
	})
	if err == nil && slices.Contains(response.Outcomes, morrowv1.CancelOutcome_CANCEL_OUTCOME_NOT_FOUND) {
		return fail(exitNotFound, "a message that is not found may have been acked or cancelled already; a dead letter needs --dead-letters and its first topic")
	}
	return err
}

func (c *cancelCommand) byTag(s *session) error {
	response, err := call(s, s.queue.CancelByTag, &morrowv1.CancelByTagRequest{Topic: c.Topic, Tag: c.Tag, DeadLetters: c.DeadLetters, RequestId: c.requestID()})
	if err != nil {
		return c.withRequestID(err)
	}
	return s.show(response, func(p page) {
		p.row("cancelled", number(response.Cancelled))
		p.row("cancelled after delivery", number(response.CancelledAfterDelivery))
	})
}
