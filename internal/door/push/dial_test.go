package push

import (
	"context"
	"crypto/x509"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/http/httptest"
	"strings"
	"sync/atomic"
	"testing"
	"time"
	"unicode/utf8"

	"golang.org/x/net/dns/dnsmessage"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// These tests reach only listeners and a resolver of their own, on loopback.

// loopbackResolver gives every name the address 127.0.0.1, and counts the questions.
func loopbackResolver(t *testing.T, asked *atomic.Int64) *net.Resolver {
	conn, err := net.ListenPacket("udp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { conn.Close() })
	go func() {
		packet := make([]byte, 1500)
		for n, from, err := conn.ReadFrom(packet); err == nil; n, from, err = conn.ReadFrom(packet) {
			var m dnsmessage.Message
			if asked.Add(1); m.Unpack(packet[:n]) != nil {
				continue
			}
			m.Response, m.Authoritative = true, true
			if q := m.Questions[0]; q.Type == dnsmessage.TypeA {
				m.Answers = []dnsmessage.Resource{{Header: dnsmessage.ResourceHeader{Name: q.Name, Class: q.Class}, Body: &dnsmessage.AResource{A: [4]byte{127, 0, 0, 1}}}}
			}
			answer, _ := m.Pack()
			_, _ = conn.WriteTo(answer, from)
		}
	}()
	return &net.Resolver{PreferGo: true, Dial: func(context.Context, string, string) (net.Conn, error) {
		return net.Dial("udp", conn.LocalAddr().String())
	}}
}

// attempt makes one request over real sockets.
func attempt(t *testing.T, d dialer, allowed, url string, timeout time.Duration) verdict {
	t.Helper()
	p := newPusher(t, nil, strings.Split(allowed, ",")...)
	d.allow = p.config.Allow
	p.transport = d.transport()
	w := newWorker(t.Context(), p, "hooks", "1", &morrowv1.Subscription{Config: &morrowv1.SubscriptionConfig{Push: &morrowv1.PushConfig{Url: url}}})
	w.settings.timeout = timeout
	return w.post(w.settings, newDelivery(w.settings, &morrowv1.Message{Id: "1:0"}, time.Now()))
}

func TestOnlyAnAllowedAddressIsDialled(t *testing.T) {
	var connections, questions atomic.Int64
	server := httptest.NewUnstartedServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	server.Config.ConnState = func(_ net.Conn, state http.ConnState) {
		if state == http.StateNew {
			connections.Add(1)
		}
	}
	server.Start()
	defer server.Close()
	d, port := dialer{resolver: loopbackResolver(t, &questions)}, server.Listener.Addr().(*net.TCPAddr).Port
	for _, c := range []struct {
		allowed, host, refusal string
		resolved               bool
	}{
		{"hooks.test,127.0.0.1", "hooks.test", "", true},
		{"127.0.0.0/8", "hooks.test", "", true},
		{"127.0.0.1", "::ffff:127.0.0.1", "", false},
		{"hooks.test", "hooks.test", "is not public", true},
		{"*", "hooks.test", "is not public", true},
		{"*", "::ffff:127.0.0.1", "is not public", false},
		{"127.0.0.2", "hooks.test", "lists neither", true},
		{"hooks.test", "other.test", "does not list", false},
		{"", "127.0.0.1", "is empty", false},
	} {
		connections.Store(0)
		questions.Store(0)
		v := attempt(t, d, c.allowed, "http://"+net.JoinHostPort(c.host, fmt.Sprint(port)), time.Minute)
		if v.ack != (c.refusal == "") || !strings.Contains(v.reason, c.refusal) || (connections.Load() > 0) != v.ack || (questions.Load() > 0) != c.resolved {
			t.Errorf("%+v gave %+v, after %d questions and %d connections", c, v, questions.Load(), connections.Load())
		}
	}
}

func TestNoProxyIsUsed(t *testing.T) {
	// Go would pass a proxy by for loopback, so no request of this test could show it.
	if (dialer{}).transport().Proxy != nil {
		t.Error("the transport has a proxy")
	}
}

func TestTLSChecksTheListAndTheCertificate(t *testing.T) {
	server := httptest.NewTLSServer(http.HandlerFunc(func(http.ResponseWriter, *http.Request) {}))
	defer server.Close()
	trusting := dialer{resolver: loopbackResolver(t, new(atomic.Int64)), roots: x509.NewCertPool()}
	trusting.roots.AddCert(server.Certificate())
	if v := attempt(t, trusting, "127.0.0.1", server.URL, time.Minute); !v.ack {
		t.Errorf("a trusted receiver gave %+v", v)
	}
	for want, v := range map[string]verdict{
		"unknown authority": attempt(t, dialer{roots: x509.NewCertPool()}, "127.0.0.1", server.URL, time.Minute),
		"not hooks.test":    attempt(t, trusting, "127.0.0.1", strings.Replace(server.URL, "127.0.0.1", "hooks.test", 1), time.Minute),
		"is not public":     attempt(t, trusting, "*", server.URL, time.Minute),
	} {
		if !strings.Contains(v.reason, want) {
			t.Errorf("got %+v, want %q", v, want)
		}
	}
}

// rawReceiver writes a start and then a text again and again, until the caller hangs up.
func rawReceiver(t *testing.T, start, repeated string) (address string, hungUp <-chan struct{}) {
	listener, err := net.Listen("tcp", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { listener.Close() })
	done := make(chan struct{})
	go func() {
		defer close(done)
		conn, err := listener.Accept()
		if err != nil {
			return
		}
		defer conn.Close()
		_, _ = conn.Read(make([]byte, 4096))
		for _, err = io.WriteString(conn, start); err == nil && repeated != ""; {
			_, err = io.WriteString(conn, repeated)
		}
		_, _ = io.Copy(io.Discard, conn)
	}()
	return listener.Addr().String(), done
}

// The timeout is an hour, so a read without a bound would never return.
func TestAReplyWithoutEndIsReadOnlySoFar(t *testing.T) {
	for _, c := range []struct{ start, repeated, reason string }{
		{"HTTP/1.1 200 OK\r\n\r\n", "body ", ""},
		{"HTTP/1.1 403 \x1b[2J\r\n\r\n", "body ", "the receiver answered 403 Forbidden"},
		{"HTTP/1.1 200 OK\r\nContent-Length: 10\r\n\r\nhalf", "", ""},
		{"HTTP/1.1 200 OK\r\n", "Header: again\r\n", "exceeded"},
		{"", "HTTP/1.1 102 Processing\r\n\r\n", "exceeded"},
		{"HTTP/1.1 101 Switching Protocols\r\nConnection: upgrade\r\nUpgrade: other\r\n\r\n", "", "the receiver answered 101"},
		{"\x1b\xff" + strings.Repeat("junk", 1000) + "\r\n", "", "malformed"},
	} {
		address, hungUp := rawReceiver(t, c.start, c.repeated)
		v := attempt(t, dialer{}, "127.0.0.1", "http://"+address, time.Hour)
		if <-hungUp; v.ack != (c.reason == "") || !strings.Contains(v.reason, c.reason) || len(v.reason) > maxReasonBytes+3 || strings.Contains(v.reason, "\x1b") || !utf8.ValidString(v.reason) {
			t.Errorf("%.40q gave %+v", c.start, v)
		}
	}
}

func TestAHandshakeThatHangsEndsWithItsRequest(t *testing.T) {
	address, hungUp := rawReceiver(t, "", "")
	if v := attempt(t, dialer{}, "127.0.0.1", "https://"+address, time.Second); v.reason != "no reply within 1s" {
		t.Errorf("got %+v", v)
	}
	<-hungUp
}
