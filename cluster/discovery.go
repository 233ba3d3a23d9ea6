package cluster

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"net/http"
	"net/url"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protojson"

	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

const discoveryPath = "/discovery"

// Handler tells a node that has this one in its --join where the Raft port is.
// It needs no token: all else is said on that port.
func (c *Cluster) Handler() (pattern string, h http.Handler) {
	return "GET " + discoveryPath, http.HandlerFunc(func(w http.ResponseWriter, _ *http.Request) {
		body, err := protojson.Marshal(&peerv1.Discovery{Id: c.card.Id, RaftAddress: c.card.RaftAddress})
		if err != nil {
			http.Error(w, err.Error(), http.StatusInternalServerError)
			return
		}
		w.Header().Set("Content-Type", "application/json")
		_, _ = w.Write(body) // the caller asks again
	})
}

// discoverAll returns the Raft addresses of the nodes in --join that answer, and the first failure.
func (c *Cluster) discoverAll() ([]string, error) {
	ctx, cancel := context.WithTimeout(c.ctx, callPatience/2)
	defer cancel()
	addresses, errs := make([]string, len(c.cfg.Join)), make([]error, len(c.cfg.Join))
	var calls sync.WaitGroup
	for i, api := range c.cfg.Join {
		calls.Go(func() { addresses[i], errs[i] = c.discover(ctx, api) })
	}
	calls.Wait()
	return slices.DeleteFunc(addresses, func(a string) bool { return a == "" }), cmp.Or(errs...)
}

func (c *Cluster) discover(ctx context.Context, api string) (string, error) {
	if api == c.card.ApiAddress {
		return c.card.RaftAddress, nil
	}
	transport := &http.Transport{DialContext: c.port.Dialer(), TLSClientConfig: c.port.TLS().Client(), DisableKeepAlives: true}
	target := url.URL{Scheme: "http", Host: api, Path: discoveryPath}
	if transport.TLSClientConfig != nil {
		target.Scheme = "https"
	}
	request, err := http.NewRequestWithContext(ctx, http.MethodGet, target.String(), nil)
	if err != nil {
		return "", err
	}
	response, err := transport.RoundTrip(request)
	if err != nil {
		return "", fmt.Errorf("%s: %w", api, err)
	}
	defer response.Body.Close()
	var found peerv1.Discovery
	body, err := io.ReadAll(io.LimitReader(response.Body, 4<<10))
	if err != nil || (protojson.UnmarshalOptions{DiscardUnknown: true}).Unmarshal(body, &found) != nil || found.RaftAddress == "" {
		return "", fmt.Errorf("%s answers %q, and not as a Morrow node's API port does", api, response.Status)
	}
	return found.RaftAddress, nil
}
