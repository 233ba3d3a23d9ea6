package main

import (
	"maps"
	"os"
	"slices"
	"strconv"

	"github.com/morrow/morrow/cmd/morrow/internal/terminal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type getCommand struct {
	topicArg
	oneMessageFlags
	rawFlag
}

func (*getCommand) Help() string {
	return "It takes no lease.\n\n  morrow get orders --key order-17\n  morrow get orders --id 3:17 --raw >payload.bin"
}

func (c *getCommand) Run(s *session) error {
	if err := c.checkOutput(s); err != nil {
		return err
	}
	response, err := call(s, s.queue.Get, &morrowv1.GetRequest{Topic: c.Topic, Key: c.Key, Id: c.ID})
	if err != nil {
		return err
	}
	if c.Raw {
		return showRaw(response.Message.Payload, "")
	}
	return s.show(response, func(p page) {
		p.message(response.Message)
		p.row("waiting", strconv.FormatBool(response.Waiting))
		if len(response.Subscriptions) > 0 {
			p.row()
			p.row("SUBSCRIPTION", "STATE", "ATTEMPT", "DUE", "LEASE ENDS", "CONSUMER")
		}
		for _, sub := range response.Subscriptions {
			p.row(sub.Name, word(sub.State, "MESSAGE_STATE_"), ordinal(sub.Attempt), timeText(sub.DeliverAt), timeText(sub.LeaseExpiresAt), sub.Consumer)
		}
	})
}

// message shows all of a message, uncut.
func (p page) message(m *morrowv1.Message) {
	optional := func(name, value string) {
		if value != "" {
			p.row(name, value)
		}
	}
	p.row("id", m.Id)
	optional("key", m.Key)
	optional("ordering key", m.OrderingKey)
	for _, tag := range m.Tags {
		p.row("tag", tag)
	}
	if m.Repeat != nil {
		p.row("repeats", ruleText(m.Repeat))
		p.row("occurrence", number(m.Occurrence))
	}
	p.row("due", timeText(m.DeliverAt))
	if first := m.ScheduledFor; first != nil && !first.AsTime().Equal(m.DeliverAt.AsTime()) {
		p.row("scheduled for", timeText(first))
	}
	if m.Receipt != "" {
		p.row("attempt", number(m.Attempt))
		p.row("receipt", m.Receipt)
	}
	for _, name := range slices.Sorted(maps.Keys(m.Properties)) {
		p.row("property", name+"="+m.Properties[name])
	}
	optional("payload", string(m.Payload))
}

type rawFlag struct {
	Raw bool `help:"Print only the payload: byte for byte, except to a terminal."`
}

// checkOutput stands in for kong's xor, which does not reach from a command to a global flag.
func (f rawFlag) checkOutput(s *session) error {
	if f.Raw && s.json {
		return misuse("--json and --raw can't be used together")
	}
	return nil
}

func showRaw(payload []byte, end string) error {
	text := string(payload)
	if isTerminal(os.Stdout) {
		text, end = terminal.Line(text), "\n"
	}
	_, err := os.Stdout.WriteString(text + end)
	return err
}
