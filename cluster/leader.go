package cluster

import (
	"context"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/peer"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore"
)

const surveyInterval = 50 * time.Millisecond

// leader is a group's work in one term that this node leads.
type leader struct {
	*Group
	term *raftstore.Term
	work sync.WaitGroup

	serving       atomic.Bool
	view          atomic.Pointer[[]node] // by id
	caughtUpIndex atomic.Uint64
	woken         chan struct{} // a survey is due
	surveyed      chan struct{}

	// These belong to survey.
	probers    map[peer.Node]*prober
	history    history
	lastSurvey time.Time

	judging sync.Mutex
	clock   clockJudge

	changing      chan struct{} // a lock, held to change members, hosts or the leader
	outvotedSince time.Time
	nextHandOver  time.Time

	// In a data group. The first two belong to reconcile.
	settled     uint64 // the version of the last assignment that was reached
	unlisted    bool   // the catalogue does not know where the group is
	groupReport atomic.Pointer[peerv1.GroupReport]
}

func (g *Group) leadWhenElected() {
	for {
		term, err := g.store.Lead(g.ctx)
		if err != nil || g.ctx.Err() != nil {
			return
		}
		ctx, cancel := context.WithCancel(term.Context())
		stop := context.AfterFunc(g.ctx, cancel)
		g.lead(ctx, term)
		stop()
		cancel()
	}
}

func (g *Group) lead(ctx context.Context, term *raftstore.Term) {
	l := &leader{
		Group: g, term: term, probers: map[peer.Node]*prober{},
		woken: make(chan struct{}, 1), surveyed: make(chan struct{}, 1), changing: make(chan struct{}, 1),
	}
	l.survey(ctx)
	g.leader.Store(l)
	// Surveys go on while a change waits for the log.
	l.work.Go(func() {
		for g.store.Pause(ctx, surveyInterval, l.woken) {
			l.survey(ctx)
		}
	})
	if g.Number() != names.Catalogue {
		l.work.Go(func() { g.store.Cold().Lead(ctx, term, l) })
	}
	began := time.Now()
	for pause.For(ctx, 2*time.Second, l.surveyed) {
		if err := l.change(ctx, func() error { return l.reconcile(ctx) }); err != nil {
			g.log.Debug("the members are not yet as they should be", "error", err)
			continue
		}
		// The first probes settle the clock and the hosts, so calls wait a moment for them.
		settled := l.judgeClock(g.store.Now()) == clockSound && !slices.ContainsFunc(l.nodes(), node.isPending)
		if !l.serving.Load() && (settled || time.Since(began) > probeInterval) {
			l.serving.Store(true)
			g.announce()
		}
	}
	g.announce()
	l.work.Wait()
}

func (l *leader) nodes() []node { return *l.view.Load() }

func (l *leader) wake() { signal(l.woken) }

func signal(c chan struct{}) {
	select {
	case c <- struct{}{}:
	default:
	}
}

// survey judges every member, and keeps one prober running for each.
func (l *leader) survey(ctx context.Context) {
	now := time.Now()
	m := l.history.add(now, l.store.Applied())
	l.caughtUpIndex.Store(m.caughtUp)
	// Time in which the leader itself stood still is no one else's silence.
	stall := max(0, now.Sub(l.lastSurvey)-2*surveyInterval)
	l.lastSurvey = now

	var nodes []node
	probers := map[peer.Node]*prober{}
	for _, server := range l.store.Servers() {
		if server.Is(l.port.Self()) {
			nodes = append(nodes, node{Server: server, report: l.report(), healthy: true, caughtUp: true, steady: true})
			continue
		}
		key := replicaKey(server.Node)
		p := l.probers[key]
		if delete(l.probers, key); p == nil {
			p = l.startProber(ctx, server, now)
		}
		probers[key] = p
		p.mu.Lock()
		p.node, p.health.heard = server.Node, p.health.heard.Add(min(stall, max(0, now.Sub(p.health.heard))))
		p.excuseRest(now)
		n := p.health.judge(now, max(l.store.ElectionTimeout(), 3*probeInterval), m)
		p.mu.Unlock()
		n.Server = server
		nodes = append(nodes, n)
	}
	for _, gone := range l.probers {
		gone.stop()
	}
	l.probers = probers
	l.compareAll(nodes)
	if before := l.view.Swap(&nodes); before != nil {
		l.logChanges(*before, nodes)
	}
	signal(l.surveyed)
}

// replicaKey leaves out the address, which may change.
func replicaKey(n peer.Node) peer.Node {
	n.Address = ""
	return n
}

func (l *leader) startProber(ctx context.Context, server raftstore.Server, now time.Time) *prober {
	p := &prober{node: server.Node, health: health{began: now, heard: now}}
	ctx, p.stop = context.WithCancel(ctx)
	l.work.Go(func() { l.probe(ctx, p) })
	return p
}

func (l *leader) logChanges(before, after []node) {
	for _, now := range after {
		i := slices.IndexFunc(before, func(n node) bool { return n.Is(now.Node) })
		if i < 0 {
			continue
		}
		if now.diverged && !before[i].diverged {
			l.log.Error("the states of members differ, and no majority is on this one's side", "member", now.ID, "last_agreed_index", before[i].agreedIndex)
		}
		switch wasDown, down := !before[i].healthy && !before[i].unknown, !now.healthy && !now.unknown; {
		case down && !wasDown:
			l.log.Warn("a member does not answer", "member", now.ID)
		case now.healthy && wasDown:
			l.log.Info("a member answers again", "member", now.ID)
		}
	}
}

// change runs one change of the cluster at a time.
func (l *leader) change(ctx context.Context, do func() error) error {
	select {
	case l.changing <- struct{}{}:
		defer func() { <-l.changing }()
		return do()
	case <-ctx.Done():
		return ctx.Err()
	}
}

// records is what the state says about the cluster.
type records struct {
	cluster string
	members []*logv1.Member
	hosts   []string
	format  format.Version
	// pledged is the format that the founders agreed on, if this process was one of them.
	// With groups, it is the one in use on this node.
	pledged format.Version

	// At most one of these is set.
	catalogue *logv1.Catalogue
	share     *logv1.Share
	revision  uint64
}

func (r records) member(id string) *logv1.Member {
	if i := slices.IndexFunc(r.members, func(m *logv1.Member) bool { return m.Id == id }); i >= 0 {
		return r.members[i]
	}
	return nil
}

// current returns the last survey's verdicts on those who are members now, and the records.
func (l *leader) current() (nodes []node, r records) {
	l.store.View(func(st *state.State) {
		r = records{
			cluster: st.ClusterID(), members: st.Members(), hosts: st.Hosts(), format: st.Format(),
			catalogue: st.Catalogue(), share: st.Share(), revision: st.Revision(),
		}
	})
	members := r
	if r.pledged = l.founders.pledgedFormat(); l.catalogue() != nil {
		r.pledged = max(l.store.Format(), format.V2)
		l.ViewCatalogue(func(st *state.State) { members = records{members: st.Members()} })
	}
	seen := l.nodes()
	for _, server := range l.store.Servers() {
		n := node{unknown: true}
		if i := slices.IndexFunc(seen, func(n node) bool { return n.isReplica(server.Node) }); i >= 0 {
			n = seen[i]
		}
		if server.Is(l.port.Self()) {
			n.report = l.report()
		}
		n.Server, n.draining = server, members.member(server.ID).GetDraining() || listed(server.Node, r.share.GetAssignment()).GetLeaving()
		nodes = append(nodes, n)
	}
	return nodes, r
}
