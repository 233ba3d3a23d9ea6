package main

import (
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type containsCommand struct {
	topicArg
	Ledger int64  `arg:"" help:"The ledger's number."`
	First  uint32 `placeholder:"ENTRY" help:"The first entry to ask about."`
	Last   uint32 `default:"4294967295" placeholder:"ENTRY" help:"The last entry to ask about."`
}

func (*containsCommand) Help() string {
	return "Both ends of a range are included.\n\n  morrow contains tracker 28077 --first 20000 --last 20999"
}

func (c *containsCommand) Run(s *session) error {
	response, err := call(s, s.queue.Contains, &morrowv1.ContainsRequest{Topic: c.Topic, Ledger: c.Ledger, FirstEntry: c.First, LastEntry: c.Last})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) {
		p.row("FIRST", "LAST")
		for _, entries := range response.Ranges {
			p.row(number(entries.First), number(entries.Last))
		}
	})
}
