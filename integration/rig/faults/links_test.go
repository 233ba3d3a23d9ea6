package faults

import (
	"errors"
	"io"
	"net"
	"os"
	"sync/atomic"
	"testing"
	"testing/synctest"
	"time"
)

func TestACutStallsAnOpenConnectionAndLosesNothing(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var cut atomic.Bool
		near, far := net.Pipe()
		c := &conn{Conn: near, link: func() Link { return Link{Cut: cut.Load()} }}
		got := make(chan []byte, 1)
		go func() {
			all, _ := io.ReadAll(c)
			got <- all
		}()
		synctest.Wait()

		cut.Store(true)
		_, _ = far.Write([]byte("late"))
		far.Close()
		_ = c.SetWriteDeadline(time.Now().Add(time.Second))
		if _, err := c.Write([]byte("x")); !errors.Is(err, os.ErrDeadlineExceeded) || len(got) > 0 {
			t.Fatalf("the cut let something through: %v", err)
		}
		cut.Store(false)
		if text := string(<-got); text != "late" {
			t.Fatalf("read %q", text)
		}
	})
}
