// Package sdk runs the scenarios of sdk/scenarios.json on each client. Without the
// tag `clients` that is the Go client alone.
package sdk

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"encoding/json"
	"fmt"
	"io"
	"maps"
	"net/http"
	"os"
	"path"
	"sync"
	"testing"

	"github.com/morrow/morrow/client/morrowtest"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

// scenario has a client, a topic and proxies of its own.
type scenario struct {
	Name string
	// Addresses are `node` and `other`, which are proxies of the node, `dead` and `frozen`. The default is `node`.
	Addresses  []string
	PatienceMs int
	// FormatOne has the proxies refuse the fields that a cluster at format 1 would.
	FormatOne bool
	// PartitionBy has the proxies say that `node` leads partition 0, and `other` partition 1, whose group has all receipts.
	PartitionBy string
	// PackagesOnly is for the choice of a node, for which the Go client knows more of the cluster.
	PackagesOnly bool
	Steps        []step
}

type step struct {
	// Faults go to the next calls of each method. See proxy.apply.
	Faults map[string][]string
	// Do is an operation of the drivers. Node is a call of the AdminService, which the test makes itself.
	Do, Node string
	// With holds the arguments. The topic is the scenario's unless it is given.
	With object
	// Want is a pattern for the result, and Sent one for the scenario's requests so far, by method. See variables.match.
	Want, Sent any
	// Until repeats the step until they match.
	Until bool
}

type object = map[string]any

// driver carries out an operation with one client. The result of a failed call is an object with the field `error`.
type driver func(ctx context.Context, operation string, with object) (result any, err error)

var drivers = map[string]func(*testing.T) driver{"go": newGoDriver}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func decode[T any](text []byte) (value T) {
	decoder := json.NewDecoder(bytes.NewReader(text))
	decoder.DisallowUnknownFields()
	err := decoder.Decode(&value)
	return must(value, err)
}

func TestScenarios(t *testing.T) {
	t.Parallel()
	node := morrowtest.New(t).Address
	// They mostly wait, so they all run at once, whatever -parallel says.
	eachAtOnce(t, drivers, func(t *testing.T, start func(*testing.T) driver) {
		d := start(t)
		for _, s := range decode[[]scenario](must(os.ReadFile("../../sdk/scenarios.json"))) {
			if s.PackagesOnly && path.Base(t.Name()) == "go" {
				continue
			}
			if !t.Run(s.Name, func(t *testing.T) { s.run(t, d, node) }) {
				return // the driver may be stuck
			}
		}
	})
}

func eachAtOnce[T any](t *testing.T, cases map[string]T, test func(*testing.T, T)) {
	var all sync.WaitGroup
	for name, each := range cases {
		all.Go(func() { t.Run(name, func(t *testing.T) { test(t, each) }) })
	}
	all.Wait()
}

func (s scenario) run(t *testing.T, d driver, node string) {
	ctx, cancel := context.WithTimeout(t.Context(), testcluster.Patience)
	defer cancel()
	p, bound := newProxy(t, node, s), variables{"$topic": rand.Text()}
	if s.Addresses == nil {
		s.Addresses = []string{"node"}
	}
	var addresses []string
	for _, name := range s.Addresses {
		addresses = append(addresses, p.addresses[name])
	}
	must(d(ctx, "connect", object{"addresses": addresses, "patienceMs": cmp.Or(s.PatienceMs, 60_000)}))
	for i, step := range s.Steps {
		p.add(step.Faults)
		with := object{"topic": "$topic"}
		maps.Copy(with, step.With)
		with = bound.fill(with)
		try := func(ctx context.Context) (err error) {
			var got any
			if step.Node != "" {
				got, err = callAdmin(ctx, node, step.Node, with)
			} else {
				got, err = d(ctx, step.Do, with)
			}
			return cmp.Or(err, bound.matchResult(step.Want, got), bound.matchResult(step.Sent, p.requests()))
		}
		err := try(ctx)
		if err != nil && step.Until {
			err = testcluster.Until(ctx, try)
		}
		if err != nil {
			t.Fatalf("step %d, %s: %v", i+1, step.Do+step.Node, err)
		}
	}
}

func callAdmin(ctx context.Context, node, method string, with object) (any, error) {
	url := "http://" + node + "/morrow.v1.AdminService/" + method
	request := must(http.NewRequestWithContext(ctx, http.MethodPost, url, bytes.NewReader(must(json.Marshal(with)))))
	request.Header.Set("Content-Type", "application/json")
	response, err := http.DefaultClient.Do(request)
	if err != nil {
		return nil, err
	}
	defer response.Body.Close()
	body, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		return nil, cmp.Or(err, fmt.Errorf("%s", body))
	}
	return decode[any](body), nil
}
