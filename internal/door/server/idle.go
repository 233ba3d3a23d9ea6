package server

import (
	"context"
	"net"
	"net/http"
)

// Idle stands in for a Server until ctx ends. /healthz passes, so that no supervisor
// restarts the process, and all else is unavailable for that reason.
func Idle(ctx context.Context, listener net.Listener, config Config, reason error) error {
	idle := newHTTPServer(config, defaultLimits(), func(w http.ResponseWriter, r *http.Request) {
		if r.URL.Path != "/healthz" {
			http.Error(w, reason.Error(), http.StatusServiceUnavailable)
		}
	})
	defer context.AfterFunc(ctx, func() { idle.Close() })()
	return serveUntilClosed(idle, listener)
}
