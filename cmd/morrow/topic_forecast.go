package main

import (
	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type topicForecastCommand struct {
	topicArg
	From  *string `placeholder:"TIME" help:"The start of the first step (default: now)."`
	Step  span    `default:"1h" placeholder:"SPAN" help:"The length of a step (default: ${default})."`
	Steps int32   `default:"24" positive:"" placeholder:"N" help:"How many steps (default: ${default})."`
	timeFlags
}

func (*topicForecastCommand) Help() string {
	return "It reads no payload.\n\n  morrow topic forecast orders --step 1d --steps 30"
}

func (c *topicForecastCommand) Run(s *session) error {
	from, err := c.instant("--from", c.From)
	if err != nil {
		return err
	}
	response, err := call(s, s.admin.GetForecast, &morrowv1.GetForecastRequest{Topic: c.Topic, From: from, Step: c.Step.proto(), Steps: c.Steps})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) {
		p.row("FROM", "MESSAGES")
		p.row("earlier", number(response.Earlier))
		start := response.From.AsTime()
		for _, messages := range response.Messages {
			p.row(human.Time(start), number(messages))
			start = start.Add(c.Step.length())
		}
		p.row("later", number(response.Later))
	})
}
