package relay

import (
	"cmp"
	"context"
	"encoding/base64"
	"errors"
	"log/slog"
	"net"
	"net/http"
	"strconv"
	"sync"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/proto/morrow/peer/v1/peerv1connect"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// replyLimits bound the replies that wait for other nodes to read them.
var replyLimits = budget.Limits{Small: 64 << 10, SmallBytes: 16 << 20, LargeBytes: 96 << 20, MaxWait: 10 * time.Second, MaxWaiting: 1024}

// Server takes the calls of other nodes. Each has been admitted by the node that routes it.
type Server struct {
	http     *http.Server
	accepted chan net.Conn
	closed   chan struct{}
	close    func()
	replies  *budget.Budget
	errors   *connect.ErrorWriter
	handlers sync.Map // by group: a func() http.Handler
}

// Serve starts on a port.
func Serve(port *peer.Port, log *slog.Logger) *Server {
	s := &Server{accepted: make(chan net.Conn), closed: make(chan struct{}), replies: budget.New(replyLimits), errors: connect.NewErrorWriter()}
	s.close = sync.OnceFunc(func() { close(s.closed) })
	s.http = &http.Server{
		Handler: s, Protocols: unencrypted(), ErrorLog: slog.NewLogLogger(log.Handler(), slog.LevelError),
		HTTP2: &http.HTTP2Config{MaxConcurrentStreams: 1 << 15, MaxReceiveBufferPerConnection: 4<<20 - 1, SendPingTimeout: 5 * time.Second},
	}
	go func() { _ = s.http.Serve(listener{s}) }() // it ends with Stop
	port.Handle(peerv1.Purpose_PURPOSE_CALL, func(c *peer.Conn) {
		select {
		case s.accepted <- c:
			<-c.Closed()
		case <-s.closed:
		}
	})
	return s
}

// Stop ends the calls that are open.
func (s *Server) Stop() {
	s.close()
	_ = s.http.Close() // the listener cannot fail
}

// Add serves a group, until remove.
func (s *Server) Add(group uint32, service *api.Service) (remove func()) {
	// Most replicas never lead, so the handlers wait for the first call.
	s.handlers.Store(group, sync.OnceValue(func() http.Handler {
		options := connect.WithHandlerOptions(connect.WithCodec(codec{}), connect.WithReadMaxBytes(maxMessageBytes), connect.WithInterceptors(connect.UnaryInterceptorFunc(explain)))
		mux := http.NewServeMux()
		mux.Handle(morrowv1connect.NewQueueServiceHandler(service, options))
		mux.Handle(morrowv1connect.NewAdminServiceHandler(service, options))
		mux.Handle(peerv1connect.NewGroupServiceHandler(service, options))
		return mux
	}))
	return func() { s.handlers.Delete(group) }
}

func explain(next connect.UnaryFunc) connect.UnaryFunc {
	return func(ctx context.Context, request connect.AnyRequest) (connect.AnyResponse, error) {
		response, err := next(ctx, request)
		if errors.Is(err, budget.ErrFull) {
			err = refusal.New(morrowv1.Reason_REASON_OVERLOADED, "", "a partition's leader has no room for the reply; back off and repeat")
		}
		return response, err
	}
}

func (s *Server) ServeHTTP(w http.ResponseWriter, r *http.Request) {
	routing := &peerv1.Routing{}
	encoded, err := base64.RawStdEncoding.DecodeString(r.Header.Get(routingHeader))
	err = cmp.Or(err, routing.UnmarshalVT(encoded))
	grant, badRights := auth.ParseGrant(routing.Rights...)
	handler, served := s.handlers.Load(routing.Group)
	if err = cmp.Or(err, badRights); err == nil && !served {
		err = NotLeading(routing.Group)
	}
	if err != nil {
		_ = s.errors.Write(w, r, err) // fails only if the caller is gone
		return
	}
	room := s.replies.Reserve(r.RemoteAddr + r.URL.Path + strconv.FormatUint(routing.Source, 10))
	defer room.Close()
	ctx := budget.NewContext(auth.NewContext(api.WithRouting(r.Context(), routing), grant), room)
	handler.(func() http.Handler)().ServeHTTP(w, r.WithContext(ctx))
}

type listener struct{ *Server }

func (l listener) Accept() (net.Conn, error) {
	select {
	case c := <-l.accepted:
		return c, nil
	case <-l.closed:
		return nil, net.ErrClosed
	}
}

func (l listener) Close() error {
	l.close()
	return nil
}

func (listener) Addr() net.Addr { return &net.TCPAddr{} }
