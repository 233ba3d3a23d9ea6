package cluster

import (
	"context"
	"errors"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/names"
	"github.com/morrow/morrow/internal/host/peer"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

const (
	probeInterval = 100 * time.Millisecond
	callPatience  = 2 * time.Second
)

// contact is what the leader's latest probe told this node.
type contact struct {
	leader        *logv1.Member
	caughtUpIndex uint64
	at            time.Time
}

// report describes this node. It takes no lock that applying holds.
func (g *Group) report() *peerv1.ProbeResponse {
	disk := g.disk.Load()
	report := &peerv1.ProbeResponse{
		Member: g.card, RunId: g.run, UnixNanos: g.store.Now().UnixNano(), AppliedIndex: g.store.Applied(),
		DiskFreeBytes: disk.free, DiskTotalBytes: disk.total, DiskFull: disk.full, DiskReserveBytes: g.cfg.MinFreeBytes,
		DamagedLedgers: int32(g.store.Damaged()), Leaving: g.leaving.Load(), UsesObjects: g.store.Cold().UsesObjects(),
		Digests: g.store.Digests(), HasQuarantine: disk.quarantine, LedgerBytes: g.store.Ledgers().Bytes(),
	}
	if g.Number() == names.Catalogue {
		report.Groups, report.Lost = g.groupReports(), *g.replicas.lost.Load()
	}
	return report
}

func (g *Group) serveProbes(conn *peer.Conn) {
	for answered := time.Now(); g.ctx.Err() == nil; answered = time.Now() {
		var probe peerv1.ProbeRequest
		if conn.Receive(&probe) != nil {
			return
		}
		// A deposed leader may still be probing.
		if id, _ := g.store.Leader(); probe.Leader.GetId() == conn.Peer.ID && (id == conn.Peer.ID || id == "") {
			now := time.Now()
			// The leader read its clock after it had this node's last answer.
			g.clocks.note(conn.Peer.ID, probe.UnixNanos, answered, now)
			before := g.contact.Swap(&contact{leader: probe.Leader, caughtUpIndex: probe.CaughtUpIndex, at: now})
			if before == nil || g.leaderOf(before.leader) != g.leaderOf(probe.Leader) {
				g.announce()
			}
			if probe.OutvotedBy != nil {
				g.quarantine(probe.OutvotedBy)
			}
		}
		if conn.Send(g.report()) != nil {
			return
		}
	}
}

// prober watches one member for the leader.
type prober struct {
	stop        context.CancelFunc
	repairOrder atomic.Pointer[peerv1.Digest]

	mu      sync.Mutex
	node    peer.Node
	health  health
	resting bool // between an answer and the next probe
}

// excuseRest keeps the longer rests of an idle group from counting as the member's silence. The caller holds the lock.
func (p *prober) excuseRest(now time.Time) {
	if usual := now.Add(-probeInterval); p.resting && p.health.heard.Before(usual) {
		p.health.heard = usual
	}
}

func (p *prober) setResting(resting bool) {
	p.mu.Lock()
	defer p.mu.Unlock()
	p.excuseRest(time.Now())
	p.resting = resting
}

func (p *prober) target() peer.Node {
	p.mu.Lock()
	defer p.mu.Unlock()
	return p.node
}

func (l *leader) probe(ctx context.Context, p *prober) {
	for ctx.Err() == nil {
		conn, err := l.port.Dial(ctx, p.target(), peerv1.Purpose_PURPOSE_PROBE, callPatience)
		if err == nil {
			l.probeOver(ctx, p, conn)
			pause.For(ctx, probeInterval/10, nil)
			continue
		}
		if !errors.Is(err, context.DeadlineExceeded) && !errors.Is(err, os.ErrDeadlineExceeded) {
			// No slow node fails like this, so there is no need to wait out the silence.
			p.mu.Lock()
			p.health.unreachable = true
			p.mu.Unlock()
			l.wake()
		}
		l.store.Pause(ctx, probeInterval, nil)
	}
}

func (l *leader) probeOver(ctx context.Context, p *prober, conn *peer.Conn) {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	// A member is watched closely at first, since a new leader and a new member both wait for its verdict.
	began := time.Now()
	for settled := false; ; {
		sent := time.Now()
		report := new(peerv1.ProbeResponse)
		probe := &peerv1.ProbeRequest{
			Leader: l.card, UnixNanos: l.store.Now().UnixNano(), CaughtUpIndex: l.caughtUpIndex.Load(), OutvotedBy: p.repairOrder.Load(),
		}
		if conn.Call(probe, report) != nil || report.Member.GetId() != conn.Peer.ID {
			return
		}
		now := time.Now()
		l.clocks.note(conn.Peer.ID, report.UnixNanos, sent, now)
		p.mu.Lock()
		p.health.report, p.health.heard, p.health.unreachable = report, now, false
		p.mu.Unlock()
		wait := probeInterval
		if !settled {
			l.wake()
			l.store.Wake()
			if settled = report.AppliedIndex >= probe.CaughtUpIndex || now.Sub(began) > caughtUpAge; !settled {
				wait /= 10
			}
		}
		p.setResting(true)
		if !l.store.Pause(ctx, wait, nil) {
			return
		}
		p.setResting(false)
	}
}

// ask probes a member once, and not as its leader.
func (g *Group) ask(ctx context.Context, node peer.Node) (*peerv1.ProbeResponse, error) {
	report := new(peerv1.ProbeResponse)
	return report, call(ctx, g.port, node, peerv1.Purpose_PURPOSE_PROBE, &peerv1.ProbeRequest{}, report)
}

func call(ctx context.Context, port peer.Group, node peer.Node, purpose peerv1.Purpose, request, response peer.Message) error {
	conn, err := port.Dial(ctx, node, purpose, callPatience)
	if err != nil {
		return err
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	return conn.Call(request, response)
}
