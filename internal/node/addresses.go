package node

import (
	"cmp"
	"fmt"
	"net"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

type address struct {
	host string
	port int
}

func parseAddress(flag, text string) (address, error) {
	host, port, err := net.SplitHostPort(text)
	number, badPort := strconv.ParseUint(port, 10, 16)
	if err != nil || badPort != nil || strings.ContainsAny(host, "/@ ") {
		return address{}, fmt.Errorf("%s: %q is not a host:port, such as 127.0.0.1:7420", flag, text)
	}
	return address{host, int(number)}, nil
}

func (a address) String() string { return net.JoinHostPort(a.host, strconv.Itoa(a.port)) }

// loopback trusts no name but localhost, since what a name resolves to can change.
func (a address) loopback() bool {
	ip, err := netip.ParseAddr(a.host)
	return err == nil && ip.IsLoopback() || strings.EqualFold(a.host, "localhost")
}

func (a address) wildcard() bool {
	ip, err := netip.ParseAddr(a.host)
	return err == nil && ip.IsUnspecified() || a.host == ""
}

// endpoint is one of a node's ports.
type endpoint struct {
	flag              string // that of listen
	listen, advertise address
}

// advertised is empty while the port is still for the system to choose.
func (e endpoint) advertised() string {
	if e.advertise.port == 0 {
		return ""
	}
	return e.advertise.String()
}

type endpoints struct {
	api, raft, actors endpoint
}

// endpointsOf fills in the addresses that a Config leaves out. It opens nothing.
func endpointsOf(c Config) (e endpoints, err error) {
	hostname, _ := os.Hostname() // if there is none, the flag is asked for
	if e.api, err = newEndpoint("--", c.Listen, c.Advertise, hostname); err != nil {
		return e, err
	}
	if e.raft, err = e.api.sibling(1, "--raft-", c.RaftListen, c.RaftAdvertise); err != nil {
		return e, err
	}
	if e.actors, err = e.api.sibling(2, "--actor-", c.ActorListen, c.ActorAdvertise); err != nil {
		return e, err
	}
	return e, e.checkExposure(c)
}

// newEndpoint advertises ownHost for a port that listens on every address.
func newEndpoint(prefix, listen, advertise, ownHost string) (e endpoint, err error) {
	e.flag = prefix + "listen"
	if e.listen, err = parseAddress(e.flag, listen); err != nil {
		return e, err
	}
	if e.advertise = e.listen; e.listen.wildcard() {
		e.advertise.host = ownHost
	}
	if advertise != "" {
		if e.advertise, err = parseAddress(prefix+"advertise", advertise); err != nil {
			return e, err
		}
	}
	if e.advertise.wildcard() || advertise != "" && e.advertise.port == 0 {
		return e, fmt.Errorf("%sadvertise must be an address that other nodes can dial, not %s", prefix, e.advertise)
	}
	return e, nil
}

// sibling lies some ports after the API's, both here and as others see it.
func (e endpoint) sibling(offset int, prefix, listen, advertise string) (endpoint, error) {
	after := func(a address) string {
		if a.port != 0 {
			a.port += offset
		}
		return a.String()
	}
	if listen == "" && e.listen.port != 0 {
		advertise = cmp.Or(advertise, after(e.advertise))
	}
	return newEndpoint(prefix, cmp.Or(listen, after(e.listen)), advertise, e.advertise.host)
}

func (e endpoints) checkExposure(c Config) error {
	if c.Insecure || c.TLSCert != "" && c.AuthFile != "" {
		return nil
	}
	for _, port := range []endpoint{e.api, e.raft, e.actors} {
		if !port.listen.loopback() {
			return fmt.Errorf("%s %s is beyond loopback, which needs TLS (--tls-cert, --tls-key, --tls-ca) and tokens (--auth-file), or else --insecure", port.flag, port.listen)
		}
	}
	return nil
}
