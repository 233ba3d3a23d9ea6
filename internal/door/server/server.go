// Package server is a node's API port. It checks who calls, bounds what callers
// can make the node hold, and gets each call to the leader's handlers.
package server

import (
	"context"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"runtime/debug"
	"time"

	"connectrpc.com/connect"
	"go.opentelemetry.io/otel/trace"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/base/certs"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/door/sqs"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// Service handles calls on the leader. It answers NO_LEADER only if it changed nothing.
type Service interface {
	morrowv1connect.QueueServiceHandler
	morrowv1connect.AdminServiceHandler
}

// Route leads to the node that takes a call.
type Route interface {
	// LeaderAddress waits for a leader until ctx ends.
	LeaderAddress(ctx context.Context) (apiAddress string, self bool, changed <-chan struct{}, err error)
	// LeaderID names the leader in messages.
	LeaderID() string
}

// Cluster is what the server needs to know of the other nodes.
type Cluster interface {
	Route
	// Ready reports whether this node has a leader and has caught up.
	Ready() bool
	// Handler is how nodes that have no token yet find the cluster.
	Handler() (pattern string, h http.Handler)
}

// Observer is told of each call, and of those that meet a bound.
type Observer interface {
	// Overloaded is told of each call that this node refuses with OVERLOADED.
	Overloaded()
	// CutOff is told of each request or reply that stalled while others needed its room.
	CutOff()
	// Answered is told of each call that came straight from its caller. The code is "ok", or the error's in that door's protocol.
	Answered(door, call, code string, took time.Duration)
}

// Config is what a Server serves.
type Config struct {
	Service Service
	// Leaders, if set, gives the value of a topic's Morrow-Partitions.
	Leaders  func(topic string) string
	Cluster  Cluster
	Metrics  http.Handler
	Observer Observer
	// Status tells what this node knows of its leader and peers.
	Status http.Handler
	// Passive, if set, gives the refusal of all but reads while the node is a standby or fenced.
	Passive func() error
	// Tracer, if set, gets a span for each call.
	Tracer trace.Tracer
	// Console, if set, gets each GET that no other route takes. It needs no token,
	// so it must serve only files.
	Console http.Handler
	// SQS gets each request in AWS's protocol, at any path.
	SQS *sqs.Door

	// Certs is nil for no TLS, and Tokens is nil to give every caller every right.
	Certs  *certs.Source
	Tokens *auth.Tokens
	// Hosts are the names that a node without tokens answers to, besides localhost and IP addresses.
	Hosts []string
	// Dial, if set, makes the connections to the leader.
	Dial   func(ctx context.Context, network, address string) (net.Conn, error)
	Logger *slog.Logger
}

// Server is a running API port.
type Server struct {
	Config
	limits     limits
	http       *http.Server
	toLeader   *http.Transport
	errors     *connect.ErrorWriter
	sites      *siteGuard
	procedures map[string]*procedure
	routes     *http.ServeMux
	classes    [classCount]*admission
	replies    *budget.Budget

	stopping context.Context
	stop     context.CancelFunc
	abort    context.CancelCauseFunc
	failed   chan error
}

// Start serves on a listener, which the server then owns.
func Start(listener net.Listener, config Config) *Server {
	return start(listener, config, defaultLimits())
}

func start(listener net.Listener, config Config, limits limits) *Server {
	s := &Server{
		Config:   config,
		limits:   limits,
		toLeader: newTransport(config),
		errors:   connect.NewErrorWriter(),
		sites:    newSiteGuard(listener.Addr(), config),
		replies:  budget.New(limits.replies),
		failed:   make(chan error, 1),
	}
	for i := range s.classes {
		s.classes[i] = newAdmission(limits.classes[i])
	}
	s.procedures, s.routes = s.newProcedures(), s.newRoutes()
	s.stopping, s.stop = context.WithCancel(context.Background())
	calls, abort := context.WithCancelCause(context.Background())
	s.abort = abort

	s.http = newHTTPServer(config, limits, s.serve)
	s.http.BaseContext = func(net.Listener) context.Context { return calls }
	go func() {
		if err := serveUntilClosed(s.http, listener); err != nil {
			s.failed <- err
		}
	}()
	return s
}

// Failed yields the reason if the port stops accepting connections.
func (s *Server) Failed() <-chan error { return s.failed }

// Stop closes the port. Polls end at once and other calls get a moment to finish;
// those that are cut short get a refusal. It can be repeated.
func (s *Server) Stop() {
	s.stop()
	cutShort := time.AfterFunc(s.limits.stopGrace, func() { s.abort(errStopping()) })
	defer cutShort.Stop()
	ctx, cancel := context.WithTimeout(context.Background(), s.limits.stopGrace+time.Second)
	defer cancel()
	if s.http.Shutdown(ctx) != nil {
		_ = s.http.Close()
	}
	s.abort(errStopping())
	s.toLeader.CloseIdleConnections()
}

func errStopping() error {
	return refusal.New(morrowv1.Reason_REASON_LEADERSHIP_LOST, "", "this node is stopping, and the call's outcome is unknown; repeat it on another node")
}

func (s *Server) serve(raw http.ResponseWriter, r *http.Request) {
	w := s.newReply(raw, r)
	defer func() { w.room.Close() }()
	p := s.procedures[r.URL.Path]
	if name := nameOf(r, p); name.door != "" {
		r = s.startSpan(r, name)
		defer s.report(w, r, name, time.Now())
	}
	defer s.contain(w, r)
	if err := s.sites.check(r); err != nil {
		s.refuse(w, r, err)
	} else if sqs.Takes(r) {
		s.serveSQS(w, r)
	} else if p != nil {
		s.serveCall(w, r, p)
	} else {
		s.routes.ServeHTTP(w, r)
	}
}

// contain keeps a handler's panic to its own call.
func (s *Server) contain(w *reply, r *http.Request) {
	cause := recover()
	if cause == nil {
		return
	}
	if err, _ := cause.(error); !errors.Is(err, http.ErrAbortHandler) {
		s.Logger.Error("panic in a handler", "path", r.URL.Path, "panic", cause, "stack", string(debug.Stack()))
	}
	if w.begun {
		w.outcome.code = connect.CodeAborted
		panic(http.ErrAbortHandler)
	}
	s.refuse(w, r, connect.NewError(connect.CodeInternal, errors.New("the node met a bug, and has logged it")))
}

// refuse answers with an error in the caller's protocol.
func (s *Server) refuse(w *reply, r *http.Request, err error) {
	s.observe(err)
	if sqs.Takes(r) {
		w.outcome.sqsError = sqs.Refuse(w, err)
		return
	}
	if w.outcome.code = connect.CodeOf(err); w.outcome.code == connect.CodeUnauthenticated {
		w.Header().Set("WWW-Authenticate", "Bearer")
	}
	_ = s.errors.Write(w, r, err) // fails only if the caller is gone
}

func (s *Server) observe(err error) {
	if err != nil && refusal.Reason(err) == morrowv1.Reason_REASON_OVERLOADED {
		s.Observer.Overloaded()
	}
}
