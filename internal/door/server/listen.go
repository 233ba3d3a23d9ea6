package server

import (
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
)

func newHTTPServer(config Config, limits limits, handler http.HandlerFunc) *http.Server {
	var protocols http.Protocols
	protocols.SetHTTP1(true)
	protocols.SetHTTP2(true)
	protocols.SetUnencryptedHTTP2(true)
	return &http.Server{
		Handler:           handler,
		Protocols:         &protocols,
		TLSConfig:         config.Certs.APIServer(),
		ConnContext:       withConn,
		ConnState:         newConnections(limits.connections).track,
		MaxHeaderBytes:    maxHeaderBytes,
		ReadHeaderTimeout: limits.headerTimeout,
		ReadTimeout:       limits.readTimeout,
		IdleTimeout:       limits.idleTimeout,
		HTTP2: &http.HTTP2Config{
			// A follower sends all its calls on one connection. Admission is what bounds them.
			MaxConcurrentStreams: limits.calls(),
			MaxReadFrameSize:     maxFrameBytes,
			SendPingTimeout:      limits.readTimeout,
			WriteByteTimeout:     limits.writeTimeout,
		},
		// Anyone who can reach the port can cause these lines.
		ErrorLog: slog.NewLogLogger(config.Logger.Handler(), slog.LevelDebug),
	}
}

func serveUntilClosed(server *http.Server, listener net.Listener) (err error) {
	if server.TLSConfig != nil {
		err = server.ServeTLS(listener, "", "")
	} else {
		err = server.Serve(listener)
	}
	if errors.Is(err, http.ErrServerClosed) {
		return nil
	}
	return fmt.Errorf("the API port failed: %w", err)
}
