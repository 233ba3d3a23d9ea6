package main

import (
	"fmt"

	"github.com/dustin/go-humanize"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type topicCommands struct {
	List     topicListCommand     `cmd:"" aliases:"ls" help:"List topics."`
	Get      topicGetCommand      `cmd:"" help:"Show a topic's counts, settings, subscriptions and buckets."`
	Put      topicPutCommand      `cmd:"" help:"Create a topic, or change the settings that are given."`
	Forecast topicForecastCommand `cmd:"" help:"Count the messages that come due in each step of time."`
	Purge    topicPurgeCommand    `cmd:"" help:"Drop a topic's messages and history, and keep its settings and subscriptions."`
	Delete   topicDeleteCommand   `cmd:"" help:"Remove a topic with its messages, history and subscriptions."`
}

type topicListCommand struct {
	Prefix string `arg:"" optional:"" help:"Only topics whose name starts so."`
}

func (c *topicListCommand) Run(s *session) error {
	all := &morrowv1.ListTopicsResponse{}
	for request := (&morrowv1.ListTopicsRequest{Prefix: c.Prefix, PageSize: 1000}); ; {
		response, err := call(s, s.admin.ListTopics, request)
		if err != nil {
			return err
		}
		all.Topics = append(all.Topics, response.Topics...)
		if request.PageToken = response.NextPageToken; request.PageToken == "" {
			break
		}
	}
	return s.show(all, func(p page) {
		p.row("TOPIC", "HELD", "WAITING", "OVERDUE", "LEASED", "DEAD LETTERS", "SUBSCRIPTIONS", "OLDEST DUE")
		for _, t := range all.Topics {
			p.row(shortName(t.Topic), number(t.Held), number(t.Waiting), number(t.Overdue), number(t.Leased), deadLetters(t.OwnDeadLetters, t.DeadLetters), number(t.Subscriptions), timeText(t.OldestDueAt))
			if len(t.SilentGroups) > 0 {
				note("The counts of %s leave out the groups %v, which have no leader.", shortName(t.Topic), t.SilentGroups)
			}
		}
	})
}

type topicGetCommand struct{ topicArg }

func (a topicArg) fetch(s *session) (*morrowv1.GetTopicResponse, error) {
	return call(s, s.admin.GetTopic, &morrowv1.GetTopicRequest{Topic: a.Topic})
}

func (c *topicGetCommand) Run(s *session) error {
	topic, err := c.fetch(s)
	if err != nil {
		return err
	}
	return s.show(topic, func(p page) { p.topic(topic) })
}

func (p page) topic(t *morrowv1.GetTopicResponse) {
	p.row("topic", t.Topic)
	p.row("held", number(t.Held))
	p.row("waiting", number(t.Waiting))
	p.row("retained", number(t.Retained))
	p.row("expired", number(t.Expired))
	p.row("in memory", number(t.LoadedMessages))
	if t.ColdBytes > 0 {
		p.row("cold", size(t.ColdBytes))
	}
	p.row()
	p.settings(t.Config)
	if len(t.Subscriptions) > 0 {
		p.row()
		p.subscriptions(t.Subscriptions)
	}
	if len(t.Partitions) > 1 || len(t.Partitions) == 1 && t.Partitions[0].Group > 0 {
		p.row()
		p.row("PARTITION", "GROUP", "HELD")
		for _, each := range t.Partitions {
			p.row(number(each.Index), number(each.Group), number(each.Held))
		}
	}
	if len(t.Buckets) > 0 {
		p.row()
		p.row("BUCKET", "LEDGERS", "MESSAGES", "SEGMENTS", "SIZE", "NODE", "FIRST DUE", "LAST DUE")
	}
	for _, b := range t.Buckets {
		onDisk := size(b.SizeBytes)
		if b.Cold {
			onDisk += " + cold"
		}
		p.row(b.Id, fmt.Sprintf("%d-%d", b.StartLedger, b.EndLedger), number(b.Messages), number(b.Segments), onDisk, b.Node, timeText(b.FirstDueAt), timeText(b.LastDueAt))
	}
}

// historyClause ends a question about dropping a topic's messages.
func historyClause(t *morrowv1.GetTopicResponse) string {
	if t.Retained == 0 {
		return ""
	}
	return ", and likewise the history of " + count(t.Retained, "message")
}

func size(bytes int64) string { return humanize.IBytes(uint64(bytes)) }

type topicDeleteCommand struct {
	topicArg
	confirmFlag
}

func (c *topicDeleteCommand) Run(s *session) error {
	topic, err := c.fetch(s)
	if err != nil {
		return err
	}
	if err := c.confirm(s, "delete %s with %s and %s%s", topic.Topic, count(topic.Held, "message"), count(len(topic.Subscriptions), "subscription"), historyClause(topic)); err != nil {
		return err
	}
	response, err := call(s, s.admin.DeleteTopic, &morrowv1.DeleteTopicRequest{Topic: c.Topic})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) { p.line("Deleted %s.", topic.Topic) })
}
