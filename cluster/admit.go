package cluster

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	"github.com/morrow/morrow/raftstore"
)

// replaceAfter is how long a member must be silent before a node at another
// address, with another disk, may take its id. A restart takes less.
const replaceAfter = 3 * time.Second

var (
	errLater    = errors.New("the member with that id may only be restarting")
	errFounding = errors.New("the cluster or its catalogue is still being founded")
)

// rejection tells a node that it must stop.
type rejection struct{ error }

func reject(format string, args ...any) error { return rejection{fmt.Errorf(format, args...)} }

func (c *Cluster) serveMeeting(conn *peer.Conn) {
	var request peerv1.MeetRequest
	if conn.Receive(&request) != nil || c.ctx.Err() != nil {
		return
	}
	self, cluster, root := c.port.Self(), c.clusterID(), c.Root()
	conn.Peer.Replica = request.Replica
	response := &peerv1.MeetResponse{
		Id: self.ID, Disk: self.Disk, Address: self.Address, ClusterId: cluster, BootstrapExpect: uint32(c.cfg.BootstrapExpect),
		Storage: c.cfg.Storage,
	}
	for _, server := range root.store.Servers() {
		response.Others = append(response.Others, server.Address)
	}
	// The format only rises, so any member may send away a node that is too old.
	tooOld := root.store.Format().CheckReader(conn.Peer.ID, conn.MaxFormat)
	switch l := root.leading(); {
	case cluster == "":
		response.FoundingFormat = c.cfg.BootstrapFormat.Field()
		response.Others = c.founders.meet(conn.Peer.Address, time.Now())
		if request.Wish == peerv1.Wish_WISH_FOUND && c.founders.pledge(conn.Peer, format.OfField(request.FoundingFormat), time.Now()) {
			response.Verdict = peerv1.Verdict_VERDICT_GRANTED
		}
	case conn.Cluster != "" && conn.Cluster != cluster:
		c.strangers.Do(func() {
			c.log.Warn("refused a node of another cluster", "stranger", conn.Peer.ID, "its_cluster", conn.Cluster, "cluster", cluster)
		})
	case request.ClusterId == cluster && tooOld != nil:
		c.strangers.Do(func() { c.log.Warn("refused a node", "reason", tooOld) })
		response.Verdict, response.Reason = peerv1.Verdict_VERDICT_REFUSED, tooOld.Error()
	case l != nil && request.ClusterId == cluster:
		ctx, cancel := context.WithTimeout(l.term.Context(), callPatience*3/4)
		defer cancel()
		switch err := l.change(ctx, func() error { return l.admit(ctx, conn.Peer, conn.MaxFormat, &request) }); {
		case err == nil:
			response.Verdict = peerv1.Verdict_VERDICT_GRANTED
		case errors.As(err, new(rejection)):
			c.log.Warn("refused a node", "reason", err)
			response.Verdict, response.Reason = peerv1.Verdict_VERDICT_REFUSED, err.Error()
		}
	}
	_ = conn.Send(response) // the caller asks again
}

// admit answers a node that wants to join, or to know whether it is still a member.
func (l *leader) admit(ctx context.Context, asker peer.Node, reads format.Version, request *peerv1.MeetRequest) error {
	// A deposed leader must not send a member away.
	if err := l.term.Barrier(ctx); err != nil {
		return err
	}
	nodes, r := l.current()
	if r.cluster == "" || !l.holdsMembers(r) {
		return errFounding
	}
	// An upgrade may have come first, while this waited for its turn.
	if err := r.format.CheckReader(asker.ID, reads); err != nil {
		return rejection{err}
	}
	i := slices.IndexFunc(nodes, func(n node) bool { return n.ID == asker.ID })
	if request.Wish == peerv1.Wish_WISH_RETURN && (i < 0 || !nodes[i].Is(asker)) {
		return rejection{&RemovedError{node: asker.ID, cluster: l.clusterID()}}
	}
	if i >= 0 {
		holder := nodes[i]
		report, err := l.askHolder(ctx, holder)
		switch {
		case err == nil && report.RunId != request.RunId:
			return reject("the id %q belongs to a live member of cluster %s, at %s", asker.ID, l.clusterID(), report.Member.GetApiAddress())
		case holder.Is(asker) && asker.Replica <= holder.Replica:
			return nil
		case holder.Is(asker): // it has lost its replica of the catalogue
		case holder.healthy || holder.unknown || holder.Address != asker.Address && holder.silence < replaceAfter:
			return errLater
		}
		// It has forgotten its votes and its log, so it starts over, as a stranger.
		if err := l.term.RemoveServer(ctx, holder.Server); err != nil {
			return err
		}
		l.log.Warn("a member is back without its data, and will vote again once it has caught up", "member", asker.ID)
	}
	if err := l.term.PutServer(ctx, raftstore.Server{Node: asker}); err != nil {
		return err
	}
	l.log.Info("admitted a node, which votes once it has caught up", "member", asker.ID)
	l.wake()
	return nil
}

// holdsMembers is false from when group 0 has handed them on until the catalogue is filled.
func (l *leader) holdsMembers(r records) bool {
	return r.catalogue != nil || l.Number() == 0 && r.share == nil
}

func (l *leader) askHolder(ctx context.Context, holder node) (*peerv1.ProbeResponse, error) {
	if holder.ID == l.card.Id {
		return l.report(), nil
	}
	if !holder.healthy {
		return nil, errLater
	}
	// The last report may be that of the asker's own previous run.
	ctx, cancel := context.WithTimeout(ctx, l.store.ElectionTimeout())
	defer cancel()
	return l.ask(ctx, holder.Node)
}
