package server

import (
	"container/list"
	"net"
	"net/http"
	"sync"
)

// connections bounds the open connections. At the bound a new one takes the place
// of the one that has been idle longest, so that idle ones lock no one out.
type connections struct {
	limit int
	mu    sync.Mutex
	open  map[net.Conn]*list.Element // its place in idle, or nil
	idle  list.List
}

func newConnections(limit int) *connections {
	return &connections{limit: limit, open: map[net.Conn]*list.Element{}}
}

func (c *connections) track(conn net.Conn, state http.ConnState) {
	c.mu.Lock()
	defer c.mu.Unlock()
	place, known := c.open[conn]
	if !known && state != http.StateNew {
		return
	}
	if place != nil {
		c.idle.Remove(place)
	}
	switch state {
	case http.StateNew, http.StateIdle:
		c.open[conn] = c.idle.PushBack(conn)
	case http.StateActive:
		c.open[conn] = nil
	default:
		delete(c.open, conn)
	}
	if len(c.open) > c.limit {
		oldest := c.idle.Remove(c.idle.Front()).(net.Conn) // the new one, if all others are busy
		delete(c.open, oldest)
		go oldest.Close() // with TLS this writes, and can block
	}
}
