package main

import (
	"cmp"
	"io"
	"os"

	"github.com/morrow/morrow/internal/core/settings"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type scheduleCommand struct {
	topicArg
	Payload *string `arg:"" optional:"" mayBeEmpty:"" help:"The payload. Without it, or with -, standard input is read."`
	File    string  `short:"f" placeholder:"FILE" help:"Read the payload from this file."`
	whenFlags
	Key         string            `short:"k" placeholder:"KEY" help:"Your own name for the message. Only one can wait under a key."`
	Replace     bool              `help:"Replace the message or series that waits under the key, in place of keeping it."`
	Supersede   bool              `help:"As --replace, and also cancel the key's messages that are out or being retried."`
	Tag         []string          `sep:"none" placeholder:"TAG" help:"A name that many messages share, such as customer-9. Repeat the flag for each: a comma is part of the name."`
	OrderingKey string            `placeholder:"KEY" help:"Orders messages in a key-shared subscription."`
	Property    map[string]string `short:"p" mapsep:"none" placeholder:"NAME=VALUE" help:"A property. Can be repeated."`
	ID          string            `placeholder:"LEDGER:ENTRY" help:"The id, on a tracker topic."`

	DeduplicationID string `placeholder:"ID" help:"Store nothing if a message was stored with this id in the last five minutes."`
	repeatFlags
	requestIDFlag
}

func (*scheduleCommand) Help() string {
	return `With no time given, the message is due now. One that repeats needs a --key.

  morrow schedule orders --in 30m --key order-17 '{"order":17}'
  morrow schedule mail --at '2031-03-04 09:30' --timezone Europe/Berlin --file mail.json
  date | morrow schedule reports --in 7d
  morrow schedule reports --key daily --cron '30 6 * * MON-FRI' --time-zone America/New_York ''`
}

func (c *scheduleCommand) Run(s *session) error {
	message, err := c.message(s)
	if err != nil {
		return err
	}
	message.DeduplicationId = c.DeduplicationID
	request := &morrowv1.ScheduleRequest{Topic: c.Topic, Messages: []*morrowv1.NewMessage{message}, RequestId: c.requestID()}
	if c.Supersede {
		request.OnConflict = morrowv1.OnConflict_ON_CONFLICT_SUPERSEDE
	} else if c.Replace {
		request.OnConflict = morrowv1.OnConflict_ON_CONFLICT_REPLACE
	}
	response, err := call(s, s.queue.Schedule, request)
	if err != nil {
		return c.withRequestID(err)
	}
	r := response.Results[0]
	stored := r.Outcome != morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_DUPLICATE
	if stored && message.DeliverAt != nil {
		noteIfLongPast(r.DeliverAt)
	}
	return s.show(response, func(p page) {
		switch r.Outcome {
		case morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_DUPLICATE:
			p.line("Duplicate: %s has that key or id, and stays due at %s. --replace replaces a key's message.", r.Id, timeText(r.DeliverAt))
			if message.Repeat != nil && message.Repeat.Cron == "" {
				p.line("That starts the series anew, at once: give --at with that time to keep it.")
			}
		case morrowv1.ScheduleOutcome_SCHEDULE_OUTCOME_REPLACED:
			p.line("Replaced the key's message with %s, due at %s.", r.Id, timeText(r.DeliverAt))
			if c.Supersede {
				p.line("Any others that were held under the key are cancelled.")
			}
		default:
			p.line("Scheduled %s, due at %s.", r.Id, timeText(r.DeliverAt))
		}
		if stored && message.Repeat != nil {
			p.firstTimes(s, message.Repeat, r.DeliverAt, c.timeFlags)
		}
	})
}

func (c *scheduleCommand) message(s *session) (*morrowv1.NewMessage, error) {
	rule, err := c.rule(c.timeFlags)
	switch {
	case err != nil:
		return nil, err
	case c.Key != "":
	case c.Replace:
		return nil, misuse("--replace needs --key, which names the message to replace")
	case c.Supersede:
		return nil, misuse("--supersede needs --key, which names the messages to supersede")
	case rule != nil:
		return nil, misuse("a message that repeats needs --key, which names the series")
	}
	m := &morrowv1.NewMessage{
		Key: c.Key, OrderingKey: c.OrderingKey, Properties: c.Property, Id: c.ID, Tags: c.Tag, Repeat: rule,
		Delay: c.In.proto(), DelayLevel: c.Level,
	}
	if m.DeliverAt, err = c.instant("--at", c.At); err != nil {
		return nil, err
	}
	m.Payload, err = c.payload(s)
	return m, err
}

func (c *scheduleCommand) payload(s *session) ([]byte, error) {
	switch {
	case c.Payload != nil && c.File != "":
		return nil, misuse("give either a payload or --file")
	case c.Payload != nil && *c.Payload != "-":
		return []byte(*c.Payload), nil
	case c.Payload == nil && c.File == "" && isTerminal(os.Stdin):
		return nil, misuse("give a payload as an argument, with --file or on standard input; '' is an empty one")
	}
	input, err := s.open(cmp.Or(c.File, "-"))
	if err != nil {
		return nil, err
	}
	defer input.Close()
	payload, err := io.ReadAll(io.LimitReader(input, settings.MaxPayloadBytes+1))
	if len(payload) > settings.MaxPayloadBytes {
		return nil, misuse("the payload has over %d bytes, which no topic takes", settings.MaxPayloadBytes)
	}
	return payload, err
}
