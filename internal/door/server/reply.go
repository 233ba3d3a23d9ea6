package server

import (
	"container/list"
	"net/http"
	"strconv"
	"sync"
	"time"
)

// reply is a response under way. It bounds how long a reader may take, and can
// drop a handler's answer so that the call may be tried elsewhere.
type reply struct {
	http.ResponseWriter
	server *Server
	whole  bool // the body comes in one Write
	begun  bool
	muted  bool
	armed  time.Time
}

func (w *reply) WriteHeader(status int) {
	if !w.muted {
		w.begin()
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *reply) Write(data []byte) (int, error) {
	const buffered = 4 << 10 // what net/http has room for with any response
	if w.muted {
		return len(data), nil
	}
	if w.whole && !w.begun && len(data) > buffered {
		// Or it goes in chunks, and the last costs each side a system call.
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	}
	w.begin()
	if len(data) > buffered {
		defer w.server.outbox.remove(w.server.outbox.add(len(data), w.cutOff))
	}
	return w.ResponseWriter.Write(data)
}

func (w *reply) Flush() {
	if !w.muted {
		w.begin()
		w.ResponseWriter.(http.Flusher).Flush()
	}
}

// begin gives the reader its time. http.Server's WriteTimeout would count the wait
// of a long poll and the whole of a backup.
func (w *reply) begin() {
	w.begun = true
	timeout := w.server.limits.writeTimeout
	if now := time.Now(); now.Sub(w.armed) > timeout/8 {
		w.armed = now
		w.setDeadline(now.Add(timeout))
	}
}

func (w *reply) cutOff() {
	w.setDeadline(time.Unix(1, 0))
}

func (w *reply) setDeadline(at time.Time) {
	_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(at) // fails only if the connection is closed
}

// outbox bounds the bytes that wait for readers. A response cannot be refused,
// since its call has had its effect. So past the limit the slow readers are cut
// off, and past twice the limit the oldest, however young.
type outbox struct {
	limit    int
	patience time.Duration

	mu     sync.Mutex
	bytes  int
	writes list.List
}

type write struct {
	bytes  int
	since  time.Time
	cutOff func()
}

func (o *outbox) add(bytes int, cutOff func()) *list.Element {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.bytes += bytes
	o.shed()
	return o.writes.PushBack(&write{bytes, time.Now(), cutOff})
}

func (o *outbox) remove(e *list.Element) {
	o.mu.Lock()
	defer o.mu.Unlock()
	o.forget(e)
}

// admit is asked before a call whose response may be large.
func (o *outbox) admit() error {
	o.mu.Lock()
	defer o.mu.Unlock()
	if o.shed(); o.bytes > o.limit {
		return overloaded("the node holds its limit of %d bytes of responses that are not yet read", o.limit)
	}
	return nil
}

// shed runs under the lock, which keeps a handler from returning while it is cut off.
func (o *outbox) shed() {
	for o.bytes > o.limit && o.writes.Len() > 0 {
		oldest := o.writes.Front()
		w := oldest.Value.(*write)
		if o.bytes <= 2*o.limit && time.Since(w.since) < o.patience {
			return
		}
		w.cutOff()
		o.forget(oldest)
	}
}

func (o *outbox) forget(e *list.Element) {
	w := o.writes.Remove(e).(*write)
	o.bytes -= w.bytes
	w.bytes = 0
}
