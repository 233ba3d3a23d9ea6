// Package auth says what the holder of a bearer token may do.
package auth

import (
	"context"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Right is a kind of call.
type Right int

// The rights. Read, Monitor and Backup allow no change.
const (
	Produce Right = iota
	Consume
	Read
	Monitor
	Backup
	Admin
)

var rightNames = []string{Produce: "produce", Consume: "consume", Read: "read", Monitor: "monitor", Backup: "backup", Admin: "admin"}

func (r Right) String() string { return rightNames[r] }

func (r Right) implies(other Right) bool {
	return r == other || r == Admin || r == Consume && other == Read
}

// Everything is the scope above all tenants, and that of the cluster itself.
const Everything = "*"

// Grant is the rights of one token. The zero Grant has none.
type Grant struct {
	permits []permit
}

type permit struct {
	right Right
	scope string // Everything, a tenant, a namespace or a topic
}

func (p permit) covers(name string) bool {
	rest, inside := strings.CutPrefix(name, p.scope)
	return p.scope == Everything || inside && (rest == "" || rest[0] == '/')
}

// Allows reports whether the grant has a right on all of name, which is a topic's
// full name, a tenant/namespace, a tenant or Everything.
func (g Grant) Allows(right Right, name string) bool {
	return slices.ContainsFunc(g.permits, func(p permit) bool {
		return p.right.implies(right) && p.covers(name)
	})
}

// Check is Allows with the refusal for a caller.
func (g Grant) Check(right Right, name string) error {
	if g.Allows(right, name) {
		return nil
	}
	return refusal.New(morrowv1.Reason_REASON_PERMISSION_DENIED, "", "the token lacks the right %s on %s", right, refusal.Quote(name))
}

// Sees reports whether the grant has any right on all of name.
func (g Grant) Sees(name string) bool {
	return slices.ContainsFunc(g.permits, func(p permit) bool { return p.covers(name) })
}

type contextKey struct{}

// NewContext marks ctx as that of a call with the given rights.
func NewContext(ctx context.Context, g Grant) context.Context {
	return context.WithValue(ctx, contextKey{}, g)
}

// FromContext returns the rights of a call. On a node without tokens no call is
// marked, and each has every right.
func FromContext(ctx context.Context) Grant {
	if g, ok := ctx.Value(contextKey{}).(Grant); ok {
		return g
	}
	return Grant{permits: []permit{{Admin, Everything}}}
}
