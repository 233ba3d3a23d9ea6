package main

import (
	"errors"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type redriveCommand struct {
	topicArg
	subscriptionFlag
	ID  []string `placeholder:"ID" help:"Only this one, by its id in the dead-letter topic. Can be repeated."`
	Max int32    `short:"n" positive:"" placeholder:"N" help:"At most this many, the oldest first."`
	requestIDFlag
}

func (*redriveCommand) Help() string {
	return "Name the topic that the dead letters came from. They are due at once, as attempt 1.\n" +
		"One stays if a consumer of the dead-letter topic has received it, if its message is held again,\n" +
		"or if it died in another topic or subscription.\n\n  morrow redrive webhooks --max 100"
}

func (c *redriveCommand) Run(s *session) error {
	response, err := call(s, s.admin.Redrive, &morrowv1.RedriveRequest{Topic: c.Topic, Subscription: c.Subscription, Ids: c.ID, Max: c.Max, RequestId: c.requestID()})
	if errors.Is(err, client.ErrSubscriptionNotFound) || err == nil && response.Messages == 0 {
		c.noteIfDeadLetterTopic(s)
	}
	if err != nil {
		return c.withRequestID(err)
	}
	return s.show(response, func(p page) { p.line("Moved %s back.", count(response.Messages, "dead letter")) })
}

func (c *redriveCommand) noteIfDeadLetterTopic(s *session) {
	if topic, err := c.fetch(s); err == nil && topic.IsDeadLetterTopic {
		note("%s is a dead-letter topic. Name the topic and --subscription that its messages came from: "+
			"their properties morrow.origin.topic and morrow.origin.subscription say which.", c.Topic)
	}
}
