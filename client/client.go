// Package client is the Go client of Morrow.
//
// A [Client] is given the addresses of a cluster's nodes. It leaves a node that is
// down or frozen and repeats calls through an election, in a way that never doubles
// a message. Single calls from many goroutines share requests. On top of its plain
// calls, a [Producer] batches messages in order without waiting for each, and
// [Client.Work] runs a handler on the messages that come due.
package client

import (
	"cmp"
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/url"
	"slices"
	"strings"
	"time"
	"unicode"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const defaultPatience = time.Minute

// Config says where a cluster is and how to talk to it. Only Addresses is required.
type Config struct {
	// Addresses are the host:port of some or all of the nodes, or of a load balancer.
	// The client connects to no other.
	Addresses []string
	// TLS turns TLS on. An empty tls.Config trusts the system's authorities.
	TLS *tls.Config
	// Token is the bearer token for nodes that run with --auth-file.
	Token string
	// Patience is how long after its first failure a call is still repeated, while no
	// node can take it. Each address is tried once in any case. It is a minute if 0.
	// If it is negative, only the call's context sets a limit.
	Patience time.Duration
	// Logger gets what a worker has no caller to tell. It is slog.Default() if nil.
	Logger *slog.Logger
	// Tracer, if set, gives each new message the [TraceProperty] of its call's context, and runs each handler in a span.
	Tracer Tracer
}

// Client talks to one cluster. It is safe for concurrent use, and one is enough for a program.
type Client struct {
	queue     morrowv1connect.QueueServiceClient
	admin     morrowv1connect.AdminServiceClient
	transport *transport
	route     route
	layouts   layouts
	lines     lines
	strays    strays
	patience  time.Duration
	log       *slog.Logger
	tracer    Tracer

	repeatLimit, trustedWindow time.Duration

	open  context.Context
	close context.CancelFunc
}

// New checks the config. It makes no connection, so it works while the cluster is down.
func New(config Config) (*Client, error) {
	if err := config.check(); err != nil {
		return nil, err
	}
	c := &Client{
		transport: newTransport(config),
		route:     route{addresses: slices.Clone(config.Addresses), silent: map[int]time.Time{}},
		lines:     lines{byForm: map[form]*line{}},
		patience:  cmp.Or(config.Patience, defaultPatience),
		log:       cmp.Or(config.Logger, slog.Default()),
		tracer:    config.Tracer,

		repeatLimit: repeatLimit, trustedWindow: trustedWindow,
	}
	c.open, c.close = context.WithCancel(context.Background())
	options := connect.WithClientOptions(
		connect.WithCodec(codec{}),
		connect.WithAcceptCompression("gzip", nil, nil),
		connect.WithInterceptors(interceptor{c}),
	)
	const base = "http://morrow" // the transport puts each attempt's node in its place
	c.queue = morrowv1connect.NewQueueServiceClient(c.transport, base, options)
	c.admin = morrowv1connect.NewAdminServiceClient(c.transport, base, options)
	return c, nil
}

func (c Config) check() error {
	if len(c.Addresses) == 0 {
		return errors.New("no address is given: name at least one node, such as localhost:7420")
	}
	for _, address := range c.Addresses {
		host, port, err := net.SplitHostPort(address)
		parsed, malformed := url.Parse("//" + address)
		if err != nil || malformed != nil || host == "" || port == "" || parsed.Host != address {
			return fmt.Errorf("the address %q is not a host:port, such as localhost:7420", address)
		}
	}
	if strings.ContainsFunc(c.Token, unicode.IsControl) {
		return errors.New("the token has a line break or another control character in it")
	}
	return nil
}

// Queue returns every call of the QueueService, with failover and retries.
//
// A call that takes a request id and has none is given one; the caller's request is
// not changed. Its repeats state first_try_age, and end in [ErrOutcomeUnknown] if the
// cluster may have forgotten the id. A Nack that had to be repeated, and then finds deliveries over, cannot
// tell whether it ended them itself: it returns [ErrOutcomeUnknown].
func (c *Client) Queue() morrowv1connect.QueueServiceClient { return c.queue }

// Admin returns every call of the AdminService, with failover and retries.
//
// A DeleteTopic, DeleteSubscription or RemoveNode that had to be repeated succeeds if
// it finds the thing gone. A PurgeTopic that may have run is not repeated, and returns
// [ErrOutcomeUnknown]. A Backup is repeated only until its first chunk.
func (c *Client) Admin() morrowv1connect.AdminServiceClient { return c.admin }

// Close ends open calls with [ErrClosed] and closes the connections. Close producers
// and stop workers first. It can be repeated, and its error is always nil.
func (c *Client) Close() error {
	c.close()
	c.transport.close()
	return nil
}
