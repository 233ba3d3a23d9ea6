package push

import (
	"context"
	"crypto/tls"
	"crypto/x509"
	"net"
	"net/http"
	"net/netip"
	"syscall"
	"time"

	"github.com/morrow/morrow/internal/door/push/allow"
)

// dialer connects only to what is allowed.
type dialer struct {
	allow allow.List
	// These are nil for the system's.
	resolver *net.Resolver
	roots    *x509.CertPool
}

// transport has no Proxy, which would be dialled in the receiver's place, and follows no redirect.
// It speaks HTTP/1.1 alone, so that a connection that hangs holds up one request.
func (d dialer) transport() *http.Transport {
	const idleConnections = 1024
	return &http.Transport{
		DialContext:            d.dial,
		DialTLSContext:         d.dialTLS,
		DisableCompression:     true,
		MaxIdleConns:           idleConnections,
		MaxIdleConnsPerHost:    idleConnections,
		IdleConnTimeout:        30 * time.Second,
		MaxResponseHeaderBytes: 32 << 10,
	}
}

type deadlineKey struct{}

// withDeadline also bounds the request's dial. The transport lets a dial outlive its
// request, and keeps only the context's values for it.
func withDeadline(ctx context.Context, deadline time.Time) (context.Context, context.CancelFunc) {
	return context.WithDeadline(context.WithValue(ctx, deadlineKey{}, deadline), deadline)
}

func dialContext(ctx context.Context) (context.Context, context.CancelFunc) {
	return context.WithDeadline(ctx, ctx.Value(deadlineKey{}).(time.Time))
}

// dial checks each address at the moment before its socket connects, so that no answer of a resolver gets round the list.
func (d dialer) dial(ctx context.Context, network, hostPort string) (net.Conn, error) {
	host, _, err := net.SplitHostPort(hostPort)
	if err == nil {
		err = d.allow.CheckHost(host)
	}
	if err != nil {
		return nil, err
	}
	ctx, cancel := dialContext(ctx)
	defer cancel()
	checked := net.Dialer{Resolver: d.resolver, Control: func(_, address string, _ syscall.RawConn) error {
		to, err := netip.ParseAddrPort(address)
		if err != nil {
			return err
		}
		return d.allow.CheckAddress(host, to.Addr())
	}}
	return checked.DialContext(ctx, network, hostPort)
}

func (d dialer) dialTLS(ctx context.Context, network, hostPort string) (net.Conn, error) {
	ctx, cancel := dialContext(ctx)
	defer cancel()
	plain, err := d.dial(ctx, network, hostPort)
	if err != nil {
		return nil, err
	}
	host, _, _ := net.SplitHostPort(hostPort) // dial has split it too
	conn := tls.Client(plain, &tls.Config{ServerName: host, RootCAs: d.roots})
	if err := conn.HandshakeContext(ctx); err != nil {
		plain.Close()
		return nil, err
	}
	return conn, nil
}
