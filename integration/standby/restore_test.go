package standby

import (
	"bytes"
	"context"
	"errors"
	"fmt"
	"os"
	"os/exec"
	"path/filepath"
	"regexp"
	"slices"
	"testing"
	"time"

	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/integration/rig/testcluster"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func moment() string { return time.Now().Format(time.RFC3339Nano) }

func (r region) isPaused() {
	r.t.Helper()
	polled, err := r.api().Poll(r.ctx(), &morrowv1.PollRequest{Topic: orders})
	if r.must(err); len(polled.Messages) > 0 {
		r.t.Fatalf("a paused subscription has got %v", polled)
	}
	_, err = r.api().PutSubscription(r.ctx(), &morrowv1.PutSubscriptionRequest{Topic: orders, Config: &morrowv1.SubscriptionConfig{Paused: new(false)}})
	r.must(err)
}

func TestARestoreToAnEarlierTimeUndoesAPurgeAndHarmsNoOtherCluster(t *testing.T) {
	for _, groups := range []int{0, 2} {
		t.Run(fmt.Sprint(groups, " groups"), func(t *testing.T) {
			w, tooEarly := newWorld(t, "--object-grace=1s"), moment()
			w.expectError(w.failToRestore(), "none has shipped")
			source := w.start(1, groups)
			source.order("acked")
			source.delivers("acked")
			source.order("a", "b")
			stock := source.stock("stock")
			source.offload(stock.Topic)
			source.caughtUp()
			before := moment()
			for _, topic := range []string{orders, stock.Topic} {
				_, err := source.api().PurgeTopic(w.ctx(), &morrowv1.PurgeTopicRequest{Topic: topic})
				w.must(err)
			}
			source.order("c")
			source.caughtUp()

			w.restore().holds("c")
			w.expectError(w.failToRestore("--to", tooEarly), "the earliest is")
			w.expectError(source.first.Offline(w.ctx(), "restore", w.URL), "in use")

			// The copy ships too, so the store then has two clusters.
			earlier := w.stopped()
			w.must(earlier.first.Offline(w.ctx(), "restore", w.URL, "--to", before, "--paused"))
			w.expectError(earlier.first.Offline(w.ctx(), "restore", w.URL), "give an empty folder")
			earlier.Start(earlier.first)
			earlier.has(stock)
			earlier.isPaused()
			earlier.delivers("a", "b")
			earlier.order("d")
			earlier.caughtUp()
			source.order("e")
			source.caughtUp()
			ids := []string{source.describe().ClusterId, earlier.describe().ClusterId}
			w.expectError(w.failToRestore(), append(ids, "--source")...)
			w.restore("--source", ids[0]).holds("c", "e")
			again := w.restore("--source", ids[1])
			again.holds("d")
			again.has(stock)
		})
	}
}

// offload waits until the topic's buckets are cold.
func (r region) offload(topic string) {
	r.t.Helper()
	r.Eventually(func(ctx context.Context) error {
		got, err := r.api().PutTopic(ctx, &morrowv1.PutTopicRequest{Topic: topic, Config: &morrowv1.TopicConfig{OffloadBeyond: durationpb.New(time.Hour)}})
		if err == nil && slices.ContainsFunc(got.Buckets, func(b *morrowv1.Bucket) bool { return !b.Cold }) {
			return errors.New("a bucket is not yet cold")
		}
		return err
	})
}

func TestARestoreTakesTheClusterThatHasReplacedItsSource(t *testing.T) {
	w := newWorld(t)
	first := w.start(1, 0)
	first.order("a")
	first.caughtUp()
	first.kill()
	second := w.stopped()
	w.must(second.first.Offline(w.ctx(), "restore", w.URL))
	second.first.SetFlags("--standby")
	second.refusesToStart("give an empty folder")
	second.first.SetFlags()
	second.Start(second.first)
	second.order("b")
	second.caughtUp()
	w.restore().holds("a", "b")
}

func TestABackupIsRestoredFromStandardInputWithItsSubscriptionsPaused(t *testing.T) {
	w := newWorld(t)
	source := w.start(1, 2)
	source.order("acked")
	source.delivers("acked")
	source.order("a")
	backup, err := source.first.Backup(w.ctx())
	w.must(err)
	restored := w.stopped()
	w.expectError(restored.first.Offline(w.ctx(), "restore", "-", "--to", moment()), "for an object store's URL")
	binary, err := testcluster.Build()
	w.must(err)
	restore := exec.CommandContext(w.ctx(), binary, "restore", "-", "--paused", "--id", restored.first.ID, "--data-dir", restored.first.Dir)
	restore.Stdin = bytes.NewReader(backup)
	if output, err := restore.CombinedOutput(); err != nil {
		t.Fatalf("%v: %s", err, output)
	}
	restored.Start(restored.first)
	restored.isPaused()
	restored.delivers("a")
}

func TestAMistypedFolderIsNamedAndNotMade(t *testing.T) {
	w := newWorld(t)
	node, missing := w.stopped().first, filepath.Join(t.TempDir(), "mistyped")
	for _, args := range [][]string{{"restore"}, {"check", "--object-store"}} {
		w.expectError(node.Offline(w.ctx(), append(args, "file://"+missing)...), "cannot be opened", missing)
		if _, err := os.Stat(missing); err == nil {
			t.Fatalf("%s has made the folder", args[0])
		}
	}
}

func TestDamageInTheStoreIsNamedAndWhatComesBeforeItIsRestored(t *testing.T) {
	w := newWorld(t)
	source := w.start(1, 0)
	source.order("a")
	source.caughtUp()
	source.caughtUp()
	sound := w.keys(`\.log$`)
	source.order("b")
	source.caughtUp()
	source.kill()
	segment := slices.DeleteFunc(w.keys(`\.log$`), func(key string) bool { return slices.Contains(sound, key) })[0]

	for _, key := range []string{w.keys(`\.base$`)[0], segment} {
		content, err := w.Bucket.ReadAll(w.ctx(), key)
		w.must(err)
		flipped := slices.Clone(content)
		flipped[len(flipped)/2] ^= 1
		for _, damaged := range [][]byte{flipped, content[:len(content)-1]} {
			w.must(w.Bucket.WriteAll(w.ctx(), key, damaged, nil))
			w.expectError(w.failToRestore(), "damaged", key)
		}
		w.must(w.Bucket.WriteAll(w.ctx(), key, content, nil))
	}
	w.must(w.Bucket.WriteAll(w.ctx(), w.keys(`head$`)[0]+"-of-another-program", []byte("?"), nil))
	w.must(w.Bucket.Delete(w.ctx(), segment))
	err := w.failToRestore()
	w.expectError(err, "missing", "--to ")
	w.restore("--to", regexp.MustCompile(`--to (\S+)`).FindStringSubmatch(err.Error())[1]).holds("a")

	standby := w.stopped("--standby")
	w.must(standby.first.Start())
	standby.awaitLog("is missing")
	_, err = standby.promote(false)
	w.expectRefusal(err, morrowv1.Reason_REASON_NOT_PROMOTABLE)
	_, err = standby.promote(true)
	w.must(err)
	standby.delivers("a")
}

func TestFlagsThatCannotWorkAreRefused(t *testing.T) {
	w := newWorld(t)
	w.flags = nil
	for text, flags := range map[string][]string{
		"--ship-every needs --object-store": {"--ship-every=1s"},
		"--standby needs --object-store":    {"--standby"},
		"--ship-keep needs --ship-every":    {"--object-store", w.URL, "--ship-keep=1h"},
		"under the least of 10ms":           {"--object-store", w.URL, "--ship-every=1ms"},
		"--source needs --standby":          {"--object-store", w.URL, "--source=abc"},
		"is not a cluster's id":             {"--object-store", w.URL, "--standby", "--source=../abc"},
	} {
		w.stopped(flags...).refusesToStart(text)
	}
	w.expectError(w.failToRestore("--to", "yesterday"), "is not a time")
	w.expectError(w.failToRestore("--to", time.Now().Add(time.Hour).Format(time.RFC3339)), "in the future")
}

func TestANodeThatWouldUseTheStoreInAnotherWayIsNotAdmitted(t *testing.T) {
	w := newWorld(t)
	join := "--join=" + w.start(1, 0).first.Address
	w.flags = nil
	for text, flags := range map[string][]string{
		"this node has no --object-store":  {join},
		"without --ship-every, and node":   {join, "--object-store", w.URL},
		`mistyped" with --ship-every, and`: {join, "--object-store=file://" + t.TempDir() + "/mistyped", "--ship-every=1s"},
	} {
		w.stopped(append(flags, "--id=newcomer")...).refusesToStart(text)
	}
}
