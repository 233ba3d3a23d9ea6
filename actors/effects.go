package actors

import (
	"time"

	"github.com/morrow/morrow/actors/internal/coordinator"
	"github.com/morrow/morrow/bucketactor"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/storage/backlog"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore"
)

// retryAfter spaces out background work that has failed.
const retryAfter = 100 * time.Millisecond

// carryOut does not block.
func (a *topicActor) carryOut(effect coordinator.Effect) {
	switch e := effect.(type) {
	case coordinator.Answer:
		a.calls[e.Poll].answer(e)
		delete(a.calls, e.Poll)
	case coordinator.Lease:
		c := a.calls[e.Poll]
		// What waits in line must not refer to e, or it would keep the records in memory.
		if c.room.Try(e.ReplyBytes, func() { a.mailbox.send(coordinator.RoomGranted{Poll: &c.poll}) }) {
			before, queued := a.leaseQueued, make(chan struct{})
			c.leasing, a.leaseQueued = true, queued
			a.tasks.Go(func() { a.lease(e, c, before, queued) })
		} else {
			a.urgent = append(a.urgent, coordinator.NoRoom{Lease: e})
		}
	case coordinator.ReleaseRoom:
		a.calls[e.Poll].room.Release()
	case coordinator.Read:
		address, up := a.self.Address, true
		if e.Host != "" {
			address, up = a.config.Cluster.ActorAddress(e.Host)
		}
		e.Envelope.Group = a.config.Store.Group()
		if e.Envelope.Version = uint32(a.config.Store.Format()); up {
			a.mailbox.root.RequestWithCustomSender(bucketactor.HostAt(address), e.Envelope, a.self)
		}
	case coordinator.ReadTimed:
		a.config.Observer.Loaded(a.topic, e.Took, e.Answered)
	case coordinator.Fallback:
		if !e.On {
			a.fallbacks.end(e.Host)
		} else if a.fallbacks.begin(e.Host) {
			a.config.Logger.Warn("a node gives no pieces of its buckets, so the leader reads its own copies; can the two reach each other's actor ports?", "host", e.Host)
		}
	case coordinator.Fetch:
		a.start(func() (coordinator.Event, error) {
			records, err := a.reader.Fetch(a.ctx, a.topic, e.Incarnation, e.At, e.MaxBytes)
			return coordinator.FetchDone{Fetch: e, Records: records}, err
		})
	case coordinator.DeadLetter:
		a.start(func() (coordinator.Event, error) { return coordinator.DeadLetterDone{DeadLetter: e}, a.deadLetter(e) })
	case coordinator.Drop:
		a.start(func() (coordinator.Event, error) { return coordinator.DropDone{Drop: e}, a.drop(e) })
	case coordinator.Merge:
		a.start(func() (coordinator.Event, error) { return coordinator.MergeDone{Merge: e}, a.merge(e) })
	}
}

// start runs work that blocks outside the actor, and sends its event. It pauses after
// a failure, so that work which is asked for again cannot spin.
func (a *topicActor) start(work func() (coordinator.Event, error)) {
	a.tasks.Go(func() {
		done, err := work()
		if err != nil {
			select {
			case <-time.After(retryAfter):
			case <-a.ctx.Done():
			}
		}
		a.mailbox.send(done)
	})
}

func (a *topicActor) propose(command *logv1.Command) (state.Result, error) {
	command.Topic = a.topic
	return a.term.Propose(a.ctx, command)
}

// lease joins the log's queue after the Lease before it, if there is one. Otherwise a
// term could end between the two, with the later records leased and the earlier ones not.
func (a *topicActor) lease(e coordinator.Lease, c *call, before <-chan struct{}, queued chan<- struct{}) {
	command, err := e.Command()
	if before != nil {
		<-before
	}
	var proposal *raftstore.Proposal
	if err == nil {
		command.Topic = a.topic
		proposal, err = a.term.Enqueue(a.ctx, command)
	}
	close(queued)
	a.term.Flush() // even after a failure, since an Ack may be waiting to go with it
	done := coordinator.LeaseDone{Lease: e, Err: err}
	if err == nil {
		done.Result, done.Err = proposal.Wait()
	}
	// This goes first, so that the caller's next call finds the batch ended and its keys no longer busy.
	a.mailbox.send(done)
	if answer, ok := done.Answer(); ok {
		c.answer(answer)
	}
}

func (a *topicActor) drop(e coordinator.Drop) error {
	command, err := e.Command()
	if err == nil {
		_, err = a.propose(command)
	}
	return err
}

func (a *topicActor) deadLetter(e coordinator.DeadLetter) error {
	_, dead, err := a.reader.Nack(a.ctx, a.term, backlog.Failure{
		Topic: a.topic, Subscription: e.Subscription, Receipts: e.Receipts, Reason: "the lease ran out", OnlyExhausted: true,
	})
	a.config.Observer.DeadLettered(a.topic, dead)
	return err
}

// merge returns once this node has built the topic's ledgers, so that merges do not pile up.
func (a *topicActor) merge(e coordinator.Merge) error {
	if _, err := a.propose(e.Command); err != nil {
		return err
	}
	store := a.config.Store
	var handles, unbuilt []*ledgerstore.Handle
	store.View(func(s *state.State) {
		if t := s.Topic(a.topic); t != nil {
			for b := range t.AllBuckets {
				if handle, ok := store.Ledgers().Acquire(b.ID); ok {
					handles = append(handles, handle)
				}
			}
		}
	})
	for _, handle := range handles {
		select {
		case <-handle.Built():
			handle.Release() // at once, since its file may be about to go
		default:
			unbuilt = append(unbuilt, handle)
		}
	}
	for _, handle := range unbuilt {
		select {
		case <-handle.Built():
		case <-a.ctx.Done():
		}
		handle.Release()
	}
	return nil
}
