// Package allow decides which hosts a node may call: the meaning of --push-allow.
package allow

import (
	"errors"
	"fmt"
	"net/netip"
	"regexp"
	"slices"
	"strings"
)

// List is host names and address ranges. The zero List allows nothing.
//
// An address may be dialled if a range covers it, or if it is public and was reached by a listed name.
type List struct {
	names  []string // exact, or * and what a name must end with
	ranges []netip.Prefix
}

// A name's last label starts with a letter, so that a mistyped address is not taken for one.
var namePattern = regexp.MustCompile(`^(\*|(\*\.)?([a-z0-9_-]+\.)*[a-z][a-z0-9_-]*)$`)

// Parse takes names, `*.` and a domain, `*` for any host, addresses, and ranges in CIDR notation.
func Parse(entries []string) (List, error) {
	var l List
	for _, entry := range entries {
		entry = strings.TrimSpace(entry)
		if covered, ok := parseRange(entry); ok {
			l.ranges = append(l.ranges, covered)
		} else if name := canonical(entry); namePattern.MatchString(name) {
			l.names = append(l.names, name)
		} else if entry != "" {
			return List{}, fmt.Errorf("--push-allow: %q is no host name, address or range; give it with no scheme or port, as in hooks.example.com, *.example.com or 10.1.0.0/16", entry)
		}
	}
	return l, nil
}

func parseRange(entry string) (netip.Prefix, bool) {
	covered, err := netip.ParsePrefix(entry)
	if address, bad := netip.ParseAddr(entry); bad == nil && address.Zone() == "" {
		covered, err = address.Prefix(address.BitLen())
	}
	const mappedBits = 96
	if err == nil && covered.Addr().Is4In6() {
		covered = netip.PrefixFrom(covered.Addr().Unmap(), covered.Bits()-mappedBits)
	}
	return covered, covered.IsValid()
}

func canonical(name string) string { return strings.TrimSuffix(strings.ToLower(name), ".") }

// Empty reports whether the list allows nothing.
func (l List) Empty() bool { return len(l.names)+len(l.ranges) == 0 }

// ErrEmpty is the refusal of an empty List.
var ErrEmpty = errors.New("the node may call no host, since its --push-allow is empty")

// CheckHost refuses what can be refused before a URL's host is resolved.
func (l List) CheckHost(host string) error {
	if l.Empty() {
		return ErrEmpty
	}
	if address, err := netip.ParseAddr(host); err == nil {
		return l.CheckAddress(host, address)
	}
	if len(l.ranges) == 0 && !l.lists(host) {
		return fmt.Errorf("--push-allow does not list %q", host)
	}
	return nil
}

// CheckAddress refuses an address that is about to be dialled for a URL's host.
func (l List) CheckAddress(host string, address netip.Addr) error {
	address = address.Unmap()
	switch {
	case !address.IsValid() || address.IsUnspecified() || address.IsMulticast() || address.Zone() != "":
		// The unspecified address reaches this machine, whatever range it seems to lie in.
		return fmt.Errorf("--push-allow never allows the address %s", address.WithZone(""))
	case slices.ContainsFunc(l.ranges, func(r netip.Prefix) bool { return r.Contains(address) }):
		return nil
	case !l.lists(host):
		return fmt.Errorf("--push-allow lists neither %q nor a range with its address", host)
	case !public(address):
		return fmt.Errorf("the address of %q is not public, and --push-allow lists no range with it", host)
	}
	return nil
}

func (l List) lists(host string) bool {
	host = canonical(host)
	return slices.ContainsFunc(l.names, func(name string) bool {
		if end, wild := strings.CutPrefix(name, "*"); wild {
			return strings.HasSuffix(host, end)
		}
		return host == name
	})
}
