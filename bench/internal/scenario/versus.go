package scenario

import (
	"context"
	"errors"
	"fmt"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const longRetention = 30 * 24 * time.Hour

// versus does the work of schedule and drain on each Morrow, in turns with the last release and with a topic that has a retention.
func (r *Run) versus(ctx context.Context) (failures error) {
	for _, kind := range r.Systems {
		switch kind.Name {
		case system.Morrow1:
			failures = errors.Join(failures, r.versusOn(ctx, kind, 1, "_1node"))
		case system.Morrow3:
			failures = errors.Join(failures, r.versusOn(ctx, kind, 3, "_3nodes"))
		}
	}
	return failures
}

func (r *Run) versusOn(ctx context.Context, kind system.Kind, nodes int, size string) error {
	names, kinds := []string{"plain"}, []system.Kind{kind}
	if r.wants("retention") {
		names, kinds = append(names, "retention"), append(kinds, kind)
	}
	if r.wants("release") {
		switch release, err := r.lastRelease(nodes); {
		case errors.Is(err, testcluster.ErrNoRelease):
			fmt.Fprintln(r.Progress, "SKIPPED: release:", err)
		case err != nil:
			return err
		default:
			names, kinds = append(names, "release"), append(kinds, release)
		}
	}
	return r.withEach(ctx, "versus", kinds, func(trials []*trial) (err error) {
		n, work := r.count(r.Sizes.Scheduled), load.NewWork(r.PayloadSize, load.PastMonth())
		var sides []side
		for i, t := range trials {
			sides = append(sides, t.newSide(names[i], work, n))
		}
		if r.wants("retention") {
			err = sides[1].retain(ctx, longRetention)
		}
		if err == nil {
			err = fillInTurns(ctx, sides, work, n)
		}
		if err == nil {
			err = drainInTurns(ctx, sides, n)
		}
		if err == nil && r.wants("retention") {
			err = sides[1].expectRetained(ctx, n)
		}
		if err != nil {
			return err
		}
		for _, s := range sides {
			err = errors.Join(err, s.expectHeld(ctx, 0))
		}
		for _, phase := range []string{"schedule", "drain"} {
			prefix, figure := trials[0].prefix, "/"+phase+"/rate"
			r.compare(phase+size+"_retention_vs_none", prefix+"retention"+figure, prefix+"plain"+figure)
			r.compare(phase+size+"_vs_release", prefix+"plain"+figure, prefix+"release"+figure)
		}
		return err
	})
}

func (r *Run) lastRelease(nodes int) (system.Kind, error) {
	binary, err := testcluster.BuildRelease("node")
	if err != nil {
		return system.Kind{}, err
	}
	return system.Node{Binary: binary, GRPC: r.GRPC}.Kind(nodes)
}

func (t *trial) retain(ctx context.Context, span time.Duration) error {
	_, err := t.morrow.Admin.PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: system.Topic, Config: &morrowv1.TopicConfig{Retention: durationpb.New(span)}})
	return err
}
