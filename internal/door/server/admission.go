package server

import (
	"net"
	"net/http"
	"sync/atomic"

	"github.com/morrow/morrow/internal/base/budget"
	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Each class of calls has bounds of its own, so that neither long polls nor a flood
// of Schedules can keep out the calls that drain a topic.
type class int

const (
	generalClass class = iota
	scheduleClass
	pollClass
	settleClass
	routeClass
	openRouteClass
	classCount
)

type classLimits struct {
	name  string
	calls int
	// These bound the requests of up to smallBodyBytes, and the larger ones.
	smallBytes, largeBytes int
}

// admission bounds the open calls of one class, and the bytes of their requests.
type admission struct {
	classLimits
	open     atomic.Int64
	requests *budget.Budget
}

func newAdmission(l classLimits) *admission {
	return &admission{classLimits: l, requests: budget.New(budget.Limits{Small: smallBodyBytes, SmallBytes: l.smallBytes, LargeBytes: l.largeBytes})}
}

// permit is what one admitted call holds.
type permit struct {
	class *admission
	room  *budget.Reservation
}

func (a *admission) admit() (permit, error) {
	if a.open.Add(1) > int64(a.calls) {
		a.open.Add(-1)
		return permit{}, overloaded("the node has its limit of %d open %s", a.calls, a.name)
	}
	return permit{a, a.requests.Reserve(budget.NoOwner)}, nil
}

// resize sets how many bytes the request holds. After a refusal it holds none.
//
// It never waits. A request that is left unread takes its HTTP/2 connection's window
// from the other requests, among them those whose room it would be waiting for.
func (p permit) resize(bytes int) error {
	if p.room.Try(bytes, nil) {
		return nil
	}
	limit := p.class.smallBytes
	if bytes > smallBodyBytes {
		limit = p.class.largeBytes
	}
	return overloaded("the node holds its limit of %d bytes of %s", limit, p.class.name)
}

// scarce reports whether other calls are refused, or soon will be, for what the permit holds.
func (p permit) scarce() bool {
	return p.class != nil && (2*p.class.open.Load() > int64(p.class.calls) || p.room.Scarce())
}

func (p permit) release() {
	p.room.Close()
	p.class.open.Add(-1)
}

// callerOf is the host that a request came from, also if another node passed it on.
// It decides only with whom a reply shares room, so a caller gains no right by lying.
func callerOf(r *http.Request) string {
	if host := r.Header.Get(forwardedHeader); host != "" {
		return host
	}
	host, _, _ := net.SplitHostPort(r.RemoteAddr) // the port is TCP
	return host
}

func overloaded(format string, args ...any) error {
	return refusal.New(morrowv1.Reason_REASON_OVERLOADED, "", format+"; back off and repeat the call", args...)
}
