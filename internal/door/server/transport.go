package server

import (
	"context"
	"crypto/tls"
	"net"
	"net/http"
	"time"
)

const dialTimeout = 3 * time.Second

// dialError means that no connection came about, so no call was sent on it.
type dialError struct{ error }

// newTransport makes the HTTP/2 client for calls to the leader.
func newTransport(config Config) *http.Transport {
	dialTCP := config.Dial
	if dialTCP == nil {
		dialTCP = new(net.Dialer).DialContext
	}
	dial := func(ctx context.Context, network, address string) (net.Conn, error) {
		ctx, cancel := context.WithTimeout(ctx, dialTimeout)
		defer cancel()
		conn, err := dialTCP(ctx, network, address)
		if err == nil && config.Certs != nil {
			conn, err = handshake(ctx, conn, config.Certs.Client(), address)
		}
		if err != nil {
			return nil, dialError{err}
		}
		return conn, nil
	}
	var protocols http.Protocols
	protocols.SetHTTP2(config.Certs != nil)
	protocols.SetUnencryptedHTTP2(config.Certs == nil)
	return &http.Transport{
		Protocols:          &protocols,
		DialContext:        dial,
		DialTLSContext:     dial,
		DisableCompression: true,
		// Otherwise each call that waited for a new leader dials it.
		MaxConnsPerHost: 2,
		// Less than the leader's, so that it never closes a connection under a call.
		IdleConnTimeout: time.Minute,
		HTTP2: &http.HTTP2Config{
			// A link that went silent is given up, even if the leader stays the same.
			SendPingTimeout: 2 * time.Second, PingTimeout: 5 * time.Second,
			MaxReceiveBufferPerStream: relayWindowBytes,
		},
	}
}

func handshake(ctx context.Context, conn net.Conn, config *tls.Config, address string) (net.Conn, error) {
	config.ServerName, _, _ = net.SplitHostPort(address) // it has been dialled
	config.NextProtos = []string{"h2"}
	secured := tls.Client(conn, config)
	if err := secured.HandshakeContext(ctx); err != nil {
		conn.Close()
		return nil, err
	}
	return secured, nil
}
