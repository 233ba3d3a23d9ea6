// Package morrowactor lets the actors of a protoactor service use Morrow through messages.
//
// Spawn [Props] and send the actor pointers to the requests below, with a sender, as
// ctx.Request does. The answers are pointers too. None of them can cross to another
// process, so each process spawns its own.
package morrowactor

import (
	"context"

	"github.com/morrow/morrow/client"
)

// Schedule asks for Client.ScheduleMany, and is answered with [Scheduled].
type Schedule struct {
	Topic    string
	Messages []client.NewMessage
	Options  client.ScheduleOptions
}

// Scheduled answers a Schedule.
type Scheduled struct {
	Request *Schedule
	Results []client.Result
	Err     error
}

// Poll asks for Client.Poll, and is answered with [Polled]. Its wait holds up no other request.
type Poll struct {
	Topic   string
	Options client.PollOptions
}

// Polled answers a Poll.
type Polled struct {
	Request  *Poll
	Messages []*client.Message
	Err      error
}

// Settle acks polled messages, or nacks them if Cause is set, which may be a [client.Snooze].
// It is answered with [Settled].
type Settle struct {
	Messages []*client.Message
	Cause    error
}

// Settled answers a Settle.
type Settled struct {
	Request *Settle
	Lost    []*client.Message
	Err     error
}

// Subscribe runs Client.Work for the sender, which gets each due message as a [Delivery],
// no more at once than Options.Concurrency. It lasts until the sender or the adapter
// stops, or the cluster refuses it, and ends with [Unsubscribed].
//
// Options.Timeout is a minute if 0, since an actor that restarts forgets its deliveries.
type Subscribe struct {
	Topic   string
	Options client.WorkOptions
}

// Unsubscribed says that a Subscribe has ended. Err is that of Client.Work.
type Unsubscribed struct {
	Request *Subscribe
	Err     error
}

// Delivery is a due message in a subscriber's mailbox. Its lease is extended until Done.
type Delivery struct {
	Message *client.Message
	// Context ends when the message is no longer the subscriber's to work on.
	Context context.Context

	done chan error
}

// Done acks the message if err is nil, and otherwise nacks it. It never blocks, may be
// called from any goroutine, and counts only the first time.
func (d *Delivery) Done(err error) {
	select {
	case d.done <- err:
	default:
	}
}
