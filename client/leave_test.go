package client_test

import (
	"context"
	"errors"
	"net/http"
	"testing"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestACallerWhoLeavesBeforeItsTurnIsNotSent(t *testing.T) {
	f := setUp(t)
	callers, send := f.gatherSchedules(nil, keyed("a", "gone", "b")...)
	callers[1].leave()
	f.expect(f.outcomes(callers[1]), "left")
	send()
	f.expect(f.outcomes(callers...), "scheduled, left, scheduled")
	f.expectHeld("a b")
}

func TestACallerWhoLeavesARequestUnderWayEndsNoOtherCall(t *testing.T) {
	f := setUp(t)
	callers, send := f.gatherSchedules(nil, keyed("gone", "a")...)
	arrived, resume := f.hold("Schedule")
	send()
	receive(f, arrived)
	callers[0].leave()
	f.expect(f.outcomes(callers[0]), "unknown")
	resume()
	f.expect(f.outcomes(callers[1]), "scheduled")
}

func TestASharedRequestEndsWithItsLastCaller(t *testing.T) {
	f := setUp(t)
	callers, send := f.gatherSchedules(nil, keyed("a", "b")...)
	requests := make(chan context.Context, 1)
	f.proxy.on("Schedule", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		bodyOf(r)
		requests <- r.Context()
		<-r.Context().Done()
	})
	send()
	request := receive(f, requests)
	callers[0].leave()
	callers[1].leave()
	f.expect(f.outcomes(callers...), "unknown, unknown")
	receive(f, request.Done())
}

func TestCallsDoNotWaitBehindOneThatIsBeingRepeated(t *testing.T) {
	f := setUp(t)
	for range client.MaxTurns {
		f.proxy.on("Schedule", refuse(morrowv1.Reason_REASON_NO_LEADER))
		arrived, resume := f.hold("Schedule")
		defer resume()
		f.begin(f.scheduling(client.NewMessage{}, nil))
		receive(f, arrived)
	}
	f.expect(f.outcomes(f.begin(f.scheduling(client.NewMessage{}, nil))), "scheduled")
}

func TestTheRepeatOfASharedRequestCannotUndoTheNextChangeOfACallerWhoLeft(t *testing.T) {
	f := setUp(t)
	f.schedule(keyed("other")...)
	callers, send := f.gatherSchedules(nil, keyed("gone", "a")...)
	f.proxy.on("Schedule", func(_ http.ResponseWriter, r *http.Request, _ http.Handler) {
		bodyOf(r)
		panic(http.ErrAbortHandler)
	})
	repeated, resume := f.hold("Schedule")
	send()
	receive(f, repeated)
	callers[0].leave()
	f.expect(f.outcomes(callers[0]), "unknown")

	cancel := f.begin(func(ctx context.Context) (client.Result, error) {
		return f.c.Cancel(ctx, "public/default/"+f.topic, client.ByKey("gone"), nil)
	})
	f.until("the Cancel has begun", func() bool { _, lines := f.c.Gathering(); return lines > 0 || f.proxy.count("Cancel") > 0 })
	// These are not held back, and give a Cancel that is not the time to arrive.
	must(f.c.Ack(f.ctx, f.poll(f.topic)...))
	must(f.c.Schedule(f.ctx, f.topic+"-other", client.NewMessage{}, nil))
	resume()
	f.expect(f.outcomes(callers[1], cancel), "scheduled, cancelled")
	f.expectHeld("a")
}

func TestCloseEndsCallsThatWaitForATurn(t *testing.T) {
	f := setUp(t)
	callers, send := f.gatherSchedules(nil, keyed("a", "b")...)
	defer send()
	f.c.Close()
	f.expect(f.outcomes(callers...), "UNSPECIFIED, UNSPECIFIED")
	if !errors.Is(callers[0].err, client.ErrClosed) {
		t.Error(callers[0].err)
	}
}

func TestACallerWhoLeavesBeforeASharedRequestConnectsIsNotSent(t *testing.T) {
	f := setUp(t)
	callers, send := f.gatherSchedules(nil, keyed("gone", "a")...)
	resume := f.c.StallChanges(f.topic)
	send()
	f.until("the request has begun", func() bool { calls, _ := f.c.Gathering(); return calls == 0 })
	callers[0].leave()
	f.expect(f.outcomes(callers[0]), "left")
	resume()
	f.expect(f.outcomes(callers[1]), "scheduled")
	f.expectHeld("a")
}
