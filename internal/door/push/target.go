package push

import (
	"cmp"
	"errors"
	"fmt"
	"net"
	"net/url"
	"strconv"
	"strings"
)

const (
	// urlProperty overrides a subscription's URL for one message.
	urlProperty = "morrow.push.url"

	maxURLBytes  = 2 << 10
	maxHostBytes = 253
)

// target is where a message goes.
type target struct {
	url  *url.URL
	host string // with its port, in one spelling
}

// parseTarget's errors repeat nothing of the URL, which may hold a token.
func parseTarget(text string) (target, error) {
	if len(text) > maxURLBytes {
		return target{}, fmt.Errorf("has %d bytes, and the limit is %d", len(text), maxURLBytes)
	}
	u, err := url.Parse(text)
	switch {
	case err != nil || u.Scheme != "http" && u.Scheme != "https" || u.Hostname() == "" || strings.Contains(u.RawQuery, " "):
		return target{}, errors.New("must be a URL that starts with https:// or http:// and a host, with spaces and control characters escaped")
	case u.User != nil:
		return target{}, errors.New("must have no user or password; let the receiver check the signature instead")
	case len(u.Hostname()) > maxHostBytes || strings.ContainsFunc(u.Host, func(r rune) bool { return r <= ' ' || r > '~' }):
		return target{}, fmt.Errorf("must have a host of at most %d ASCII characters; give an international name in its xn-- form", maxHostBytes)
	}
	usual := "443"
	if u.Scheme == "http" {
		usual = "80"
	}
	port, err := strconv.ParseUint(cmp.Or(u.Port(), usual), 10, 16)
	if err != nil || port == 0 {
		return target{}, errors.New("must have a port from 1 to 65535")
	}
	name := strings.TrimSuffix(strings.ToLower(u.Hostname()), ".")
	return target{u, net.JoinHostPort(name, strconv.FormatUint(port, 10))}, nil
}
