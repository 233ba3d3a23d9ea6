package cluster

import (
	"errors"
	"fmt"
	"time"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host/peer"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

const (
	seekInterval = 100 * time.Millisecond
	// loneWait lets a cluster claim a node that has lost its disk, and was started
	// with no flags, before it founds another. A leader calls each member more often.
	loneWait = 3 * probeInterval
	// maxAcquaintances bounds one round of meetings.
	maxAcquaintances = 128
)

// seek looks for the cluster whenever no leader is in touch with this node.
func (c *Cluster) seek() {
	waiting := rate.Sometimes{Interval: 10 * time.Second}
	began, wasInTouch := time.Now(), false
	if c.clusterID() != "" && len(c.cfg.Join) > 0 {
		c.workers.Go(func() { c.warnOfStrangers(c.lookAround()) })
	}
	for wait := time.Duration(0); pause.For(c.ctx, wait, nil); wait = seekInterval {
		if err := c.checkClaim(); err != nil {
			c.fail(err)
			return
		}
		c.warnOfClaim()
		if c.remember(); c.isInTouch() {
			began, wasInTouch = time.Now(), true
			continue
		}
		reason, err := c.seekOnce(time.Since(began))
		if removed, ok := errors.AsType[*RemovedError](err); ok {
			removed.Earlier = !wasInTouch
		}
		if err != nil {
			c.fail(err)
			return
		}
		if reason != "" && time.Since(began) > 2*time.Second {
			waiting.Do(func() { c.log.Warn("waiting for a cluster", "reason", reason) })
		}
	}
}

func (c *Cluster) isInTouch() bool {
	root := c.Root()
	last := root.contact.Load()
	return root.leading() != nil || last != nil && time.Since(last.at) < 5*probeInterval
}

// remember keeps in the data folder where the members are, and that this node has
// been one of them. From then on, a leader that does not know it has removed it.
func (c *Cluster) remember() {
	id, admitted := c.folder.Identity(), false
	var members []peer.Node
	root := c.Root()
	root.store.View(func(st *state.State) {
		admitted = st.ClusterID() == id.Cluster && st.Member(id.Node).GetDiskId() == id.Disk
		for _, m := range st.Members() {
			members = append(members, nodeOfMember(m))
		}
	})
	var err error
	if _, ready := root.standing(); ready && admitted { // an older state would have older addresses
		err = c.port.Record(members)
	}
	if err == nil && admitted && !id.Admitted {
		err = c.folder.MarkAdmitted()
	}
	if err != nil {
		c.fail(err)
	}
}

// seekOnce says what the node is waiting for, or why it must stop.
func (c *Cluster) seekOnce(elapsed time.Duration) (waiting string, err error) {
	around := c.lookAround()
	id := c.folder.Identity()
	cluster := id.Cluster
	if cluster == "" {
		if err := c.checkStorage(around); err != nil {
			return "", err
		}
		switch clusters := around.clusters(); len(clusters) {
		case 0:
			return c.foundIfReady(around, elapsed)
		case 1:
			cluster = clusters[0]
		default:
			return "", fmt.Errorf("--join leads to nodes of different clusters, %q: name the members of one", clusters)
		}
	}
	wish := &peerv1.MeetRequest{Wish: peerv1.Wish_WISH_JOIN, ClusterId: cluster, RunId: c.run, Replica: c.Root().port.Self().Replica}
	if id.Admitted {
		wish.Wish = peerv1.Wish_WISH_RETURN
	}
	var members []peer.Node
	for _, met := range around.met {
		if met.ClusterId == cluster {
			members = append(members, peer.Node{Address: met.Address})
			c.port.Learn(nodeOf(met))
		}
	}
	for _, answer := range c.meet(members, wish) {
		switch answer.Verdict {
		case peerv1.Verdict_VERDICT_REFUSED:
			if removed := (&RemovedError{node: id.Node, cluster: cluster}); answer.Reason == removed.Error() {
				return "", removed
			}
			return "", errors.New(answer.Reason)
		case peerv1.Verdict_VERDICT_GRANTED:
			return "", nil
		}
	}
	return fmt.Sprintf("no leader of cluster %s has answered; %d of its nodes did%s", cluster, len(members), around.trouble), nil
}
