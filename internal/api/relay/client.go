package relay

import (
	"context"
	"encoding/base64"
	"io"
	"net"
	"net/http"
	"net/http/httptrace"
	"sync"
	"sync/atomic"
	"time"

	"connectrpc.com/connect"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/auth"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/proto/morrow/peer/v1/peerv1connect"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

const (
	pingAfter = 2 * time.Second
	patience  = 4 * pingAfter
	// dialTime is short, since the caller looks for another leader meanwhile.
	dialTime = time.Second
)

// Clients has the connections to other nodes. It is safe for concurrent use.
type Clients struct {
	port *peer.Port

	mu    sync.Mutex
	nodes map[string]*client // by id
}

// NewClients dials nothing yet.
func NewClients(port *peer.Port) *Clients { return &Clients{port: port, nodes: map[string]*client{}} }

// To returns a node's groups. A call names its group by api.WithRouting. One that
// could not be sent is refused with NO_LEADER.
func (c *Clients) To(node peer.Node) Group {
	c.mu.Lock()
	defer c.mu.Unlock()
	known := c.nodes[node.ID]
	if known == nil || known.node != node {
		known = newClient(c.port, node)
		c.nodes[node.ID] = known
	}
	return known
}

// Close drops the connections that are idle.
func (c *Clients) Close() {
	c.mu.Lock()
	defer c.mu.Unlock()
	for _, each := range c.nodes {
		each.transport.CloseIdleConnections()
	}
}

type client struct {
	morrowv1connect.QueueServiceClient
	morrowv1connect.AdminServiceClient
	peerv1connect.GroupServiceClient
	node      peer.Node
	transport *http.Transport
}

func newClient(port *peer.Port, node peer.Node) *client {
	c := &client{node: node, transport: &http.Transport{
		Protocols: unencrypted(), DisableCompression: true, MaxConnsPerHost: 2, IdleConnTimeout: time.Minute,
		HTTP2: &http.HTTP2Config{SendPingTimeout: pingAfter, PingTimeout: pingAfter},
		DialContext: func(ctx context.Context, _, _ string) (net.Conn, error) {
			conn, err := port.Dial(ctx, node, peerv1.Purpose_PURPOSE_CALL, dialTime)
			if err != nil {
				return nil, err
			}
			conn.SetPatience(patience)
			return conn, nil
		},
	}}
	const url = "http://node"
	options := connect.WithClientOptions(connect.WithCodec(codec{}), connect.WithAcceptCompression("gzip", nil, nil))
	c.QueueServiceClient = morrowv1connect.NewQueueServiceClient(c, url, options)
	c.AdminServiceClient = morrowv1connect.NewAdminServiceClient(c, url, options)
	c.GroupServiceClient = peerv1connect.NewGroupServiceClient(c, url, options)
	return c
}

// Do implements connect.HTTPClient.
func (c *client) Do(request *http.Request) (*http.Response, error) {
	ctx := request.Context()
	given := api.RoutingOf(ctx)
	routing := &peerv1.Routing{Group: given.Group, Source: given.Source, Room: given.Room, Rights: auth.FromContext(ctx).Words()}
	encoded, err := routing.MarshalVT()
	if err != nil {
		return nil, err
	}
	request.Header.Set(routingHeader, base64.RawStdEncoding.EncodeToString(encoded))
	var connected atomic.Bool
	trace := &httptrace.ClientTrace{GotConn: func(httptrace.GotConnInfo) { connected.Store(true) }}
	response, err := c.transport.RoundTrip(request.WithContext(httptrace.WithClientTrace(ctx, trace)))
	if err != nil && !connected.Load() {
		return nil, refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "cannot reach node %q, which led %s; nothing was changed", c.node.ID, names.Group(routing.Group))
	}
	return response, err
}

func (c *client) WriteBackup(ctx context.Context, to io.Writer) error {
	stream, err := c.Backup(ctx, &morrowv1.BackupRequest{})
	if err != nil {
		return err
	}
	defer stream.Close()
	for stream.Receive() {
		if _, err := to.Write(stream.Msg().Chunk); err != nil {
			return err
		}
	}
	return stream.Err()
}
