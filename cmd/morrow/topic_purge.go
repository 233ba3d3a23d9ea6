package main

import (
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type topicPurgeCommand struct {
	topicArg
	DueBefore *string `placeholder:"TIME" help:"Only messages due before this time, which may be now or -7d."`
	confirmFlag
	timeFlags
}

func (*topicPurgeCommand) Help() string {
	return "Leased messages and history go too.\n\n  morrow topic purge orders --due-before -7d"
}

func (c *topicPurgeCommand) Run(s *session) error {
	before, err := c.instant("--due-before", c.DueBefore)
	if err != nil {
		return err
	}
	topic, err := c.fetch(s)
	if err != nil {
		return err
	}
	which := "all"
	if before != nil {
		which = "what is due before " + timeText(before) + ","
	}
	if err := c.confirm(s, "drop %s of the %s in %s%s", which, count(topic.Held, "message"), topic.Topic, historyClause(topic)); err != nil {
		return err
	}
	response, err := call(s, s.admin.PurgeTopic, &morrowv1.PurgeTopicRequest{Topic: c.Topic, DueBefore: before})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) { p.line("Dropped %s.", count(response.Messages, "message")) })
}
