package client_test

import (
	"crypto/tls"
	"errors"
	"net"
	"net/http"
	"net/http/httptest"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// together makes calls at the same moment, and checks the error of each.
func (f *fixture) together(calls int, c *client.Client, expected error) {
	var all sync.WaitGroup
	var report sync.Once
	start := make(chan struct{})
	for range calls {
		all.Go(func() {
			<-start
			if _, err := c.Admin().ListQuotas(f.ctx, &morrowv1.ListQuotasRequest{}); !errors.Is(err, expected) || f.ctx.Err() != nil {
				report.Do(func() { f.Error(err) })
			}
		})
	}
	close(start)
	all.Wait()
}

func TestConcurrentCallsOfANewClientShareConnections(t *testing.T) {
	for name, test := range map[string]struct {
		tls, http2  bool
		calls, most int64
	}{
		// Until a node has said otherwise, a connection takes 100 calls.
		"plain": {false, true, 2000, 100}, "TLS": {true, true, 2000, 100}, "HTTP/1": {true, false, 20, 40},
	} {
		t.Run(name, func(t *testing.T) {
			f := setUp(t)
			var open, connections atomic.Int64
			allOpen := make(chan struct{})
			node := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
				if open.Add(1) == test.calls {
					close(allOpen)
				}
				select {
				case <-allOpen:
				case <-f.ctx.Done():
				}
				w.Header().Set("Content-Type", "application/proto")
			}))
			node.Config.HTTP2 = &http.HTTP2Config{MaxConcurrentStreams: 10_000}
			node.Config.ConnState = func(_ net.Conn, state http.ConnState) {
				if state == http.StateNew {
					connections.Add(1)
				}
			}
			config := client.Config{Addresses: []string{node.Listener.Addr().String()}}
			if node.EnableHTTP2 = test.http2; test.tls {
				node.StartTLS()
				config.TLS = node.Client().Transport.(*http.Transport).TLSClientConfig
			} else {
				node.Config.Protocols = new(http.Protocols)
				node.Config.Protocols.SetUnencryptedHTTP2(true)
				node.Start()
			}
			t.Cleanup(node.Close)
			f.together(int(test.calls), connect(t, config), nil)
			if t.Log(connections.Load(), "connections"); connections.Load() > test.most {
				t.Errorf("%d calls opened %d connections", test.calls, connections.Load())
			}
		})
	}
}

// In turns, their handshakes would outlast the test's patience.
func TestCallsThatWaitToDialShareAFailure(t *testing.T) {
	f := setUp(t)
	frozen := must(net.Listen("tcp", "127.0.0.1:0"))
	defer frozen.Close()
	c := connect(t, client.Config{Addresses: []string{frozen.Addr().String()}, TLS: &tls.Config{}, Patience: time.Nanosecond})
	f.together(2000, c, client.ErrUnreachable)
}
