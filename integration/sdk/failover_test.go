//go:build clients

package sdk

import (
	"context"
	"errors"
	"fmt"
	"maps"
	"strings"
	"testing"

	"github.com/morrow/morrow/integration/rig/testcluster"
	"github.com/morrow/morrow/internal/base/certs/certstest"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestEachWorkerSurvivesTheLeadersDeathWithTLSAndTokens(t *testing.T) {
	t.Parallel()
	const perRound = 200
	options := testcluster.Options{Nodes: 3}
	ca, err := options.Secure(t.TempDir())
	if err != nil {
		t.Fatal(err)
	}
	c := testcluster.New(t, options)
	leader := c.Leader()
	addresses := []string{leader.Address}
	for _, n := range c.Others(leader) {
		addresses = append(addresses, n.Address)
	}
	packages := map[string]func(operation string, with object, want any) (any, error){}
	ctx, cancel := context.WithTimeout(t.Context(), 2*testcluster.Patience)
	defer cancel()
	for name, start := range drivers {
		if name != "go" {
			d := start(t)
			packages[name] = func(operation string, with object, want any) (any, error) {
				all := object{"topic": name}
				maps.Copy(all, with)
				got, err := d(ctx, operation, all)
				return got, errors.Join(err, variables{}.matchResult(want, got))
			}
		}
	}
	all := func(operation string, with object, want any) {
		t.Helper()
		failures := make(chan error)
		for name, do := range packages {
			go func() {
				_, err := do(operation, with, want)
				if err != nil {
					err = fmt.Errorf("%s, %s: %w", name, operation, err)
				}
				failures <- err
			}()
		}
		var err error
		for range packages {
			err = errors.Join(err, <-failures)
		}
		if err != nil {
			t.Fatal(err)
		}
	}
	// Messages come due over two seconds, and the first five hold their handlers.
	produce := func(round string) {
		t.Helper()
		var messages, results []any
		for i := range perRound {
			action := "ok"
			if i < 5 {
				action = "hold"
			}
			messages = append(messages, object{"key": fmt.Sprint(round, i), "payload": action, "delayMs": i * 10})
			results = append(results, object{"outcome": "scheduled"})
		}
		all("produce", object{"messages": messages}, object{"results": results, "close": nil})
	}
	handled := func(name string) map[string]bool {
		keys := map[string]bool{}
		for _, event := range must(packages[name]("events", nil, nil)).([]any) {
			keys[strings.Fields(event.(string))[0]] = true
		}
		return keys
	}

	one := object{"messages": []any{object{}}}
	all("connect", object{"addresses": addresses, "token": options.Token, "ca": certstest.NewAuthority(t).Issue(t, t.TempDir(), "127.0.0.1").CA}, nil)
	all("schedule", one, object{"error": "refused", "code": "unavailable", "message": "~certificate"})
	all("connect", object{"addresses": addresses, "token": "not-the-right-token", "ca": ca}, nil)
	all("schedule", one, object{"error": "refused", "code": "unauthenticated"})

	all("connect", object{"addresses": addresses, "token": options.Token, "ca": ca}, nil)
	all("work", object{"leaseMs": 3000}, nil)
	produce("before-")
	for name := range packages {
		c.Eventually(func(context.Context) error {
			if !handled(name)["before-4"] {
				return errors.New(name + " holds no message")
			}
			return nil
		})
	}
	leader.Kill()
	produce("during-")
	all("finish", nil, nil)

	for name := range packages {
		c.Eventually(func(ctx context.Context) error {
			topic, err := c.Others(leader)[0].GRPC().GetTopic(ctx, &morrowv1.GetTopicRequest{Topic: name})
			if err == nil && topic.Held > 0 {
				err = fmt.Errorf("%s has left %d messages", name, topic.Held)
			}
			return err
		})
		if got := len(handled(name)); got != 2*perRound {
			t.Errorf("%s handled %d of %d messages", name, got, 2*perRound)
		}
	}
	all("stop", nil, nil)
}
