package main

import (
	"fmt"
	"slices"
	"strings"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// rangeFlags choose among a topic's held messages.
type rangeFlags struct {
	topicArg
	Subscription string `placeholder:"NAME" help:"Only this subscription's backlog."`
	Tag          string `once:"" placeholder:"TAG" help:"Only messages with this tag."`
	dueFlags
}

func (f *rangeFlags) request(pageSize int32) (*morrowv1.PeekRequest, error) {
	from, to, err := f.bounds()
	return &morrowv1.PeekRequest{Topic: f.Topic, Subscription: f.Subscription, Tag: f.Tag, From: from, To: to, PageSize: pageSize}, err
}

type pageFlags struct {
	Max       int32  `short:"n" positive:"" default:"20" placeholder:"N" help:"List at most this many (default: ${default})."`
	PageToken string `placeholder:"TOKEN" help:"Go on where an earlier list ended."`
}

func noteMore(s *session, pageToken string) {
	if !s.json && pageToken != "" {
		note("There are more: --page-token %s", pageToken)
	}
}

type peekCommand struct {
	rangeFlags
	pageFlags
}

func (*peekCommand) Help() string {
	return "The table cuts long payloads. get, export and --json do not.\n\n  morrow peek orders --to +1h\n  morrow peek reminders --tag customer-9"
}

func (c *peekCommand) Run(s *session) error {
	request, err := c.request(c.Max)
	if err != nil {
		return err
	}
	request.PageToken = c.PageToken
	response, err := call(s, s.queue.Peek, request)
	if err != nil {
		return err
	}
	err = s.show(response, func(p page) { p.messages(response.Messages) })
	noteMore(s, response.NextPageToken)
	return err
}

// messages has a column for tags or rules only if some message has them.
func (p page) messages(all []*morrowv1.Message) {
	tagged := slices.ContainsFunc(all, func(m *morrowv1.Message) bool { return len(m.Tags) > 0 })
	repeating := slices.ContainsFunc(all, func(m *morrowv1.Message) bool { return m.Repeat != nil })
	row := func(id, due, key, tags, rule, payload string) {
		cells := []string{id, due, key}
		if tagged {
			cells = append(cells, tags)
		}
		if repeating {
			cells = append(cells, rule)
		}
		p.row(append(cells, payload)...)
	}
	row("ID", "DUE", "KEY", "TAGS", "SERIES", "PAYLOAD")
	for _, m := range all {
		var series string
		if m.Repeat != nil {
			series = fmt.Sprintf("#%d, %s", m.Occurrence, ruleText(m.Repeat))
		}
		row(m.Id, timeText(m.DeliverAt), cut(m.Key), cut(strings.Join(m.Tags, ",")), cut(series), cut(string(m.Payload)))
	}
}

func cut(text string) string {
	if start := fmt.Sprintf("%.50s", text); start != text {
		return start + "…"
	}
	return text
}
