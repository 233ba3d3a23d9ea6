package main

import (
	"slices"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type cancelCommand struct {
	topicArg
	Key []string `short:"k" xor:"name" required:"" sep:"none" placeholder:"KEY" help:"Cancel every held message with this key. Can be repeated."`
	ID  []string `xor:"name" required:"" placeholder:"ID" help:"Cancel the message with this id. Can be repeated."`
	requestIDFlag
}

func (*cancelCommand) Help() string {
	return `"cancelled" means that no one has received the message, and no one will.

  morrow cancel orders --key order-17`
}

func (c *cancelCommand) Run(s *session) error {
	response, err := call(s, s.queue.Cancel, &morrowv1.CancelRequest{Topic: c.Topic, Keys: c.Key, Ids: c.ID, RequestId: c.requestID()})
	if err != nil {
		return c.withRequestID(err)
	}
	err = s.show(response, func(p page) {
		for i, name := range slices.Concat(c.Key, c.ID) {
			p.row(name, word(response.Outcomes[i], "CANCEL_OUTCOME_"))
		}
	})
	if err == nil && slices.Contains(response.Outcomes, morrowv1.CancelOutcome_CANCEL_OUTCOME_NOT_FOUND) {
		return fail(exitNotFound, "a message that is not found may have been acked or cancelled already")
	}
	return err
}
