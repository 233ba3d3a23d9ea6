package faults

import (
	"context"
	"net"
	"os"
	"sync"
	"sync/atomic"
	"time"
)

// Dial makes a connection that obeys its Link for as long as it lasts.
func (in *Injector) Dial(ctx context.Context, network, address string) (net.Conn, error) {
	link := func() Link { return in.current.Load().Links[address] }
	for link().Cut {
		select {
		case <-ctx.Done():
			return nil, &net.OpError{Op: "dial", Net: network, Err: ctx.Err()}
		case <-time.After(pollInterval):
		}
	}
	inner, err := new(net.Dialer).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	return &conn{Conn: inner, link: link}, nil
}

// conn loses no byte to a cut: like TCP, it goes on where it stopped.
type conn struct {
	net.Conn
	link   func() Link
	closed atomic.Bool

	readDeadline, writeDeadline atomic.Pointer[time.Time]

	reading sync.Mutex
	held    []byte // arrived during a cut
}

func (c *conn) Read(p []byte) (int, error) {
	c.reading.Lock()
	defer c.reading.Unlock()
	for {
		if err := c.wait(&c.readDeadline, 0); err != nil {
			return 0, err
		}
		if len(c.held) > 0 {
			n := copy(p, c.held)
			c.held = c.held[n:]
			return n, nil
		}
		n, err := c.Conn.Read(p)
		if !c.link().Cut {
			return n, err
		}
		c.held = append(c.held, p[:n]...)
	}
}

func (c *conn) Write(p []byte) (int, error) {
	if err := c.wait(&c.writeDeadline, c.link().Delay); err != nil {
		return 0, err
	}
	return c.Conn.Write(p)
}

// wait returns once the delay has passed and the link is not cut.
func (c *conn) wait(deadline *atomic.Pointer[time.Time], delay time.Duration) error {
	for delay > 0 || c.link().Cut {
		if c.closed.Load() {
			return net.ErrClosed
		}
		if at := deadline.Load(); at != nil && !at.IsZero() && time.Now().After(*at) {
			return os.ErrDeadlineExceeded
		}
		pause := pollInterval
		if delay > 0 {
			pause = min(pause, delay)
		}
		time.Sleep(pause)
		delay -= pause
	}
	return nil
}

func (c *conn) Close() error {
	c.closed.Store(true)
	return c.Conn.Close()
}

func (c *conn) SetDeadline(at time.Time) error {
	c.readDeadline.Store(&at)
	c.writeDeadline.Store(&at)
	return c.Conn.SetDeadline(at)
}

func (c *conn) SetReadDeadline(at time.Time) error {
	c.readDeadline.Store(&at)
	return c.Conn.SetReadDeadline(at)
}

func (c *conn) SetWriteDeadline(at time.Time) error {
	c.writeDeadline.Store(&at)
	return c.Conn.SetWriteDeadline(at)
}
