package shipment

import (
	"context"
	"errors"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/morrow/morrow/internal/base/human"
	"github.com/morrow/morrow/internal/storage/objectstore"
)

const markers = "clusters/"

// marker says that a cluster ships.
type marker struct {
	// Source is the cluster that it was restored or promoted from.
	Source string `json:"source,omitempty"`
	Since  int64  `json:"since"`
}

// Announce lets Find know of a cluster. Only the first call writes.
func Announce(ctx context.Context, objects *objectstore.Store, cluster, source string, now time.Time) error {
	err := getJSON(ctx, objects, markers+cluster, new(marker))
	if errors.Is(err, objectstore.ErrNotFound) || errors.Is(err, ErrDamaged) {
		return putJSON(ctx, objects, markers+cluster, marker{Source: source, Since: now.UnixNano()})
	}
	return err
}

// Fence ends a cluster's work.
type Fence struct {
	// Successor is the cluster that was promoted.
	Successor string `json:"successor"`
}

func fenceKey(cluster string) string { return objectstore.Cluster(cluster) + "fence" }

// FencedBy returns a cluster's successor, or "" if it has no fence. A fence that cannot be parsed counts.
func FencedBy(ctx context.Context, objects *objectstore.Store, cluster string) (string, error) {
	var fence Fence
	switch err := getJSON(ctx, objects, fenceKey(cluster), &fence); {
	case errors.Is(err, objectstore.ErrNotFound):
		return "", nil
	case errors.Is(err, objectstore.ErrUnavailable):
		return "", err
	case err != nil || !IsClusterID(fence.Successor):
		return "unknown", nil
	}
	return fence.Successor, nil
}

// PutFence is the only write under another cluster's id.
func PutFence(ctx context.Context, objects *objectstore.Store, cluster, successor string) error {
	return putJSON(ctx, objects, fenceKey(cluster), Fence{Successor: successor})
}

// IsClusterID tells whether a text can be one, and so is safe in a key.
func IsClusterID(id string) bool {
	return id != "" && len(id) <= 64 && !strings.ContainsFunc(id, func(r rune) bool { return (r < 'a' || r > 'z') && (r < '0' || r > '9') })
}

// ErrNoChoice means that the store has no cluster to take, or several.
var ErrNoChoice = errors.New("cannot tell which cluster to take")

type candidate struct {
	marker
	id        string
	shippedAt int64
	fenced    bool
}

// Find returns the only cluster in the store that nothing has replaced. One is replaced if it is fenced, or has
// shipped nothing since a cluster that was restored from it began to. With orFenced, a fenced one does if there is no other.
func Find(ctx context.Context, objects *objectstore.Store, orFenced bool) (string, error) {
	all, err := candidates(ctx, objects)
	if err != nil {
		return "", err
	}
	latest := slices.DeleteFunc(slices.Clone(all), func(c candidate) bool {
		return slices.ContainsFunc(all, func(o candidate) bool { return o.Source == c.id && (c.fenced || o.Since > c.shippedAt) })
	})
	if working := slices.DeleteFunc(slices.Clone(latest), func(c candidate) bool { return c.fenced }); len(working) > 0 || !orFenced {
		latest = working
	}
	if len(latest) == 1 {
		return latest[0].id, nil
	}
	if len(all) == 0 {
		return "", fmt.Errorf("%w: none has shipped to this store; do its nodes have --ship-every, and the same URL?", ErrNoChoice)
	}
	var described []string
	for _, c := range all {
		text := c.id + " (shipped at " + human.Time(time.Unix(0, c.shippedAt).Truncate(time.Second))
		if c.fenced {
			text += ", fenced"
		}
		described = append(described, text+")")
	}
	return "", fmt.Errorf("%w: name one with --source; the store has %s", ErrNoChoice, strings.Join(described, ", "))
}

func candidates(ctx context.Context, objects *objectstore.Store) (all []candidate, err error) {
	listed, err := objects.List(ctx, markers)
	for _, o := range listed {
		c := candidate{id: strings.TrimPrefix(o.Key, markers)}
		if !IsClusterID(c.id) {
			continue
		}
		head, noHead := Group{objects, c.id, 0}.Head(ctx)
		successor, unread := FencedBy(ctx, objects, c.id)
		if err := errors.Join(noHead, unread, getJSON(ctx, objects, o.Key, &c.marker)); errors.Is(err, objectstore.ErrUnavailable) {
			return nil, err
		}
		// One without a head has yet to finish its first base, or was deleted.
		if c.shippedAt, c.fenced = head.At, successor != ""; !errors.Is(noHead, objectstore.ErrNotFound) {
			all = append(all, c)
		}
	}
	return all, err
}
