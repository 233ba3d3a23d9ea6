package testcluster

import (
	"context"
	"net/http"

	"connectrpc.com/connect"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// Client makes every call of the API on one node, and never repeats one.
type Client struct {
	morrowv1connect.QueueServiceClient
	morrowv1connect.AdminServiceClient
}

// URL is the base of the node's API port.
func (n *Node) URL() string {
	if n.options.TLS != nil {
		return "https://" + n.Address
	}
	return "http://" + n.Address
}

// GRPC speaks gRPC, on one HTTP/2 connection.
func (n *Node) GRPC() Client { return n.clients.grpc }

// Backup reads a whole backup through the node.
func (n *Node) Backup(ctx context.Context) (content []byte, err error) {
	stream, err := n.GRPC().Backup(ctx, &morrowv1.BackupRequest{})
	if err != nil {
		return nil, err
	}
	for stream.Receive() {
		content = append(content, stream.Msg().Chunk...)
	}
	return content, stream.Err()
}

// JSON speaks JSON over HTTP/1, as curl does.
func (n *Node) JSON() Client { return n.clients.json }

// HTTP is the client beneath JSON, for paths such as /metrics. It sends the token too.
func (n *Node) HTTP() *http.Client { return n.clients.http1 }

// HTTP2 is the client beneath GRPC.
func (n *Node) HTTP2() *http.Client { return n.clients.http2 }

type tokenKey struct{}

// WithToken makes a call carry this token in place of that of the Options. An empty one sends none.
func WithToken(ctx context.Context, token string) context.Context {
	return context.WithValue(ctx, tokenKey{}, token)
}

type clients struct {
	http1, http2 *http.Client
	grpc, json   Client
}

func newClients(url string, options Options) clients {
	httpClient := func(http2 bool) *http.Client {
		var protocols http.Protocols
		protocols.SetHTTP1(!http2)
		protocols.SetHTTP2(http2)
		protocols.SetUnencryptedHTTP2(http2)
		transport := &http.Transport{Protocols: &protocols, TLSClientConfig: options.TLS.Clone(), MaxIdleConnsPerHost: 256}
		return &http.Client{Transport: bearer{transport, options.Token}}
	}
	client := func(over *http.Client, protocol connect.ClientOption) Client {
		return Client{morrowv1connect.NewQueueServiceClient(over, url, protocol), morrowv1connect.NewAdminServiceClient(over, url, protocol)}
	}
	http1, http2 := httpClient(false), httpClient(true)
	return clients{http1, http2, client(http2, connect.WithGRPC()), client(http1, connect.WithProtoJSON())}
}

func (c clients) disconnect() {
	c.http1.CloseIdleConnections()
	c.http2.CloseIdleConnections()
}

type bearer struct {
	*http.Transport
	token string
}

func (b bearer) RoundTrip(r *http.Request) (*http.Response, error) {
	token, given := r.Context().Value(tokenKey{}).(string)
	if !given {
		token = b.token
	}
	// A request of SQS comes signed.
	if token != "" && r.Header.Get("Authorization") == "" {
		r = r.Clone(r.Context())
		r.Header.Set("Authorization", "Bearer "+token)
	}
	return b.Transport.RoundTrip(r)
}
