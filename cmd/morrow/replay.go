package main

import (
	"cmp"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type replayCommand struct {
	topicArg
	subscriptionFlag
	ID []string `placeholder:"ID" help:"Only the message with this id. Can be repeated."`
	dueFlags
	DryRun bool `help:"Count the messages, and send none."`
	confirmFlag
	requestIDFlag
}

func (*replayCommand) Help() string {
	return `It counts the messages and asks first. They come as attempt 1, with their first ids and due times. ` +
		`What was cancelled never comes back, and no series restarts.

  morrow replay reminders --from 2030-05-01T10:00:00Z --to 2030-05-01T11:00:00Z
  morrow replay reminders --subscription audit --from -7d --yes`
}

func (c *replayCommand) Run(s *session) error {
	from, to, err := c.bounds()
	if err != nil {
		return err
	}
	if (len(c.ID) > 0) == (from != nil || to != nil) {
		return misuse("give either --id, or one or both of --from and --to")
	}
	request := &morrowv1.ReplayRequest{Topic: c.Topic, Subscription: c.Subscription, Ids: c.ID, From: from, To: to, DryRun: true}
	counted, err := call(s, s.admin.Replay, request)
	if err != nil {
		return err
	}
	if counted.Messages == 0 {
		c.noteIfNoRetention(s)
	}
	what := count(counted.Messages, "message") + " to the subscription " + cmp.Or(c.Subscription, "default")
	// A repeat finds its own messages owed already, and must still get its first answer.
	if c.DryRun || counted.Messages == 0 && c.RequestID == "" {
		return s.show(counted, func(p page) { p.line("This would replay %s. Nothing was sent.", what) })
	}
	if err := c.confirm(s, "replay %s", what); err != nil {
		return err
	}
	if c.Yes {
		note("Replaying %s.", what)
	}
	request.DryRun, request.RequestId = false, c.requestID()
	response, err := call(s, s.admin.Replay, request)
	if err != nil {
		return c.withRequestID(err)
	}
	return s.show(response, func(p page) { p.line("Replayed %s.", count(response.Messages, "message")) })
}
