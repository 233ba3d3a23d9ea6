package sdk

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"log"
	"net"
	"net/http"
	"net/http/httptest"
	"net/http/httputil"
	"net/url"
	"path"
	"strconv"
	"sync"
	"syscall"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// proxy stands between a client and the node. It records the requests, and applies faults to them.
type proxy struct {
	addresses map[string]string
	node      http.Handler
	scenario  scenario

	mu     sync.Mutex
	sent   map[string][]object
	faults map[string][]string
}

func newProxy(t *testing.T, node string, of scenario) *proxy {
	onward := &http.Transport{}
	t.Cleanup(onward.CloseIdleConnections)
	frozen := must(net.Listen("tcp", "127.0.0.1:0"))
	t.Cleanup(func() { frozen.Close() })
	p := &proxy{
		addresses: map[string]string{"dead": deadAddress(t), "frozen": frozen.Addr().String()},
		node: &httputil.ReverseProxy{
			Rewrite:   func(r *httputil.ProxyRequest) { r.SetURL(&url.URL{Scheme: "http", Host: node}) },
			Transport: onward, ErrorLog: log.New(io.Discard, "", 0),
		},
		scenario: of, sent: map[string][]object{}, faults: map[string][]string{},
	}
	for _, name := range []string{"other", "node"} {
		s := httptest.NewUnstartedServer(http.HandlerFunc(func(w http.ResponseWriter, r *http.Request) { p.serve(name, w, r) }))
		s.Config.Protocols = new(http.Protocols)
		s.Config.Protocols.SetHTTP1(true)
		s.Config.Protocols.SetUnencryptedHTTP2(true)
		p.addresses[name] = s.Listener.Addr().String()
		defer s.Start()
		t.Cleanup(s.Close)
	}
	return p
}

// deadAddress refuses connections. Its port stays bound, so that no other program gets it.
func deadAddress(t *testing.T) string {
	socket := must(syscall.Socket(syscall.AF_INET, syscall.SOCK_STREAM, 0))
	t.Cleanup(func() { _ = syscall.Close(socket) })
	if err := syscall.Bind(socket, &syscall.SockaddrInet4{Addr: [4]byte{127, 0, 0, 1}}); err != nil {
		t.Fatal(err)
	}
	return fmt.Sprint("127.0.0.1:", must(syscall.Getsockname(socket)).(*syscall.SockaddrInet4).Port)
}

func (p *proxy) add(faults map[string][]string) {
	p.mu.Lock()
	defer p.mu.Unlock()
	for method, more := range faults {
		p.faults[method] = append(p.faults[method], more...)
	}
}

// requests are as in the JSON API, with the name of the proxy that got each in `at`.
func (p *proxy) requests() any {
	p.mu.Lock()
	defer p.mu.Unlock()
	return decode[any](must(json.Marshal(p.sent)))
}

func (p *proxy) serve(at string, w http.ResponseWriter, r *http.Request) {
	method := path.Base(r.URL.Path)
	kind, unknown := protoregistry.GlobalTypes.FindMessageByName(protoreflect.FullName("morrow.v1." + method + "Request"))
	if unknown != nil {
		p.node.ServeHTTP(w, r)
		return
	}
	request := kind.New().Interface()
	if body, err := io.ReadAll(r.Body); err != nil || proto.Unmarshal(body, request) != nil {
		panic(http.ErrAbortHandler)
	}
	fields, fault := decode[object](must(protojson.Marshal(request))), ""
	fields["at"] = at
	if poll, ok := request.(*morrowv1.PollRequest); ok && poll.FirstPartition != nil {
		fields["atItsLeader"] = at == []string{"node", "other"}[*poll.FirstPartition%2]
	}
	if by := p.scenario.PartitionBy; by != "" && r.Header.Get("Morrow-Partitions") != "" {
		r.Header.Del("Morrow-Partitions")
		w.Header().Set("Morrow-Partitions", fmt.Sprintf("%s 7=%s 0=%s", by, p.addresses["node"], p.addresses["other"]))
	}
	p.mu.Lock()
	p.sent[method] = append(p.sent[method], fields)
	if p.scenario.FormatOne && (fields["firstTryAge"] != nil || fields["ack"] != nil) {
		fault = "NEEDS_UPGRADE"
	} else if queue := p.faults[method]; len(queue) > 0 {
		fault, p.faults[method] = queue[0], queue[1:]
	}
	p.mu.Unlock()
	p.apply(fault, request, w, r)
}

// apply takes a name below; or an HTTP status, which the proxy gives after the call has run; or the reason of a refusal.
func (p *proxy) apply(fault string, request proto.Message, w http.ResponseWriter, r *http.Request) {
	pass := func(w http.ResponseWriter) {
		body := must(proto.Marshal(request))
		r.Body, r.ContentLength = io.NopCloser(bytes.NewReader(body)), int64(len(body))
		p.node.ServeHTTP(w, r)
	}
	switch status, _ := strconv.Atoi(fault); {
	case fault == "":
		pass(w)
	case fault == "loseReply":
		pass(httptest.NewRecorder())
		panic(http.ErrAbortHandler)
	case fault == "pageOfOne":
		request.(*morrowv1.PeekRequest).PageSize = 1
		pass(w)
	case fault == "nameOtherAsLeader":
		w.Header().Set("Morrow-Leader", p.addresses["other"])
		pass(w)
	case status != 0:
		pass(httptest.NewRecorder())
		w.Header().Set("Location", r.URL.Path)
		http.Error(w, "the proxy's page", status)
	default:
		reason, known := morrowv1.Reason_value["REASON_"+fault]
		if !known {
			panic(errors.New("there is no fault " + fault))
		}
		_ = connect.NewErrorWriter().Write(w, r, refusal.New(morrowv1.Reason(reason), "", "the proxy refuses"))
	}
}
