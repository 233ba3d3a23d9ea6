package system

import (
	"connectrpc.com/connect"

	"github.com/morrow/morrow/bench/internal/load"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// Fillers are callers that do not decode the results of a Schedule, which would be most of their work.
func (m *Morrow) Fillers(n int) (callers []load.Caller) {
	_, options := newClient(false)
	queue := morrowv1connect.NewQueueServiceClient(m.http, m.Leader.URL(), append(options, connect.WithCodec(deafCodec{}))...)
	for range n {
		callers = append(callers, &plainCaller{queue: queue, topic: Topic})
	}
	return callers
}

type deafCodec struct{ vtCodec }

func (c deafCodec) Unmarshal(data []byte, message any) error {
	if _, results := message.(*morrowv1.ScheduleResponse); results {
		return nil
	}
	return c.vtCodec.Unmarshal(data, message)
}

// IsMissing reports the error of a call about a topic that has yet to be made.
func IsMissing(err error) bool { return connect.CodeOf(err) == connect.CodeNotFound }

// Reconnect drops the idle connections, which a node that was frozen may be about to close.
func (m *Morrow) Reconnect() { m.http.CloseIdleConnections() }
