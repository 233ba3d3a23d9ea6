package client

import (
	"context"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"
)

const (
	dialTimeout = 3 * time.Second
	// A frozen node still accepts connections, and a long poll is silent too. Pings tell them apart.
	pingAfter   = time.Second
	pingTimeout = 3 * time.Second
	// Less than a node's, so that it never closes a connection under a call.
	idleTimeout = time.Minute
	// A proxy that speaks only HTTP/1 needs a connection for each open call.
	maxIdleHTTP1 = 256
)

// attempt is one try of a call on one node. It reaches the transport in the context.
type attempt struct {
	address   string
	connected atomic.Bool // if not, the node cannot have seen the call
	status    int         // of the HTTP response, or 0
	leader    string      // if the node passed the call on
	// askLayout has the node say where the topic's partitions are, which is then in layout.
	askLayout bool
	layout    string
}

type attemptKey struct{}

func (a *attempt) in(ctx context.Context) context.Context {
	return context.WithValue(ctx, attemptKey{}, a)
}

// transport sends each request to its attempt's node, and follows no redirect.
type transport struct {
	http          *http.Transport
	scheme, token string
	dialLimits    map[string]*dialLimit // by address

	mu    sync.Mutex
	conns map[*conn]struct{} // nil once closed
}

func newTransport(config Config) *transport {
	t := &transport{scheme: "http", token: config.Token, dialLimits: map[string]*dialLimit{}, conns: map[*conn]struct{}{}}
	for _, address := range config.Addresses {
		t.dialLimits[address] = newDialLimit()
	}
	var protocols http.Protocols
	if config.TLS == nil {
		protocols.SetUnencryptedHTTP2(true)
	} else {
		t.scheme = "https"
		protocols.SetHTTP2(true)
		protocols.SetHTTP1(true)
	}
	t.http = &http.Transport{
		Protocols:           &protocols,
		DialContext:         t.dial,
		TLSClientConfig:     config.TLS.Clone(),
		TLSHandshakeTimeout: dialTimeout,
		IdleConnTimeout:     idleTimeout,
		MaxIdleConnsPerHost: maxIdleHTTP1,
		DisableCompression:  true,
		HTTP2:               &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingTimeout},
	}
	return t
}

func (t *transport) Do(request *http.Request) (*http.Response, error) {
	a := request.Context().Value(attemptKey{}).(*attempt)
	a.status = 0
	ctx, limit := request.Context(), t.dialLimits[a.address]
	if err := limit.enter(ctx); err != nil {
		if request.Body != nil {
			request.Body.Close()
		}
		return nil, err
	}
	var dialing atomic.Bool
	dialing.Store(true)
	request = request.Clone(httptrace.WithClientTrace(ctx, &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) {
		if a.connected.Store(true); dialing.Swap(false) {
			limit.leave()
		}
	}}))
	request.URL.Scheme, request.URL.Host, request.Host = t.scheme, a.address, ""
	if shared := ticketIn(ctx); shared != nil {
		shared.guard(request)
	}
	if a.askLayout {
		request.Header.Set(partitionsHeader, "?")
	}
	if t.token != "" {
		request.Header.Set("Authorization", "Bearer "+t.token)
	}
	response, err := t.http.RoundTrip(request)
	if dialing.Swap(false) {
		if err != nil && ctx.Err() == nil {
			limit.fail(err)
		}
		limit.leave()
	}
	if err == nil {
		a.status, a.leader, a.layout = response.StatusCode, response.Header.Get(leaderHeader), response.Header.Get(partitionsHeader)
	}
	return response, err
}

func (t *transport) dial(ctx context.Context, network, address string) (net.Conn, error) {
	dialled, err := (&net.Dialer{Timeout: dialTimeout}).DialContext(ctx, network, address)
	if err != nil {
		return nil, err
	}
	t.mu.Lock()
	defer t.mu.Unlock()
	if t.conns == nil {
		dialled.Close()
		return nil, ErrClosed
	}
	c := &conn{dialled, t}
	t.conns[c] = struct{}{}
	return c, nil
}

// close also ends the connections that are in use, which net/http has no way to do.
func (t *transport) close() {
	t.mu.Lock()
	conns := t.conns
	t.conns = nil
	t.mu.Unlock()
	for c := range conns {
		c.Conn.Close()
	}
	t.http.CloseIdleConnections()
}

type conn struct {
	net.Conn
	owner *transport
}

func (c *conn) Close() error {
	c.owner.mu.Lock()
	delete(c.owner.conns, c)
	c.owner.mu.Unlock()
	return c.Conn.Close()
}
