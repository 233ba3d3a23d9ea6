package cold

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/integration/rig/teststore"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func bytesIn(n *testcluster.Node, folder string) (bytes int64) {
	paths, _ := filepath.Glob(filepath.Join(n.Dir, "group-*", folder, "*"))
	for _, path := range paths {
		if info, err := os.Stat(path); err == nil {
			bytes += info.Size()
		}
	}
	return bytes
}

// waitForDisk waits until a folder has something, and less than so much.
func (c trial) waitForDisk(n *testcluster.Node, folder string, most int64) {
	c.t.Helper()
	c.Eventually(func(context.Context) error {
		if bytes := bytesIn(n, folder); bytes == 0 || bytes >= most {
			return fmt.Errorf("%s has %d bytes in %s", n.ID, bytes, folder)
		}
		return nil
	})
}

func TestANewReplicaDownloadsNoPayloadAndOneThatMissedARecallGetsItFromItsPeers(t *testing.T) {
	c := newTrial(t, 3)
	c.scheduleCold()
	fresh, downloaded := c.Follower(), c.store.Counts().Downloaded
	c.Wipe(fresh)
	c.Start(fresh)
	c.WaitWhole()
	for _, n := range c.Nodes() {
		c.waitForDisk(n, "ledgers", payloadBytes)
	}
	if more := c.store.Counts().Downloaded - downloaded; more > 0 {
		t.Fatalf("%d bytes were downloaded", more)
	}

	away := c.Follower()
	c.Stop(away)
	c.configure(nil, "offloadBeyond")
	c.waitUntilCold(false)
	c.waitForObjects(0)
	c.Start(away)
	c.waitForMetric(away, `morrow_group_ledger_bytes{.*}`, above(30*(payloadBytes-20)))
	c.waitForMetric(away, "morrow_ledgers_damaged", is(0))
	c.store.SetFault(down)
	c.moveTo(firstDay + 30)
	c.consume(span(0, 30))
	c.WaitAgreed()
}

func TestEachGroupKeepsItsOwnObjectsAndABackupNeedsNoStore(t *testing.T) {
	c := newTrial(t, 1)
	c.SetGroups(2, 3)
	c.configure(&morrowv1.TopicConfig{Partitions: new(int32(2))})
	cold := c.scheduleCold()
	keys := c.waitForObjects(len(cold.Buckets))
	if !strings.Contains(keys[0], "/group-0/") || !strings.Contains(keys[len(keys)-1], "/group-1/") || cold.ColdBytes < int64(len(keys))*9*payloadBytes {
		t.Fatalf("the store has %v for %v", keys, cold)
	}
	c.peek(span(0, 30))
	backup, err := c.Leader().Backup(c.ctx())
	c.must(err)
	_, err = c.api().DeleteTopic(c.ctx(), &morrowv1.DeleteTopicRequest{Topic: topic})
	c.must(err)
	c.waitForObjects(0)

	restored, file := trial{Test: testcluster.NewStopped(t, testcluster.Options{}), t: t}, filepath.Join(t.TempDir(), "backup")
	n := restored.Nodes()[0]
	c.must(os.WriteFile(file, backup, 0o600))
	c.must(n.Offline(c.ctx(), "restore", file))
	c.must(n.Offline(c.ctx(), "check"))
	restored.Start(n)
	restored.waitUntilCold(false)
	restored.peek(span(0, 30))
}

func TestARecoveredClusterCopiesItsSourcesObjectsAndNeverDeletesThem(t *testing.T) {
	c := newTrial(t, 1)
	c.scheduleCold()
	n, source := c.Leader(), c.waitForObjects(3)
	c.Stop(n)
	c.must(n.Offline(c.ctx(), "recover", "--force"))
	c.store.SetFault(teststore.Fault{Status: down.Status, Only: isPut})
	c.Start(n)
	c.waitForMetric(n, "morrow_cold_objects_borrowed", is(3))
	c.peek(span(0, 30))

	c.store.SetFault(teststore.Fault{})
	c.waitForMetric(n, "morrow_cold_objects_borrowed", is(0))
	c.store.SetFault(teststore.Fault{Status: down.Status, Only: under(source[0])})
	c.peek(span(0, 30))

	c.store.SetFault(teststore.Fault{})
	_, err := c.api().PurgeTopic(c.ctx(), &morrowv1.PurgeTopicRequest{Topic: topic})
	c.must(err)
	if left := c.waitForObjects(3); !slices.Equal(left, source) {
		t.Fatalf("the store has %v, and the source had %v", left, source)
	}
}

func isPut(r *http.Request) bool { return r.Method == http.MethodPut }

// under picks the requests for the objects of a key's cluster.
func under(key string) func(*http.Request) bool {
	cluster, _, _ := strings.Cut(key, "/")
	return func(r *http.Request) bool { return strings.Contains(r.URL.Path, cluster) }
}
