package workload

import (
	"context"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Offload gives the workload's topics, and some others, the shortest offloadBeyond, or resets it.
// No call may show the difference, so the checker knows nothing of it.
func (w *Workload) Offload(ctx context.Context, on bool, others ...string) error {
	for _, t := range w.topics() {
		others = append(others, t.Name)
	}
	for _, topic := range others {
		request := &morrowv1.PutTopicRequest{Topic: topic, Reset_: []string{"offloadBeyond"}}
		if on {
			request.Reset_, request.Config = nil, &morrowv1.TopicConfig{OffloadBeyond: durationpb.New(time.Second)}
		}
		err := w.onLeader(ctx, func(ctx context.Context, api testcluster.Client) error {
			_, err := api.PutTopic(ctx, request)
			return err
		})
		if err != nil {
			return err
		}
	}
	return nil
}
