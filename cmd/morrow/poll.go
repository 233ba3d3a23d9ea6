package main

import (
	"context"
	"errors"
	"os"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	// longestPoll is well within the API's limit on one wait.
	longestPoll = 30 * time.Second
	// outagePause keeps --follow from spinning when --patience is short.
	outagePause = time.Second
)

type pollCommand struct {
	topicArg
	subscriptionFlag
	Wait     span   `short:"w" xor:"wait" placeholder:"SPAN" help:"Wait up to this long if nothing is due."`
	Follow   bool   `xor:"wait" help:"Go on until interrupted, through an outage too."`
	Ack      bool   `help:"Ack the messages once they are printed, so that they never come back."`
	Max      int32  `short:"n" positive:"" default:"10" placeholder:"N" help:"Take at most this many at a time (default: ${default})."`
	Lease    *span  `placeholder:"SPAN" help:"How long the messages are yours (default: the subscription's lease)."`
	Consumer string `placeholder:"NAME" help:"Who polls, in an exclusive or failover subscription (default: morrow@ and the host's name)."`
	rawFlag
}

func (*pollCommand) Help() string {
	return `Without --ack, the messages are only leased: they come back when the lease ends, unless you ack their receipts. ` +
		`Each delivery uses up an attempt; to look without taking, use peek.

  morrow poll orders --wait 5s
  morrow poll orders --follow --ack --json`
}

func (c *pollCommand) Run(s *session) error {
	if err := c.checkOutput(s); err != nil {
		return err
	}
	request := &morrowv1.PollRequest{Topic: c.Topic, Subscription: c.Subscription, Max: c.Max, Lease: c.Lease.proto(), Consumer: c.Consumer}
	if request.Consumer == "" {
		host, _ := os.Hostname() // any name will do
		request.Consumer = "morrow@" + host
	}
	if c.Follow {
		return c.follow(s, request)
	}
	for end := time.Now().Add(c.Wait.length()); ; {
		response, err := poll(s, request, max(min(longestPoll, time.Until(end)), 0))
		if err != nil {
			return err
		}
		if len(response.Messages) > 0 || !time.Now().Before(end) {
			return c.take(s, response)
		}
	}
}

func poll(s *session, request *morrowv1.PollRequest, wait time.Duration) (*morrowv1.PollResponse, error) {
	request.Wait = durationpb.New(wait)
	patient := *s
	patient.timeout += wait
	return call(&patient, s.queue.Poll, request)
}

// follow ends only at a signal, a refusal or a failure to print.
func (c *pollCommand) follow(s *session, request *morrowv1.PollRequest) error {
	for told := false; ; {
		response, err := poll(s, request, longestPoll)
		if err != nil && s.ctx.Err() != nil {
			return nil
		}
		if err == nil && len(response.Messages) > 0 {
			err = c.take(s, response)
		}
		if err == nil {
			told = false
			continue
		}
		if !isOutage(err) || s.ctx.Err() != nil {
			return err
		}
		if !told {
			note("Still trying: %v.", err)
		}
		told = true
		select {
		case <-time.After(outagePause):
		case <-s.ctx.Done():
		}
	}
}

func isOutage(err error) bool {
	refused, ok := errors.AsType[*client.Error](err)
	return exitStatus(err) == exitUnavailable || ok && refused.Reason == morrowv1.Reason_REASON_OVERLOADED
}

// take acks only what it has printed.
func (c *pollCommand) take(s *session, response *morrowv1.PollResponse) error {
	if err := c.print(s, response); err != nil {
		return err
	}
	messages, chatty := response.Messages, !s.json && !c.Raw
	switch {
	case len(messages) > 0 && c.Ack:
		ack := &morrowv1.AckRequest{Topic: c.Topic, Subscription: c.Subscription}
		for _, m := range messages {
			ack.Receipts = append(ack.Receipts, m.Receipt)
		}
		uninterrupted := *s
		uninterrupted.ctx = context.WithoutCancel(s.ctx)
		acked, err := call(&uninterrupted, s.queue.Ack, ack)
		if err != nil {
			return err
		}
		if err = lostError(acked.Lost); err == nil || !c.Follow {
			return err
		}
		note("Not acked: %v.", err)
	case len(messages) > 0 && chatty:
		note("Not acked, so back at %s, unless this was the last attempt. To finish with a message, use `morrow ack %s RECEIPT`, or poll with --ack.",
			timeText(messages[0].LeaseExpiresAt), c.ackArguments())
	case chatty:
		note("Nothing to receive. `morrow peek %s` lists what is held, and when it is due.", c.Topic)
	}
	return nil
}

func (c *pollCommand) ackArguments() string {
	if c.Subscription == "" {
		return c.Topic
	}
	return c.Topic + " --subscription " + c.Subscription
}

func (c *pollCommand) print(s *session, response *morrowv1.PollResponse) error {
	if !c.Raw {
		return s.show(response, func(p page) {
			for _, m := range response.Messages {
				p.message(m)
				p.row()
			}
		})
	}
	for _, m := range response.Messages {
		if err := showRaw(m.Payload, "\n"); err != nil {
			return err
		}
	}
	return nil
}
