package server

import (
	"context"
	"fmt"
	"net/http"
	"net/http/pprof"
	"slices"

	"connectrpc.com/connect"
	"connectrpc.com/grpchealth"
	"connectrpc.com/grpcreflect"

	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/door/sqs"
)

const (
	profilesPath = "/debug/pprof/"
	// No route takes more than a name.
	maxRouteBodyBytes = 16 << 10
)

// route is what the port serves besides the API's calls. Each node answers for itself.
type route struct {
	pattern string
	handler http.Handler
	// open routes need no token. Any other needs its right.
	open  bool
	right right
}

func (s *Server) routeTable() []route {
	var serviceNames []string
	for _, service := range services() {
		serviceNames = append(serviceNames, string(service.FullName()))
	}
	// Connect reads any size, also after decompressing, unless it is told otherwise.
	small := connect.WithReadMaxBytes(maxRouteBodyBytes)
	reflector := grpcreflect.NewStaticReflector(append(slices.Clone(serviceNames), grpchealth.HealthV1ServiceName)...)
	reflectPath, reflection := grpcreflect.NewHandlerV1(reflector, small)
	alphaPath, alphaReflection := grpcreflect.NewHandlerV1Alpha(reflector, small)
	healthPath, health := grpchealth.NewHandler(healthChecker{s, serviceNames}, small)
	discoveryPattern, discovery := s.Cluster.Handler()

	return []route{
		{pattern: "/", handler: http.HandlerFunc(s.serveConsole), open: true},
		{pattern: "GET /healthz", handler: status(func() bool { return true }), open: true},
		{pattern: "GET /readyz", handler: status(s.ready), open: true},
		{pattern: healthPath, handler: health, open: true},
		{pattern: discoveryPattern, handler: discovery, open: true},
		{pattern: "GET /metrics", handler: s.Metrics, right: anyToken},
		{pattern: "GET /status", handler: s.Status, right: anyToken},
		{pattern: "GET /rights", handler: http.HandlerFunc(s.serveRights), right: anyToken},
		{pattern: reflectPath, handler: reflection, right: anyToken},
		{pattern: alphaPath, handler: alphaReflection, right: anyToken},
		{pattern: profilesPath, handler: http.HandlerFunc(pprof.Index), right: clusterAdmin},
		{pattern: profilesPath + "profile", handler: http.HandlerFunc(pprof.Profile), right: clusterAdmin},
		{pattern: profilesPath + "trace", handler: http.HandlerFunc(pprof.Trace), right: clusterAdmin},
	}
}

func (s *Server) newRoutes() *http.ServeMux {
	mux := http.NewServeMux()
	for _, rt := range s.routeTable() {
		mux.HandleFunc(rt.pattern, func(w http.ResponseWriter, r *http.Request) {
			if err := s.serveRoute(w, r, rt); err != nil {
				s.refuse(w.(*reply), r, err)
			}
		})
	}
	return mux
}

func (s *Server) serveRoute(w http.ResponseWriter, r *http.Request, rt route) error {
	ctx, kind := auth.NewContext(r.Context(), auth.Grant{}), openRouteClass
	if !rt.open {
		kind = routeClass
		var err error
		if ctx, err = s.authenticate(r); err != nil {
			return err
		}
		if err := rt.right(auth.FromContext(ctx), nil); err != nil {
			return err
		}
	}
	// A probe that is refused would get a busy node restarted.
	if r.URL.Path != "/healthz" && r.URL.Path != "/readyz" {
		admitted, err := s.classes[kind].admit()
		if err != nil {
			return err
		}
		defer admitted.release()
	}
	http.MaxBytesHandler(rt.handler, maxRouteBodyBytes).ServeHTTP(w, r.WithContext(ctx))
	return nil
}

// authenticate returns the request's context with the rights of its token.
func (s *Server) authenticate(r *http.Request) (context.Context, error) {
	if s.Tokens == nil {
		return r.Context(), nil
	}
	grant, err := s.Tokens.Authenticate(r.Header.Get("Authorization"))
	return auth.NewContext(r.Context(), grant), err
}

func (s *Server) serveConsole(w http.ResponseWriter, r *http.Request) {
	if sqs.RefuseQuery(w, r) {
		return
	}
	if s.Console != nil && (r.Method == http.MethodGet || r.Method == http.MethodHead) {
		s.Console.ServeHTTP(w, r)
		return
	}
	// gRPC and Connect clients read this status as `unimplemented`.
	http.Error(w, fmt.Sprintf("nothing is at %s; a call is a POST to a path such as /morrow.v1.QueueService/Schedule", refusal.Quote(r.URL.Path)), http.StatusNotFound)
}

func (s *Server) ready() bool {
	return s.stopping.Err() == nil && s.Cluster.Ready()
}

func status(good func() bool) http.Handler {
	return http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		if !good() {
			http.Error(w, "this node has no leader, has not caught up or is stopping", http.StatusServiceUnavailable)
			return
		}
		fmt.Fprintln(w, "ok")
	})
}

// healthChecker gives gRPC's health service the answer of /readyz.
type healthChecker struct {
	server   *Server
	services []string
}

func (h healthChecker) Check(_ context.Context, request *grpchealth.CheckRequest) (*grpchealth.CheckResponse, error) {
	switch {
	case request.Service != "" && !slices.Contains(h.services, request.Service):
		return nil, connect.NewError(connect.CodeNotFound, fmt.Errorf("unknown service %s", refusal.Quote(request.Service)))
	case h.server.ready():
		return &grpchealth.CheckResponse{Status: grpchealth.StatusServing}, nil
	default:
		return &grpchealth.CheckResponse{Status: grpchealth.StatusNotServing}, nil
	}
}
