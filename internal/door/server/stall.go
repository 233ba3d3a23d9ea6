package server

import (
	"context"
	"net"
	"net/http"
	"sync"
	"time"
)

const (
	// Patience is counted in ticks, so that a pause of this process is not blamed on a caller.
	patienceTicks = 8
	minStepBytes  = 64 << 10
)

type direction int

const (
	idle direction = iota
	receiving
	sending
)

type connKey struct{}

func withConn(ctx context.Context, conn net.Conn) context.Context {
	return context.WithValue(ctx, connKey{}, conn)
}

// stallWatch cuts off a caller that sends its request or reads its reply too slowly,
// but only while what the call holds is scarce.
type stallWatch struct {
	reply *reply

	// Nothing is cut off without the lock, so never after the handler has returned.
	mu        sync.Mutex
	direction direction
	timer     *time.Timer
	ticks     int // since the last step
	cut       bool
}

// stepBytes is how much of a body must move within the patience: at any slower pace
// it would not be done before its timeout.
func (l limits) stepBytes(size int, timeout time.Duration) int {
	return max(int(float64(size)*l.patience.Seconds()/timeout.Seconds()), minStepBytes)
}

// expect gives the caller the patience for one more step.
func (s *stallWatch) expect(d direction) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.direction, s.ticks = d, 0
	s.arm()
}

func (s *stallWatch) stop() {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.direction, s.cut = idle, false
	s.timer.Stop()
}

func (s *stallWatch) hasCut() bool {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.cut
}

func (s *stallWatch) arm() {
	if period := s.reply.server.limits.patience / patienceTicks; s.timer == nil {
		s.timer = time.AfterFunc(period, s.tick)
	} else {
		s.timer.Reset(period)
	}
}

func (s *stallWatch) tick() {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.direction == idle {
		return
	}
	s.ticks++
	switch w := s.reply; {
	case s.ticks < patienceTicks:
	case s.cut:
		// An HTTP/2 stream cannot be reset on a connection that takes no bytes at all.
		go w.request.Context().Value(connKey{}).(net.Conn).Close() // with TLS this can block
		return
	case w.permit.scarce() || w.room.Scarce():
		s.cutOff()
	}
	s.arm()
}

func (s *stallWatch) cutOff() {
	s.cut, s.ticks = true, 0
	s.reply.server.Observer.CutOff()
	// Each fails only if the connection is closed.
	if control, past := http.NewResponseController(s.reply.ResponseWriter), time.Unix(1, 0); s.direction == receiving {
		_ = control.SetReadDeadline(past)
	} else {
		_ = control.SetWriteDeadline(past)
	}
}
