//go:build clients

package sqs

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/http/httptest"
	"os"
	"os/exec"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
)

// control lets a test in another language ask for a follower's URL, once the cluster is whole again, and kill the leader.
func control(t *testing.T, c *testcluster.Cluster) *httptest.Server {
	mux := http.NewServeMux()
	handle := func(pattern string, do func(context.Context) (string, error)) {
		mux.HandleFunc(pattern, func(w http.ResponseWriter, r *http.Request) {
			ctx, cancel := context.WithTimeout(r.Context(), testcluster.Patience)
			defer cancel()
			if answer, err := do(ctx); err != nil {
				http.Error(w, err.Error(), http.StatusInternalServerError)
			} else {
				fmt.Fprint(w, answer)
			}
		})
	}
	handle("POST /follower", func(ctx context.Context) (_ string, err error) {
		for _, n := range c.Nodes() {
			if !n.Running() {
				err = errors.Join(err, n.Start(), n.WaitReady(ctx))
			}
		}
		err = errors.Join(err, c.WaitWhole(ctx))
		leader, noLeader := c.Leader(ctx)
		return c.Others(leader)[0].URL(), errors.Join(err, noLeader)
	})
	handle("POST /kill-leader", func(ctx context.Context) (string, error) {
		leader, err := c.Leader(ctx)
		if err == nil {
			leader.Kill()
		}
		return "", err
	})
	server := httptest.NewServer(mux)
	t.Cleanup(server.Close)
	return server
}

// The PATH must lead to the Python of .ci/environment.yml, and `npm ci` must have run in node.
func TestTheClientsOfOtherLanguages(t *testing.T) {
	server, credentials := control(t, clusterWithTokens(t).Cluster), credentialsOf(adminToken)
	for dir, command := range map[string][]string{
		"python": {"python3", "-B", "-m", "pytest", "-q", "-p", "no:cacheprovider"},
		"node":   {"node", "--test", "sqs.test.js"},
	} {
		t.Run(dir, func(t *testing.T) {
			run := exec.CommandContext(t.Context(), command[0], command[1:]...)
			// No setting of the user's reaches the SDKs.
			run.Dir, run.Env = dir, []string{
				"PATH=" + os.Getenv("PATH"), "HOME=" + t.TempDir(), "CONTROL_URL=" + server.URL, "AWS_EC2_METADATA_DISABLED=true",
				"AWS_ACCESS_KEY_ID=" + credentials.AccessKeyID, "AWS_SECRET_ACCESS_KEY=" + credentials.SecretAccessKey,
			}
			output, err := run.CombinedOutput()
			if t.Logf("%s", output); err != nil {
				t.Fatal(err)
			}
		})
	}
}
