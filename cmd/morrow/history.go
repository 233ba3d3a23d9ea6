package main

import (
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type historyCommand struct {
	topicArg
	Key          string `short:"k" xor:"name" once:"" placeholder:"KEY" help:"Only messages with this key."`
	ID           string `xor:"name" once:"" placeholder:"ID" help:"Only the message with this id."`
	Tag          string `xor:"name" once:"" placeholder:"TAG" help:"Only messages with this tag."`
	Subscription string `placeholder:"NAME" help:"Only what this subscription acked or dead-lettered."`
	dueFlags
	pageFlags
}

func (*historyCommand) Help() string {
	return `The topic needs a retention. Entries are in the order in which their messages were first due.

  morrow topic put reminders --retention 30d
  morrow history reminders --tag customer-9`
}

func (c *historyCommand) Run(s *session) error {
	from, to, err := c.bounds()
	if err != nil {
		return err
	}
	response, err := call(s, s.queue.History, &morrowv1.HistoryRequest{
		Topic: c.Topic, Id: c.ID, Key: c.Key, Tag: c.Tag, Subscription: c.Subscription,
		From: from, To: to, PageSize: c.Max, PageToken: c.PageToken,
	})
	if err != nil {
		return err
	}
	err = s.show(response, func(p page) {
		p.row("ID", "DUE", "KEY", "OUTCOME", "FINISHED", "SUBSCRIPTION", "ATTEMPT", "CONSUMER", "PAYLOAD")
		for _, e := range response.Entries {
			m := e.Message
			p.row(m.Id, timeText(m.DeliverAt), cut(m.Key), word(e.Outcome, "OUTCOME_"), timeText(e.FinishedAt),
				e.Subscription, ordinal(e.Attempt), cut(e.Consumer), cut(string(m.Payload)))
		}
	})
	if len(response.Entries) == 0 {
		c.noteIfNoRetention(s)
	}
	noteMore(s, response.NextPageToken)
	return err
}

func (a topicArg) noteIfNoRetention(s *session) {
	if topic, err := a.fetch(s); err == nil && topic.Config.GetRetention() == nil {
		note("%s keeps no history. `morrow topic put %[1]s --retention 30d` starts one.", a.Topic)
	}
}
