package actors

import (
	"sync/atomic"

	"github.com/asynkron/protoactor-go/actor"

	"github.com/morrow/morrow/actors/internal/coordinator"
)

// mailbox is how the outside reaches one topic's actor.
type mailbox struct {
	root   *actor.RootContext
	pid    *actor.PID
	waking atomic.Bool
	polls  atomic.Int32
	loaded atomic.Int64 // records
}

func (m *mailbox) send(e coordinator.Event) { m.root.Send(m.pid, e) }

// wake has the coordinator look at the state and the clocks again. At most one Wake waits.
func (m *mailbox) wake() {
	if !m.waking.Swap(true) {
		m.send(coordinator.Wake{})
	}
}
