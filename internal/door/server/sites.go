package server

import (
	"net"
	"net/http"
	"net/netip"
	"net/url"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// siteGuard keeps a page of another site from making a visitor's browser call the node.
type siteGuard struct {
	origins  http.CrossOriginProtection
	hosts    []string
	tokens   bool
	loopback bool
}

func newSiteGuard(listen net.Addr, config Config) *siteGuard {
	tcp, ok := listen.(*net.TCPAddr)
	return &siteGuard{hosts: config.Hosts, tokens: config.Tokens != nil, loopback: ok && tcp.IP.IsLoopback()}
}

func (g *siteGuard) check(r *http.Request) error {
	judged := r
	if strings.HasPrefix(r.URL.Path, profilesPath) {
		// A GET passes as harmless, but taking a profile is work.
		judged = &http.Request{Method: http.MethodPost, URL: r.URL, Host: r.Host, Header: r.Header}
	}
	if g.origins.Check(judged) != nil {
		return refusal.New(morrowv1.Reason_REASON_FOREIGN_ORIGIN, "", "a page of another site may not call this node")
	}
	// A site that points its own name at the node (DNS rebinding) is of the same origin to
	// the browser. It has no token, though; and beyond loopback, programs reach a node
	// under names that it cannot know.
	if !g.tokens && (g.loopback || fromBrowser(r)) && !g.answersTo(r.Host) {
		return refusal.New(morrowv1.Reason_REASON_FOREIGN_ORIGIN, "", "a node without tokens does not answer to the name %s; use its IP address, or start it with --allow-host", refusal.Quote(r.Host))
	}
	return nil
}

func fromBrowser(r *http.Request) bool {
	return r.Header.Get("Origin") != "" || r.Header.Get("Sec-Fetch-Site") != "" || strings.HasPrefix(r.UserAgent(), "Mozilla/")
}

func (g *siteGuard) answersTo(hostPort string) bool {
	host := (&url.URL{Host: hostPort}).Hostname()
	if _, err := netip.ParseAddr(host); err == nil {
		return true
	}
	host = strings.ToLower(strings.TrimSuffix(host, "."))
	return host == "" || host == "localhost" || strings.HasSuffix(host, ".localhost") ||
		slices.ContainsFunc(g.hosts, func(h string) bool { return strings.EqualFold(h, host) })
}
