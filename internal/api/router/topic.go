package router

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"hash/crc32"
	"slices"
	"strings"
	"time"

	"github.com/morrow/morrow/internal/api"
	"github.com/morrow/morrow/internal/api/relay"
	"github.com/morrow/morrow/internal/base/pause"
	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// growthRest bounds what a busy catalogue costs each subscription that has waiting polls.
const growthRest = 200 * time.Millisecond

// errRedefined means that a topic was deleted, and perhaps made again, since it was looked up.
var errRedefined = errors.New("the topic is no longer the one that was looked up")

// topic is one as this node's copy of the catalogue had it.
type topic struct {
	router   *Router
	name     string
	source   uint64
	settings *logv1.TopicSettings
	state.Placement
	revision uint64
	quotas   []state.Quota // those that apply to it
}

// lookUp returns nil for a topic that this node does not know.
func (r *Router) lookUp(name string) (found *topic) {
	r.config.Cluster.ViewCatalogue(func(st *state.State) {
		t := st.Topic(name)
		if t == nil {
			return
		}
		found = &topic{router: r, name: name, source: t.Incarnation, settings: t.Settings, Placement: t.Placement, revision: st.Revision()}
		found.quotas = quotasOver(st, name, t.Settings.MaxPending)
	})
	return found
}

// latest is the topic with the partitions that it has gained since it was looked up.
func (t *topic) latest() *topic {
	if current := t.router.lookUp(t.name); current != nil && current.source == t.source {
		return current
	}
	return t
}

// onGrowth calls grown whenever the topic gains a partition, as one that takes dead letters does, until ctx ends.
func (t *topic) onGrowth(ctx context.Context, grown func()) {
	for pause.For(ctx, growthRest, nil) {
		changed := t.router.config.Cluster.CatalogueChanged()
		if current := t.latest(); len(current.Groups) > len(t.Groups) {
			t = current
			grown()
		}
		pause.For(ctx, watchFor, changed)
	}
}

// refresh brings this node's copy of the catalogue up to date.
func (r *Router) refresh(ctx context.Context) error {
	latest, err := call(ctx, r.catalogue(), relay.Group.Revision, &peerv1.RevisionRequest{})
	if err != nil {
		return readFailed(err)
	}
	waiting, cancel := context.WithTimeout(ctx, leaderPatience)
	defer cancel()
	if r.config.Cluster.AwaitCatalogue(waiting, latest.Revision) != nil {
		return cmp.Or(ctx.Err(), error(refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "this node's copy of the catalogue is behind; nothing was changed")))
	}
	return nil
}

// readFailed is for the error of a call that cannot have changed anything.
func readFailed(err error) error {
	if refusal.Reason(err) == morrowv1.Reason_REASON_LEADERSHIP_LOST {
		return refusal.New(morrowv1.Reason_REASON_NO_LEADER, "", "a leader changed or went away under the call; nothing was changed")
	}
	return err
}

// withTopic runs do on a request's topic. Create, unless it is nil, is asked to make one that is missing.
func withTopic[Response any](ctx context.Context, r *Router, req topicRequest, create func(name string) error, do func(*topic) (*Response, error)) (*Response, error) {
	name, err := api.TopicName(req.GetTopic())
	for err == nil {
		t := r.lookUp(name)
		if t == nil {
			if err = r.refresh(ctx); err != nil {
				break
			}
			t = r.lookUp(name)
		}
		switch {
		case t != nil:
			if response, err := do(t); !errors.Is(err, errRedefined) {
				return response, err
			}
		case create == nil:
			err = state.NoTopic(name)
		default:
			err = create(name)
		}
	}
	return nil, err
}

func (r *Router) create(ctx context.Context, name, subscription string) error {
	_, err := call(ctx, r.catalogue(), relay.Group.Create, &peerv1.CreateRequest{Topic: name, Subscription: subscription})
	return readFailed(err) // to the caller, a topic without messages is no change
}

// partitions is how many there are that Schedule uses.
func (t *topic) partitions() int { return min(state.Partitions(t.settings), len(t.Groups)) }

// indexOfText is the partition of a key, an ordering key or a request id. Clients work it out too.
func (t *topic) indexOfText(text string) int {
	return int(crc32.ChecksumIEEE([]byte(text)) % uint32(t.partitions()))
}

// indexOfGroup is 0 for a group that has no partition, where nothing of it is then found.
func (t *topic) indexOfGroup(group uint32) int { return max(slices.Index(t.Groups, group), 0) }

// keysHaveOnePartition is false if a call by key must ask them all.
func (t *topic) keysHaveOnePartition() bool {
	return !t.TakesLetters && t.settings.PartitionBy != logv1.PartitionBy_PARTITION_BY_ORDERING_KEY
}

func (t *topic) all() []part {
	parts := make([]part, len(t.Groups))
	for i := range parts {
		parts[i] = t.partition(i)
	}
	return parts
}

// inTurn lists so many partitions, beginning with one.
func (t *topic) inTurn(first, count int) []part {
	parts := t.all()[:count]
	return slices.Concat(parts[first%count:], parts[:first%count])
}

// Leaders tells a client where to send a topic's calls: "key" or "ordering-key", and then each
// partition's "group=address", with no address while there is no leader. It is "" without groups.
func (r *Router) Leaders(name string) string {
	t := r.lookUp(name)
	if t == nil {
		return ""
	}
	words := []string{"key"}
	if t.settings.PartitionBy == logv1.PartitionBy_PARTITION_BY_ORDERING_KEY {
		words[0] = "ordering-key"
	}
	for _, p := range t.all()[:t.partitions()] {
		leader, _ := p.route().Current()
		words = append(words, fmt.Sprint(p.group, "=", leader.APIAddress))
	}
	return strings.Join(words, " ")
}
