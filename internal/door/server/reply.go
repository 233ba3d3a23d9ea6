package server

import (
	"net/http"
	"slices"
	"strconv"
	"time"

	"github.com/morrow/morrow/internal/base/budget"
)

const (
	// bufferedBytes is what net/http has room for with any response.
	bufferedBytes = 4 << 10
	// unblockedBytes of a body are only buffered, so their Write needs no watch.
	unblockedBytes = 2 << 10
)

// reply is a response under way. It counts what waits for the reader and bounds how
// long that may take, and can drop a handler's answer so that the call may be tried elsewhere.
type reply struct {
	http.ResponseWriter
	server  *Server
	request *http.Request
	permit  permit
	watch   stallWatch
	outcome outcome

	room *budget.Reservation
	// queued is what may lie in memory behind the bytes that are being written.
	queued int

	whole bool // the body comes in one Write
	begun bool
	muted bool
	armed time.Time
}

func (s *Server) newReply(raw http.ResponseWriter, r *http.Request) *reply {
	w := &reply{ResponseWriter: raw, server: s, request: r}
	w.watch.reply = w
	return w
}

// reserve gives the reply a reservation that holds nothing yet. The replies to one host's calls
// of one kind on one topic share their room, so a caller that does not read holds up only those.
func (w *reply) reserve(topic string) {
	w.room.Close()
	w.room = w.server.replies.Reserve(callerOf(w.request) + w.request.URL.Path + " " + topic)
}

func (w *reply) WriteHeader(status int) {
	if !w.muted {
		w.begin()
		w.outcome.status = status
		w.ResponseWriter.WriteHeader(status)
	}
}

func (w *reply) Write(data []byte) (written int, err error) {
	if w.muted {
		return len(data), nil
	}
	if w.whole && !w.begun && len(data) > bufferedBytes {
		// Or it goes in chunks, and the last costs each side a system call.
		w.Header().Set("Content-Length", strconv.Itoa(len(data)))
	}
	w.begin()
	w.count(len(data))
	if w.whole && len(data) <= unblockedBytes {
		return w.ResponseWriter.Write(data)
	}
	defer w.watch.stop()
	limits := &w.server.limits
	w.watch.expect(sending)
	for step := range slices.Chunk(data, limits.stepBytes(len(data), limits.writeTimeout)) {
		if written > 0 {
			w.watch.expect(sending)
		}
		n, err := w.ResponseWriter.Write(step)
		if written += n; err != nil {
			return written, err
		}
	}
	return written, nil
}

// count replaces the handler's estimate by the true size. It cannot refuse, since the call has had its effect.
func (w *reply) count(bytes int) {
	switch {
	case bytes <= framePrefixBytes: // its message follows
	case w.queued+bytes <= bufferedBytes:
		w.room.Release()
	default:
		if w.room == nil {
			w.reserve("")
		}
		w.room.Force(w.queued + bytes)
	}
}

func (w *reply) Flush() {
	if !w.muted {
		w.begin()
		defer w.watch.stop()
		w.watch.expect(sending)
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
		_ = http.NewResponseController(w.ResponseWriter).SetWriteDeadline(now.Add(timeout)) // fails only if the connection is closed
	}
}
