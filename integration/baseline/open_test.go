package baseline

import (
	"encoding/json"
	"os"
	"path/filepath"
	"testing"

	"google.golang.org/protobuf/proto"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestTheDataOfEveryReleaseOpensWhole(t *testing.T) {
	t.Parallel()
	releases, err := filepath.Glob("testdata/v*")
	if err != nil || len(releases) == 0 {
		t.Fatal("no release is stored", err)
	}
	for _, dir := range releases {
		t.Run(filepath.Base(dir), func(t *testing.T) { openRelease(t, dir) })
	}
}

func openRelease(t *testing.T, dir string) {
	content, err := os.ReadFile(filepath.Join(dir, expectedFile))
	check(t, err)
	var want expected
	check(t, json.Unmarshal(content, &want))
	if len(want.Steps) == 0 {
		t.Fatal("nothing is expected of", dir)
	}

	t.Run("folder", func(t *testing.T) {
		t.Parallel()
		c := newCaller(t, filepath.Join(dir, protosFile))
		unpack(t, filepath.Join(dir, folderFile), c.node.Dir)
		if _, err := os.Stat(filepath.Join(dir, storeFile)); err == nil { // the first release had no object store
			unpack(t, filepath.Join(dir, storeFile), c.store)
		}
		if cluster := c.replay(want); cluster != want.Cluster {
			t.Errorf("the cluster %s has become %s", want.Cluster, cluster)
		}
	})
	t.Run("backup", func(t *testing.T) {
		t.Parallel()
		c := newCaller(t, filepath.Join(dir, protosFile))
		check(t, c.node.Offline(t.Context(), "restore", filepath.Join(dir, backupFile)))
		c.restored = true
		c.replay(want)
	})
}

// replay starts the node, takes all steps, and checks its folder before and after. It returns the cluster's id.
func (c *caller) replay(want expected) string {
	check(c.t, c.node.Offline(c.t.Context(), "check"))
	c.setClock(want.Stored)
	c.Start(c.node)
	for i, s := range want.Steps {
		got := c.take(s)
		if s.Local && c.restored {
			continue
		}
		// Each step builds on those before it, so the first difference is the one that tells.
		if got.Refusal != s.Refusal || s.Refusal == "" && !proto.Equal(c.settle(s.Call, got.Response), c.settle(s.Call, s.Response)) {
			c.t.Fatalf("step %d: %s %s\n got %s%s\nwant %s%s", i+1, s.Call, s.Request, got.Refusal, got.Response, s.Refusal, s.Response)
		}
	}
	cluster := c.clusterID()
	c.Stop(c.node)
	check(c.t, c.node.Offline(c.t.Context(), "check"))
	return cluster
}

func (c *caller) clusterID() string {
	view, err := c.node.GRPC().GetCluster(c.t.Context(), &morrowv1.GetClusterRequest{})
	check(c.t, err)
	return view.ClusterId
}
