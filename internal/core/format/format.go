// Package format lists the versions of all that nodes store and exchange.
//
// The format in use is part of the replicated state, and only rises. Each writer asks for it,
// so that a cluster writes and does nothing new until every member can follow.
package format

import (
	"errors"
	"fmt"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Version is a format's number.
type Version uint32

const (
	// V1 has topics, subscriptions, buckets, members and request ids.
	V1 Version = 1

	// V2 makes the format in use part of the state.
	// It keeps request ids as hashes, by topic, and refuses a repeat that it may have forgotten.
	V2 Version = 2

	// Latest is the newest format that this release reads and writes.
	Latest = V2
)

// ErrNewer ends the error about anything that a newer release wrote.
var ErrNewer = errors.New("run a newer release")

// Require refuses a request's field that needs a newer format than v.
func (v Version) Require(needed Version, field string) error {
	if v >= needed {
		return nil
	}
	return refusal.New(morrowv1.Reason_REASON_NEEDS_UPGRADE, field,
		"needs format %d, and this cluster writes format %d: once every node runs this release, run `morrow cluster upgrade`", needed, v)
}

// RequireReader refuses an upgrade to v that a member could not follow.
func (v Version) RequireReader(node string, reads Version) error {
	if reads >= v {
		return nil
	}
	return refusal.New(morrowv1.Reason_REASON_NODE_TOO_OLD, "", "node %s reads formats up to %d, not %d: upgrade it first", refusal.Quote(node), reads, v)
}

// CheckReader fails for a node that reads too little to be in a cluster that writes v.
func (v Version) CheckReader(node string, reads Version) error {
	if reads >= v {
		return nil
	}
	return fmt.Errorf("the cluster writes format %d, and node %s reads up to %d: %w", v, refusal.Quote(node), reads, ErrNewer)
}

// Field is v as a field of a message. Format 1 has no such fields, so there it is left out.
func (v Version) Field() uint32 {
	if v <= V1 {
		return 0
	}
	return uint32(v)
}

// OfField undoes Field.
func OfField(field uint32) Version { return max(V1, Version(field)) }
