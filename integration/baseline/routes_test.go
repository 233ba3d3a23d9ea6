package baseline

import (
	"context"
	"fmt"
	"net/http"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/morrow/morrow/integration/baseline/frozen"
	"github.com/morrow/morrow/integration/rig/testcluster"
)

const routeTable = "internal/door/server/routes.go"

// probes has a request for each pattern of the route table, as the source spells it: a node does not list its routes.
var probes = map[string]string{
	`"/"`:                      "GET /",
	`"GET /healthz"`:           "GET /healthz",
	`"GET /readyz"`:            "GET /readyz",
	`"GET /metrics"`:           "GET /metrics",
	`"GET /status"`:            "GET /status",
	`"GET /rights"`:            "GET /rights",
	`discoveryPattern`:         "GET /discovery",
	`healthPath`:               "POST /grpc.health.v1.Health/Check",
	`reflectPath`:              "POST /grpc.reflection.v1.ServerReflection/ServerReflectionInfo",
	`alphaPath`:                "POST /grpc.reflection.v1alpha.ServerReflection/ServerReflectionInfo",
	`profilesPath`:             "GET /debug/pprof/heap",
	`profilesPath + "profile"`: "GET /debug/pprof/profile?seconds=1",
	`profilesPath + "trace"`:   "GET /debug/pprof/trace?seconds=0.01",
}

func TestFrozenRoutes(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-the-routes-of-the-baseline"
	tokens := filepath.Join(t.TempDir(), "tokens")
	check(t, os.WriteFile(tokens, []byte(token+" produce,consume,admin:*\n"), 0o600))
	node := testcluster.New(t, testcluster.Options{Flags: []string{"--auth-file", tokens}, Token: token}).Leader()

	for _, missing := range []string{"GET /missing", "POST /morrow.v1.QueueService/Missing"} {
		if status := probe(t.Context(), t, node, missing); status != http.StatusNotFound {
			t.Fatalf("%s gets %d, so a route that is gone cannot be told", missing, status)
		}
	}
	var facts []string
	for _, request := range append(tableRequests(t), callRequests()...) {
		status := probe(t.Context(), t, node, request)
		if status == http.StatusNotFound || status == http.StatusMethodNotAllowed || strings.HasPrefix(request, "GET") && status != http.StatusOK {
			t.Errorf("%s gets %d", request, status)
			continue
		}
		facts = append(facts, request)
		// A call may refuse the probe's form before it looks for a token.
		if !strings.Contains(request, "/morrow.") && probe(testcluster.WithToken(t.Context(), ""), t, node, request) == status {
			facts = append(facts, request+" needs no token")
		}
	}
	frozen.Check(t, "testdata/routes.txt", facts)
}

func tableRequests(t *testing.T) (requests []string) {
	source, err := os.ReadFile(filepath.Join(root, routeTable))
	check(t, err)
	for _, match := range regexp.MustCompile(`\bpattern:\s+([^,]+),`).FindAllStringSubmatch(string(source), -1) {
		if request, known := probes[match[1]]; known {
			requests = append(requests, request)
		} else {
			t.Errorf("%s has the pattern %s: add a request for it to probes, and record it", routeTable, match[1])
		}
	}
	return requests
}

func callRequests() (requests []string) {
	protoregistry.GlobalFiles.RangeFilesByPackage("morrow.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			service := file.Services().Get(i)
			for j := range service.Methods().Len() {
				requests = append(requests, fmt.Sprintf("POST /%s/%s", service.FullName(), service.Methods().Get(j).Name()))
			}
		}
		return true
	})
	return requests
}

// probe returns a request's status. Its body is cut short, so that no call is carried out.
func probe(ctx context.Context, t *testing.T, node *testcluster.Node, line string) int {
	t.Helper()
	method, path, _ := strings.Cut(line, " ")
	request, err := http.NewRequestWithContext(ctx, method, node.URL()+path, strings.NewReader("{"))
	check(t, err)
	request.Header.Set("Content-Type", "application/json")
	response, err := node.HTTP().Do(request)
	check(t, err)
	defer response.Body.Close()
	return response.StatusCode
}
