package main

import (
	"cmp"
	"fmt"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// rangeFlags choose among a topic's held messages.
type rangeFlags struct {
	topicArg
	Subscription string  `placeholder:"NAME" help:"Only this subscription's backlog."`
	From         *string `placeholder:"TIME" help:"Only what is due at or after this time, which may be now, +2h or -7d."`
	To           *string `placeholder:"TIME" help:"Only what is due before this time."`
	timeFlags
}

func (f *rangeFlags) request(pageSize int32) (*morrowv1.PeekRequest, error) {
	from, badFrom := f.instant("--from", f.From)
	to, badTo := f.instant("--to", f.To)
	return &morrowv1.PeekRequest{Topic: f.Topic, Subscription: f.Subscription, From: from, To: to, PageSize: pageSize}, cmp.Or(badFrom, badTo)
}

type peekCommand struct {
	rangeFlags
	Max       int32  `short:"n" positive:"" default:"20" placeholder:"N" help:"List at most this many (default: ${default})."`
	PageToken string `placeholder:"TOKEN" help:"Go on where an earlier list ended."`
}

func (*peekCommand) Help() string {
	return "The table cuts long payloads. get, export and --json do not.\n\n  morrow peek orders --to +1h"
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
	err = s.show(response, func(p page) {
		p.row("ID", "DUE", "KEY", "PAYLOAD")
		for _, m := range response.Messages {
			p.row(m.Id, timeText(m.DeliverAt), cut(m.Key), cut(string(m.Payload)))
		}
	})
	if !s.json && response.NextPageToken != "" {
		note("There are more: --page-token %s", response.NextPageToken)
	}
	return err
}

func cut(text string) string {
	if start := fmt.Sprintf("%.50s", text); start != text {
		return start + "…"
	}
	return text
}
