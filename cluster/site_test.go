package cluster

import (
	"context"
	"crypto/tls"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"net/http"
	"net/http/httptest"
	"os"
	"slices"
	"strings"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"connectrpc.com/connect"
	"github.com/asynkron/protoactor-go/actor"

	"github.com/morrow/morrow/internal/base/certs"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
	"github.com/morrow/morrow/raftstore"
)

// site runs nodes in this process, without their actor transport. A node stands
// at a place, which decides the addresses that it advertises; only the site's
// dial function knows the real ports behind them.
type site struct {
	t     *testing.T
	dir   string
	tls   *certs.Source
	nodes map[string]*testNode
	// opened, if set, runs between the opening of a node's store and the start of its cluster.
	opened func(*raftstore.Store)
	// caps is the BootstrapFormat of the nodes that have one.
	caps map[string]format.Version

	mu    sync.Mutex
	ports map[string]string
}

type testNode struct {
	*Group // the first
	place  int
	skew   atomic.Int64
	free   atomic.Int64
	logs   logBuffer
	stop   func()
}

type logBuffer struct {
	sync.Mutex
	text strings.Builder
}

func (b *logBuffer) Write(p []byte) (int, error) {
	b.Lock()
	defer b.Unlock()
	return b.text.Write(p)
}

func (b *logBuffer) String() string {
	b.Lock()
	defer b.Unlock()
	return b.text.String()
}

func newSite(t *testing.T) *site {
	t.Parallel()
	return &site{t: t, dir: t.TempDir(), nodes: map[string]*testNode{}, ports: map[string]string{}}
}

func apiAt(place int) string  { return fmt.Sprintf("127.0.0.1:%d1", place) }
func raftAt(place int) string { return fmt.Sprintf("127.0.0.1:%d2", place) }

func (s *site) dial(ctx context.Context, network, address string) (net.Conn, error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	if s.ports[address] == "" {
		return nil, errors.New("no one is there")
	}
	return new(net.Dialer).DialContext(ctx, network, s.ports[address])
}

func openHost(t testing.TB, cfg host.Config) *host.Host {
	cfg.Listen = "127.0.0.1:0"
	h, err := host.Open(cfg)
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(h.Close)
	return h
}

// start runs a node in the folder of that name. Its id is the name up to any dash.
func (s *site) start(name string, place, expect int, join ...int) *testNode {
	s.t.Helper()
	n := &testNode{place: place}
	n.free.Store(1 << 40)
	id, _, _ := strings.Cut(name, "-")
	log := slog.New(slog.NewTextHandler(&n.logs, nil))
	self := openHost(s.t, host.Config{DataDir: s.dir + "/" + name, NodeID: id, Advertise: raftAt(place), Dial: s.dial, TLS: s.tls, Logger: log})
	s.route(place, "", self.Port().Addr())
	cfg := Config{
		Replica:    raftstore.Config{Host: self, Now: func() time.Time { return time.Now().Add(time.Duration(n.skew.Load())) }},
		APIAddress: apiAt(place), BootstrapExpect: expect, BootstrapFormat: s.caps[name], Logger: log,
		DiskSpace: func(string) (int64, int64, error) { return n.free.Load(), 1 << 41, nil },
	}
	for _, other := range join {
		cfg.Join = append(cfg.Join, apiAt(other))
	}
	c, err := newCluster(cfg, withoutRemote)
	must(s.t, err)
	must(s.t, c.Start(func(g *Group) (stop func()) {
		if s.opened != nil {
			s.opened(g.store)
		}
		return func() {}
	}))
	n.Group = c.Root()
	mux := http.NewServeMux()
	mux.Handle(n.Handler())
	api := httptest.NewUnstartedServer(mux)
	if s.tls != nil {
		api.Listener = tls.NewListener(api.Listener, s.tls.APIServer())
	}
	api.Start()
	s.route(place, api.Listener.Addr().String(), self.Port().Addr())
	n.stop = sync.OnceFunc(func() {
		s.route(place, "", "")
		delete(s.nodes, name)
		n.Stop()
		self.Close()
		api.Close()
	})
	s.t.Cleanup(func() {
		if n.stop(); s.t.Failed() {
			s.t.Logf("%s at %d:\n%s", name, place, &n.logs)
		}
	})
	s.nodes[name] = n
	return n
}

func withoutRemote(Config) (*actorPort, error) {
	system := actor.NewActorSystem(actor.WithLoggerFactory(func(*actor.ActorSystem) *slog.Logger { return slog.New(slog.DiscardHandler) }))
	return &actorPort{system: system, close: system.Shutdown}, nil
}

func serveNothing(*Group) (stop func()) { return func() {} }

func (s *site) route(place int, api, raft string) {
	s.mu.Lock()
	defer s.mu.Unlock()
	s.ports[apiAt(place)], s.ports[raftAt(place)] = api, raft
}

// startThree forms the cluster of a, b and c at places 1 to 3.
func (s *site) startThree() {
	for i, id := range []string{"a", "b", "c"} {
		s.start(id, i+1, 3, 1, 2, 3)
	}
	s.settle("a", "b", "c")
}

func (s *site) wipe(name string) {
	s.nodes[name].stop()
	must(s.t, os.RemoveAll(s.dir+"/"+name))
}

func (s *site) leader() (leader *testNode, term *raftstore.Term) {
	s.t.Helper()
	eventually(s.t, "a leader", func() bool {
		for _, n := range s.nodes {
			if l := n.leading(); l != nil && l.serving.Load() {
				leader, term = n, l.term
			}
		}
		return leader != nil
	})
	return leader, term
}

// call repeats a call to the leader until it has a definite answer.
func (s *site) call(do func(*testNode, *raftstore.Term) error) (err error) {
	s.t.Helper()
	eventually(s.t, "an answer from the leader", func() bool {
		err = do(s.leader())
		return connect.CodeOf(err) != connect.CodeUnavailable
	})
	return err
}

func (s *site) follower() string {
	leader, _ := s.leader()
	for name, n := range s.nodes {
		if n != leader {
			return name
		}
	}
	return ""
}

func (n *testNode) hosts() (hosts []string) {
	n.store.View(func(st *state.State) { hosts = st.Hosts() })
	return hosts
}

func (s *site) expectHosts(ids ...string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("the hosts to be ", ids), func() bool {
		leader, _ := s.leader()
		return slices.Equal(leader.hosts(), ids)
	})
}

// settle waits until exactly these nodes are members, each ready, voting, hosting and recorded where it stands.
func (s *site) settle(ids ...string) (cluster string) {
	s.t.Helper()
	eventually(s.t, fmt.Sprint("a settled cluster of ", ids), func() bool {
		leader, term := s.leader()
		described := leader.Describe(term)
		cluster = described.ClusterId
		return slices.Equal(leader.hosts(), ids) && slices.EqualFunc(described.Nodes, ids, func(d *morrowv1.Node, id string) bool {
			n := s.nodes[id]
			return d.Id == id && d.Voter && d.Healthy && d.CaughtUp && d.Address == apiAt(n.place) && n.Ready() && n.folder.Identity().Admitted
		}) && !slices.ContainsFunc(ids, func(id string) bool {
			return !slices.EqualFunc(s.nodes[id].store.Servers(), ids, func(server raftstore.Server, id string) bool { return server.Node == s.nodes[id].port.Self() })
		})
	})
	return cluster
}

func (n *testNode) expectFailure(t *testing.T, parts ...string) {
	t.Helper()
	eventually(t, n.card.Id+" to fail", func() bool { return len(n.Failed()) > 0 })
	err := <-n.Failed()
	for _, part := range parts {
		if !strings.Contains(err.Error(), part) {
			t.Errorf("got %q, want %q in it", err, part)
		}
	}
	n.stop()
}

func (n *testNode) expectLog(t *testing.T, text string) {
	t.Helper()
	eventually(t, fmt.Sprintf("%s to log %q", n.card.Id, text), func() bool { return strings.Contains(n.logs.String(), text) })
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(5 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
