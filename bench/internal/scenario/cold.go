package scenario

import (
	"context"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/bench/internal/load"
	"github.com/morrow/morrow/bench/internal/result"
	"github.com/morrow/morrow/bench/internal/system"
	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const (
	coldMessages, coldPayload = 10_000_000, 1024
	storeDelay                = 50 * time.Millisecond
	// Messages that are to be seen coming back from the store are scheduled so far ahead, and fetched from 10 s before their time.
	returnLead  = 15 * time.Second
	returnTopic = "returning"
	perMillion  = "per million"
)

// cold holds a year of keyed messages on one node, without a store and then with SeaweedFS.
func (r *Run) cold(ctx context.Context) error {
	dir, err := os.MkdirTemp(r.Dir, "morrow-bench-store-")
	if err != nil {
		return err
	}
	defer os.RemoveAll(dir)
	store, err := teststore.Start(ctx, dir, true)
	if err != nil {
		return err
	}
	defer store.Close()
	store.SetFault(teststore.Fault{Delay: storeDelay})
	node := r.Node
	node.Flags, node.Env = []string{"--object-store", store.URL}, store.Env
	withStore, err := node.Kind(1)
	if err != nil {
		return err
	}
	defer func(size int) { r.PayloadSize = size }(r.PayloadSize)
	r.PayloadSize = coldPayload
	err = errors.Join(
		r.with(ctx, "cold/local", r.OneNode, func(t *trial) error { return coldTrial{t, nil}.run(ctx) }),
		r.with(ctx, "cold/store", withStore, func(t *trial) error { return coldTrial{t, store}.run(ctx) }),
	)
	for _, figure := range []string{"disk_held", "lateness_p99", "returning/lateness_p99"} {
		name := "cold_" + strings.ReplaceAll(figure, "/", "_") + "_vs_local"
		r.compare(name, "cold/store/"+withStore.Name+"/"+figure, "cold/local/"+r.OneNode.Name+"/"+figure)
	}
	return err
}

type coldTrial struct {
	*trial
	store *teststore.Server // nil for none
}

func (t coldTrial) run(ctx context.Context) error {
	if err := t.fillYear(ctx); err != nil {
		return err
	}
	for range t.Rounds {
		err := t.step(ctx, "lateness")
		if err == nil {
			err = t.stream(ctx, system.Topic, load.Steady{PerSecond: steadyRate, Length: time.Duration(t.count(steadyMillis)) * time.Millisecond})
		}
		if err == nil {
			err = t.returning(ctx)
		}
		if err != nil {
			return err
		}
	}
	return nil
}

func (t coldTrial) configure(ctx context.Context, topic string, beyond time.Duration, config *morrowv1.TopicConfig) error {
	if t.store != nil {
		config.OffloadBeyond = durationpb.New(beyond)
	}
	_, err := t.morrow.Admin.PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: config})
	return err
}

func (t coldTrial) awaitCold(ctx context.Context, topic string) error {
	ctx, cancel := context.WithTimeout(ctx, patience)
	defer cancel()
	return testcluster.Until(ctx, func(ctx context.Context) error {
		described, err := t.morrow.Admin.GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: topic})
		if t.store != nil && slices.ContainsFunc(described.GetBuckets(), func(b *morrowv1.Bucket) bool { return !b.Cold }) {
			return fmt.Errorf("a bucket of %s is not yet cold", topic)
		}
		return err
	})
}

func (t coldTrial) fillYear(ctx context.Context) error {
	if err := t.configure(ctx, system.Topic, 24*time.Hour, &morrowv1.TopicConfig{}); err != nil {
		return err
	}
	n, work, fillers := t.count(coldMessages), load.NewWork(coldPayload, load.NextYear()), t.morrow.Fillers(batchCallers)
	work.Keyed = true
	err := t.setUpInSteps(ctx, 0, n, func(from, to int64) error {
		_, err := load.Fill(ctx, fillers, work, from, to, load.Batch)
		return errors.Join(err, t.awaitCold(ctx, system.Topic))
	})
	if err == nil {
		err = errors.Join(t.settle(ctx, n), t.awaitDeletions(ctx))
	}
	if err != nil || t.store == nil {
		return errors.Join(err, t.recordDisk(n))
	}
	t.recordBill(teststore.Counts{}, n)
	described, err := t.morrow.Describe(ctx)
	t.record("stored", bytesEach, float64(described.GetColdBytes())/float64(n))
	return errors.Join(err, t.recordDisk(n))
}

// recordBill is of what has been asked of the store since some counts were taken.
func (t coldTrial) recordBill(before teststore.Counts, messages int64) {
	counts, millions := t.store.Counts(), float64(messages)/1e6
	for _, kind := range []string{"PUT", "POST", "GET", "HEAD", "LIST", "DELETE"} {
		t.record("requests_"+strings.ToLower(kind), perMillion, float64(counts.Requests[kind]-before.Requests[kind])/millions)
	}
	t.record("uploaded", bytesEach, float64(counts.Uploaded-before.Uploaded)/float64(messages))
	t.record("downloaded", bytesEach, float64(counts.Downloaded-before.Downloaded)/float64(messages))
}

// returning measures the lateness of messages that have been to the store and back.
func (t coldTrial) returning(ctx context.Context) error {
	t.trial = t.part("returning")
	perBucket := int32(t.count(steadyRate))
	if err := t.configure(ctx, returnTopic, time.Second, &morrowv1.TopicConfig{MinIndexCountPerBucket: &perBucket, MaxEntriesPerLedger: &perBucket}); err != nil {
		return err
	}
	// The last message seals the last bucket.
	n, first := int64(perBucket)*steadyMillis/1000+1, time.Now().Add(returnLead).UnixMilli()
	work := load.NewWork(coldPayload, func(serial int64) int64 { return first + serial*1000/steadyRate })
	callers := t.morrow.Callers(returnTopic, batchCallers)
	if _, err := load.Fill(ctx, callers[:1], work, 0, n, load.Batch); err != nil {
		return err
	}
	if err := t.awaitCold(ctx, returnTopic); err != nil {
		return err
	}
	var before teststore.Counts
	if t.store != nil {
		before = t.store.Counts()
	}
	lateness, err := load.Lateness(ctx, callers, load.NewTally(work, n), patience)
	if err != nil {
		return err
	}
	t.record("lateness_p50", "ms", result.Quantile(lateness, 0.5))
	t.record("lateness_p99", "ms", result.Quantile(lateness, 0.99))
	t.record("lateness_max", "ms", result.Quantile(lateness, 1))
	if t.store != nil {
		t.recordBill(before, n)
	}
	return nil
}
