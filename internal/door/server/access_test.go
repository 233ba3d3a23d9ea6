package server

import (
	"bufio"
	"encoding/binary"
	"fmt"
	"log/slog"
	"net/http"
	"net/url"
	"os"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"

	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/morrow/morrow/internal/api/auth"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	rpc "github.com/morrow/morrow/proto/morrow/v1/morrowv1connect"
)

// holders are named by their rights. The first has none on the topic that the tests call about.
var holders = []string{
	"admin:shop/other", "produce:shop/orders/late", "consume:shop/orders", "admin:shop/orders", "admin:shop", "admin:*",
	"read:shop/orders", "read:*", "monitor:shop", "monitor:*", "backup:*",
}

func bearer(holder string) string { return "Bearer token-of-the-holder-" + holder }

func withTokens(t *testing.T, holders ...string) option {
	var file strings.Builder
	for _, holder := range holders {
		fmt.Fprintln(&file, strings.TrimPrefix(bearer(holder), "Bearer "), holder)
	}
	path := filepath.Join(t.TempDir(), "tokens")
	if err := os.WriteFile(path, []byte(file.String()), 0o600); err != nil {
		t.Fatal(err)
	}
	tokens, err := auth.Load(path, slog.Default())
	if err != nil {
		t.Fatal(err)
	}
	return func(c *Config, _ *limits) { c.Tokens = tokens }
}

// verdict makes a call about the topic shop/orders/late or its namespace, and returns any refusal of access.
func (n *node) verdict(t *testing.T, method protoreflect.MethodDescriptor, authorization string) string {
	body, contentType := `{}`, "application/json"
	if method.Input().Fields().ByName("topic") != nil {
		body = `{"topic":"persistent://shop/orders/late"}`
	} else if method.Input().Fields().ByName("scope") != nil {
		body = `{"scope":"shop/orders"}`
	}
	if method.IsStreamingServer() {
		body, contentType = string(binary.BigEndian.AppendUint32([]byte{0}, uint32(len(body))))+body, "application/connect+json"
	}
	path := fmt.Sprintf("/%s/%s", method.Parent().FullName(), method.Name())
	status, text := n.send(t, "POST", path, body, "Content-Type", contentType, "Authorization", authorization)
	for _, code := range []string{"unauthenticated", "permission_denied"} {
		if strings.Contains(text, `"code":"`+code) {
			return code
		}
	}
	if status != http.StatusOK && status != http.StatusNotImplemented || strings.Contains(text, `"error"`) {
		t.Errorf("%s did not reach its handler: %s", path, text)
	}
	return ""
}

func everyMethod() (methods []protoreflect.MethodDescriptor) {
	protoregistry.GlobalFiles.RangeFilesByPackage("morrow.v1", func(file protoreflect.FileDescriptor) bool {
		for i := range file.Services().Len() {
			for j := range file.Services().Get(i).Methods().Len() {
				methods = append(methods, file.Services().Get(i).Methods().Get(j))
			}
		}
		return true
	})
	return methods
}

func TestEveryCallNeedsItsRightOnTheLeaderAndThroughAFollower(t *testing.T) {
	allowed := map[protoreflect.Name][]string{}
	const admins = " admin:shop/orders admin:shop admin:*"
	for _, row := range []struct{ calls, who string }{
		{"ListTopics ListQuotas PreviewRepeat", strings.Join(holders, " ")},
		{"Contains GetTopic GetForecast", strings.Join(holders[1:], " ")},
		{"Schedule Cancel CancelByTag Reschedule", "produce:shop/orders/late" + admins},
		{"Poll Ack Nack Extend", "consume:shop/orders" + admins},
		{"Peek Get History", "read:shop/orders read:* consume:shop/orders" + admins},
		{"PutTopic DeleteTopic PurgeTopic PutSubscription DeleteSubscription Redrive Replay", admins},
		{"PutQuota", "admin:shop admin:*"},
		{"GetCluster", "monitor:* admin:*"},
		{"Backup", "backup:* admin:*"},
		{"MoveBucket DrainNode RemoveNode UpgradeFormat SetGroups Promote", "admin:*"},
	} {
		for name := range strings.FieldsSeq(row.calls) {
			allowed[protoreflect.Name(name)] = strings.Fields(row.who)
		}
	}
	if len(everyMethod()) != len(allowed) {
		t.Fatalf("the API has %d calls, and this test knows who may make %d", len(everyMethod()), len(allowed))
	}
	leader := startNode(t, fakeService{}, withTokens(t, holders...))
	// A follower that checks nothing shows that the leader relies on none.
	for _, n := range []*node{leader, startFollower(t, leader.self)} {
		for _, method := range everyMethod() {
			want := map[string]string{"": "unauthenticated", bearer("admin:stranger"): "unauthenticated"}
			for _, holder := range holders {
				if want[bearer(holder)] = ""; !slices.Contains(allowed[method.Name()], holder) {
					want[bearer(holder)] = "permission_denied"
				}
			}
			for authorization, verdict := range want {
				if got := n.verdict(t, method, authorization); got != verdict {
					t.Errorf("%s with %q: got %q, want %q", method.Name(), authorization, got, verdict)
				}
			}
		}
	}
}

func TestEveryRouteNeedsItsRight(t *testing.T) {
	n := startNode(t, fakeService{}, withTokens(t, holders...))
	open := []string{"/", "/healthz", "/readyz", "/grpc.health.v1.Health/", "/discovery"}
	for _, rt := range n.routeTable() {
		path := strings.TrimPrefix(rt.pattern, "GET ")
		anonymous, _ := n.send(t, "GET", path, "")
		lacking, _ := n.send(t, "GET", path, "", "Authorization", bearer("admin:shop"))
		if (anonymous == http.StatusUnauthorized) == slices.Contains(open, path) || (lacking == http.StatusForbidden) != strings.HasPrefix(path, "/debug/") {
			t.Errorf("%s: %d without a token, %d with a tenant's", path, anonymous, lacking)
		}
	}
	if status, _ := n.send(t, "GET", "/debug/pprof/heap", "", "Authorization", bearer("monitor:*")); status != http.StatusForbidden {
		t.Errorf("a monitor's request for a profile got %d", status)
	}
	if status, text := n.send(t, "GET", "/debug/pprof/heap?debug=1", "", "Authorization", bearer("admin:*")); !strings.HasPrefix(text, "heap profile") {
		t.Error(status, text)
	}
}

func TestATokenIsCheckedBeforeTheBodyIsRead(t *testing.T) {
	n := startFollower(t, "", withTokens(t, holders...), func(_ *Config, l *limits) { l.readTimeout = time.Hour })
	response, err := http.ReadResponse(bufio.NewReader(n.dialRaw(t, rpc.QueueServiceScheduleProcedure, "Content-Length: 1000000\r\n\r\n")), nil)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	if response.StatusCode != http.StatusUnauthorized || response.Header.Get("WWW-Authenticate") != "Bearer" {
		t.Fatal(response)
	}
}

func TestAPageOfAnotherSiteCannotCall(t *testing.T) {
	n := startNode(t, fakeService{}, func(c *Config, _ *limits) { c.Hosts = []string{"morrow.example"} })
	call := "POST " + rpc.QueueServiceAckProcedure
	for _, c := range []struct {
		request string
		headers []string
		passes  bool
	}{
		{call, []string{"Origin", n.url, "Sec-Fetch-Site", "same-origin"}, true},
		{call, []string{"Host", "LOCALHOST:7420"}, true},
		{call, []string{"Host", "[::1]:7420"}, true},
		{call, []string{"Host", "morrow.example", "Origin", "http://morrow.example"}, true},
		{"GET /", []string{"Sec-Fetch-Site", "cross-site"}, true},
		{call, []string{"Origin", "http://other.example"}, false},
		{call, []string{"Origin", "null"}, false},
		{call, []string{"Sec-Fetch-Site", "same-site"}, false},
		{call, []string{"Host", "rebound.example", "Origin", "http://rebound.example", "Sec-Fetch-Site", "same-origin"}, false},
		{"GET /metrics", []string{"Host", "localhost.rebound.example"}, false},
		{"GET /debug/pprof/", []string{"Sec-Fetch-Site", "cross-site"}, false},
	} {
		method, path, _ := strings.Cut(c.request, " ")
		status, text := n.send(t, method, path, "", append(c.headers, "Content-Type", "application/json")...)
		if c.passes && status != http.StatusOK || !c.passes && status != http.StatusForbidden {
			t.Errorf("%+v: %d %s", c, status, text)
		}
	}
}

func TestBeyondLoopbackProgramsMayUseAnyNameAndBrowsersMayNot(t *testing.T) {
	guard := new(siteGuard)
	request := &http.Request{Method: http.MethodGet, URL: &url.URL{Path: "/metrics"}, Host: "morrow:7420", Header: http.Header{}}
	if err := guard.check(request); err != nil {
		t.Error(err)
	}
	request.Header.Set("User-Agent", "Mozilla/5.0")
	expectReason(t, guard.check(request), morrowv1.Reason_REASON_FOREIGN_ORIGIN)
}
