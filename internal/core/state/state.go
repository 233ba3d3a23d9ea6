// Package state is the replicated state machine: topics, subscriptions, the
// bucket registry and the members.
//
// It is pure. It reads no clock, file or network, starts no goroutine, and
// nothing that it decides depends on the order of a map. Proposers only ask;
// Apply checks each command and says what was granted.
//
// Invariants:
//
//  1. A record counts while its slot is in its topic's waiting set or in a
//     subscription's owed set, and never in both kinds at once.
//  2. A slot that has left a subscription's backlog never returns to it.
//  3. A record that counts lies in exactly one bucket, and every bucket of the
//     registry has a record that counts.
//  4. A slot in a lease table is owed to that subscription.
//  5. A refused command changes nothing.
//  6. A record that history keeps lies in exactly one place: where it lay while it was
//     held or, once that has let go of it, in the archive.
//  7. A cold record that counts or is kept points into one of its bucket's Objects, and
//     none of those has a tombstone.
//
// Readers may share a State while no Apply runs. They must not change what they
// are shown, exported fields included.
package state

import (
	"errors"
	"fmt"
	"iter"
	"maps"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// ErrStale refuses a command that was prepared from a state that has moved on.
// The proposer prepares it again.
var ErrStale = errors.New("the command was prepared from an older state")

// errMalformed refuses a command that no correct proposer sends.
var errMalformed = errors.New("malformed command")

// State is all that replicas agree on.
type State struct {
	topics   map[string]*Topic
	scopes   map[string]*scope
	requests requestMemory
	objects  map[uint64]*logv1.Object // by number

	format    format.Version
	clusterID string
	members   []*logv1.Member // by id
	hosts     []string        // sorted
	load      map[string]int  // buckets on each node

	// With groups, a state has one of these two.
	catalogue  *logv1.Catalogue
	share      *logv1.Share
	partitions map[uint32]int // in the catalogue: how many each group has

	lastLedger   uint64
	lastBucket   uint64
	lastRevision uint64 // also gives incarnations

	// These belong to the entry that is being applied.
	now     Instant
	limits  *logv1.Limits
	effects Effects
	endings endings
}

// Effects is what an entry asks of the world outside.
type Effects struct {
	Builds []record.Plan // to be started in order, before Drops
	Drops  []uint64      // buckets that left the registry
	Topics []string      // topics that may have changed, possibly repeated
}

// Result is the outcome of one command.
type Result struct {
	Err error

	Answer *logv1.Answer // Schedule, Cancel, Reschedule, Redrive, Replay
	Repeat bool          // the Answer is that of an earlier request

	Grants []Grant // Lease
	End    int64   // Lease, Extend: when the leases end
	Lost   []int   // Ack, Nack, Release, Extend: the deliveries that were over, by index

	Removed int64 // Ack, Drop, Purge: records that left a backlog. Nack: messages dead-lettered.
}

// New returns the state before the first entry.
func New() *State {
	return &State{
		format: format.V1, requests: &requestQueue{}, objects: map[uint64]*logv1.Object{},
		topics: map[string]*Topic{}, scopes: map[string]*scope{}, load: map[string]int{}, partitions: map[uint32]int{},
	}
}

// Topic returns nil if there is none of that full name.
func (s *State) Topic(name string) *Topic { return s.topics[name] }

// Topics yields every topic, in no order.
func (s *State) Topics() iter.Seq[*Topic] { return maps.Values(s.topics) }

// TopicCount is how many topics there are.
func (s *State) TopicCount() int { return len(s.topics) }

// Apply runs an entry's commands in order, and keeps none of the entry's memory.
// An error means that the entry is of a newer format, and the node must stop.
func (s *State) Apply(entry *logv1.Entry) ([]Result, Effects, error) {
	for _, c := range entry.Commands {
		if c.Op == nil && len(c.ProtoReflect().GetUnknown()) > 0 {
			return nil, Effects{}, fmt.Errorf("the log holds a command newer than format %d: upgrade this node", format.Latest)
		}
	}
	s.now, s.limits = Instant(entry.UnixNanos), entry.Limits
	if entry.UnixNanos != 0 || s.format < format.V2 { // an entry without a time says nothing of the window either
		s.requests.trim(s.now.Floor(), s.limits)
	}

	results := make([]Result, len(entry.Commands))
	for i, c := range entry.Commands {
		if results[i].Err = s.checkRoute(c); results[i].Err != nil {
			continue
		}
		if s.catalogue != nil && c.Op != nil {
			s.nextRevision()
		}
		if c.Topic == "" {
			results[i] = Result{Err: s.applyToCluster(c)}
			continue
		}
		before := s.topics[c.Topic]
		results[i] = s.applyOnce(c)
		s.recordEndings()
		if before == nil {
			before = s.topics[c.Topic]
		}
		if before != nil {
			s.touch(before)
		}
	}
	effects := s.effects
	s.effects, s.limits = Effects{}, nil
	return results, effects, nil
}

func (s *State) touch(t *Topic) {
	if n := len(s.effects.Topics); n == 0 || s.effects.Topics[n-1] != t.Name {
		s.effects.Topics = append(s.effects.Topics, t.Name)
	}
}

func (s *State) nextRevision() uint64 {
	s.lastRevision++
	return s.lastRevision
}

func (s *State) applyToCluster(c *logv1.Command) error {
	switch op := c.Op.(type) {
	case nil:
	case *logv1.Command_NameCluster:
		s.nameCluster(op.NameCluster.Id)
	case *logv1.Command_PutMember:
		s.putMember(op.PutMember)
	case *logv1.Command_RemoveMember:
		s.removeMember(op.RemoveMember.Id)
	case *logv1.Command_UpgradeFormat:
		return s.upgradeFormat(format.Version(op.UpgradeFormat.Format))
	case *logv1.Command_Place:
		s.place(op.Place.Hosts)
	case *logv1.Command_ChangeObjects:
		return s.changeObjects(op.ChangeObjects)
	case *logv1.Command_PutQuota:
		s.putQuota(op.PutQuota)
	case *logv1.Command_Grouping:
		s.group(op.Grouping)
	case *logv1.Command_Catalogue:
		return s.putCatalogue(op.Catalogue)
	case *logv1.Command_Mirror:
		return s.mirror(op.Mirror)
	case *logv1.Command_Adopt:
		return s.adopt(op.Adopt)
	default:
		return errMalformed
	}
	return nil
}

// applyToTopic is given what the command's request id has achieved so far, if anything.
func (s *State) applyToTopic(c *logv1.Command, sofar *logv1.Answer) Result {
	if sofar == nil && len(c.SoFar) > 0 {
		if sofar = new(logv1.Answer); sofar.UnmarshalVT(c.SoFar) != nil {
			return Result{Err: errMalformed}
		}
	}
	t := s.topics[c.Topic]
	switch op := c.Op.(type) {
	case *logv1.Command_Schedule:
		if err := s.checkFence(t, c.Request); err != nil {
			return Result{Err: err}
		}
		return answered(s.schedule(c.Topic, op.Schedule))
	case *logv1.Command_PutTopic:
		return Result{Err: s.putTopic(c.Topic, op.PutTopic)}
	case *logv1.Command_PutSubscription:
		return Result{Err: s.putSubscription(c.Topic, op.PutSubscription)}
	}
	if t == nil {
		return Result{Err: NoTopic(c.Topic)}
	}
	switch op := c.Op.(type) {
	case *logv1.Command_Lease:
		return s.lease(t, op.Lease)
	case *logv1.Command_Ack:
		return s.ack(t, op.Ack)
	case *logv1.Command_Nack:
		return s.nack(t, op.Nack)
	case *logv1.Command_Release:
		return s.release(t, op.Release)
	case *logv1.Command_Extend:
		return s.extend(t, op.Extend)
	case *logv1.Command_Cancel:
		return answered(s.cancel(t, op.Cancel, sofar))
	case *logv1.Command_Reschedule:
		return answered(s.reschedule(t, op.Reschedule))
	case *logv1.Command_Redrive:
		return answered(s.redrive(t, op.Redrive, sofar.GetMoved()))
	case *logv1.Command_Drop:
		return s.drop(t, op.Drop)
	case *logv1.Command_Replay:
		return answered(s.replay(t, op.Replay, sofar))
	case *logv1.Command_Trim:
		return Result{Err: s.trim(t, op.Trim)}
	case *logv1.Command_RaiseFloor:
		s.raiseFloor(t, op.RaiseFloor)
	case *logv1.Command_Fence:
		return s.fence(t, op.Fence)
	case *logv1.Command_Purge:
		return Result{Removed: s.purge(t)}
	case *logv1.Command_Seal:
		s.seal(t)
		for _, a := range t.History.archives() {
			s.sealArchive(t, a)
		}
	case *logv1.Command_Merge:
		s.merge(t, op.Merge)
	case *logv1.Command_Offload:
		return Result{Err: s.offload(t, op.Offload)}
	case *logv1.Command_Recall:
		return Result{Err: s.recall(t, op.Recall)}
	case *logv1.Command_MoveBucket:
		return Result{Err: s.moveBucket(t, op.MoveBucket)}
	case *logv1.Command_DeleteTopic:
		s.deleteTopic(t)
	case *logv1.Command_DeleteSubscription:
		return Result{Err: s.deleteSubscription(t, op.DeleteSubscription.Name)}
	default:
		return Result{Err: errMalformed}
	}
	return Result{}
}

func answered(answer *logv1.Answer, err error) Result { return Result{Answer: answer, Err: err} }
