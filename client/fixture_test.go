package client_test

import (
	"bytes"
	"context"
	"crypto/rand"
	"io"
	"log"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"os"
	"path"
	"sync"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/client/morrowtest"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// server is shared by the tests and examples, each on topics of its own.
var server *morrowtest.Server

func TestMain(m *testing.M) {
	var err error
	if server, err = morrowtest.Start(); err != nil {
		log.Fatal(err)
	}
	status := m.Run()
	if err := server.Close(); err != nil {
		log.Fatal(err)
	}
	if err := goleak.Find(); err != nil && status == 0 {
		log.Fatal(err)
	}
	os.Exit(status)
}

// fixture is a client that reaches the server through a proxy, and a fresh topic.
type fixture struct {
	*testing.T
	c     *client.Client
	ctx   context.Context
	topic string
	proxy *proxy
}

func setUp(t *testing.T) *fixture {
	t.Parallel()
	ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
	t.Cleanup(cancel)
	p := newProxy(t)
	return &fixture{T: t, c: connect(t, client.Config{Addresses: []string{p.address}}), ctx: ctx, topic: rand.Text(), proxy: p}
}

func connect(t testing.TB, config client.Config) *client.Client {
	config.Logger = slog.New(slog.DiscardHandler)
	c := must(client.New(config))
	t.Cleanup(func() { c.Close() })
	return c
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func (f *fixture) schedule(messages ...client.NewMessage) []client.Result {
	return must(server.Client.ScheduleMany(f.ctx, f.topic, messages, nil))
}

func (f *fixture) subscribe(config *morrowv1.SubscriptionConfig) {
	must(server.Client.Admin().PutSubscription(f.ctx, &morrowv1.PutSubscriptionRequest{Topic: f.topic, Config: config}))
}

func (f *fixture) stats() *morrowv1.GetTopicResponse {
	return must(server.Client.Admin().GetTopic(f.ctx, &morrowv1.GetTopicRequest{Topic: f.topic}))
}

func (f *fixture) poll(topic string) []*client.Message {
	return must(f.c.Poll(f.ctx, topic, &client.PollOptions{Wait: time.Minute}))
}

func (f *fixture) heldKeys() (keys []string) {
	for m, err := range server.Client.Peek(f.ctx, f.topic, nil) {
		keys = append(keys, must(m, err).Key)
	}
	return keys
}

func (f *fixture) until(what string, holds func() bool) {
	f.Helper()
	for !holds() {
		select {
		case <-f.ctx.Done():
			f.Fatal("gave up waiting until", what)
		case <-time.After(5 * time.Millisecond):
		}
	}
}

func receive[T any](f *fixture, from <-chan T) (value T) {
	f.Helper()
	select {
	case value = <-from:
	case <-f.ctx.Done():
		f.Fatal("gave up waiting for a", from)
	}
	return value
}

// serve runs a handler as a node's port does, and returns its address.
func serve(t *testing.T, handler http.Handler) string {
	s := httptest.NewUnstartedServer(handler)
	s.Config.Protocols = new(http.Protocols)
	s.Config.Protocols.SetUnencryptedHTTP2(true)
	s.Start()
	t.Cleanup(s.Close)
	return s.Listener.Addr().String()
}

// hangingUp returns the address of a port that ends each connection at once.
func hangingUp(t *testing.T) string {
	listener := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { listener.Close() })
	go func() {
		for conn, err := listener.Accept(); err == nil; conn, err = listener.Accept() {
			conn.Close()
		}
	}()
	return listener.Addr().String()
}

// fault stands in for the server on a call.
type fault func(w http.ResponseWriter, r *http.Request, server http.Handler)

func loseReply(_ http.ResponseWriter, r *http.Request, server http.Handler) {
	server.ServeHTTP(httptest.NewRecorder(), r)
	panic(http.ErrAbortHandler)
}

// proxy counts calls, and applies faults to them by the method's name.
type proxy struct {
	http.Handler
	address string

	mu     sync.Mutex
	calls  map[string]int
	faults map[string][]fault
}

func newProxy(t *testing.T) *proxy {
	p := &proxy{calls: map[string]int{}, faults: map[string][]fault{}}
	onward := &http.Transport{}
	t.Cleanup(onward.CloseIdleConnections)
	relay := &httputil.ReverseProxy{
		Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: server.Address}) },
		Transport: onward, ErrorLog: log.New(io.Discard, "", 0),
	}
	p.Handler = http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) {
		if f := p.take(path.Base(r.URL.Path)); f != nil {
			f(w, r, relay)
		} else {
			relay.ServeHTTP(w, r)
		}
	})
	p.address = serve(t, p)
	return p
}

func (p *proxy) take(method string) (next fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.calls[method]++
	if queue := p.faults[method]; len(queue) > 0 {
		next, p.faults[method] = queue[0], queue[1:]
	}
	return next
}

// on gives the next calls of a method one fault each.
func (p *proxy) on(method string, faults ...fault) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.faults[method] = append(p.faults[method], faults...)
}

func (p *proxy) count(method string) int {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.calls[method]
}

// hold keeps the next call of a method from the server until resume is called.
func (f *fixture) hold(method string) (arrived <-chan struct{}, resume func()) {
	in := make(chan struct{})
	held, resume := context.WithCancel(f.ctx)
	f.proxy.on(method, func(w http.ResponseWriter, r *http.Request, server http.Handler) {
		bodyOf(r)
		close(in)
		<-held.Done()
		server.ServeHTTP(w, r)
	})
	return in, resume
}

// bodyOf waits until the client has sent the body, and leaves it to be read again. It is nil if it did not arrive whole.
func bodyOf(r *http.Request) []byte {
	body, err := io.ReadAll(r.Body)
	if r.Body = io.NopCloser(bytes.NewReader(body)); err != nil {
		return nil
	}
	return body
}
