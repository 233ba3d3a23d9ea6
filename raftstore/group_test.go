package raftstore

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"sync"
	"testing"
	"time"

	"connectrpc.com/connect"
	"go.uber.org/goleak"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	"github.com/morrow/morrow/internal/core/state"
	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/host/peer"
	"github.com/morrow/morrow/internal/storage/ledger"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const topic = "public/default/orders"

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

// group is several stores on loopback. Each advertises its id as its host, and
// the group's dial function finds its port, so a store may restart on any.
type group struct {
	t        testing.TB
	dir      string
	edit     func(*Config)
	editHost func(*host.Config)
	stores   map[string]*Store

	mu        sync.Mutex
	listening map[string]string
	isolated  string
	conns     []net.Conn
}

// eachFormat runs a test at every format, side by side.
func eachFormat(t *testing.T, test func(*testing.T, format.Version)) {
	for version := format.V1; version <= format.Latest; version++ {
		t.Run(fmt.Sprint("format ", version), func(t *testing.T) {
			t.Parallel()
			test(t, version)
		})
	}
}

// newGroupAt is newGroup at a format, once it has a leader.
func newGroupAt(t testing.TB, version format.Version, edit func(*Config), ids ...string) *group {
	g := newGroup(t, edit, ids...)
	if g.term(); version > format.V1 {
		g.propose(upgrade(version))
	}
	return g
}

// newGroup founds a cluster at format 1.
func newGroup(t testing.TB, edit func(*Config), ids ...string) *group {
	return newGroupOn(t, nil, edit, ids...)
}

func newGroupOn(t testing.TB, editHost func(*host.Config), edit func(*Config), ids ...string) *group {
	g := &group{t: t, dir: t.TempDir(), edit: edit, editHost: editHost, stores: map[string]*Store{}, listening: map[string]string{}}
	var others []peer.Node
	for _, id := range ids {
		others = append(others, g.start(id).port.Self())
	}
	if len(ids) > 0 {
		must(t, g.stores[ids[0]].Found(others[1:]...))
	}
	return g
}

func (g *group) folder(id string) string { return g.dir + "/" + id }

// open leaves nothing open if it fails.
func (g *group) open(id string) (*Store, error) {
	node := host.Config{
		DataDir: g.folder(id), NodeID: id, Listen: "127.0.0.1:0", Advertise: id + ":1",
		Dial: func(ctx context.Context, network, address string) (net.Conn, error) {
			to, _, _ := net.SplitHostPort(address)
			g.mu.Lock()
			defer g.mu.Unlock()
			if g.listening[to] == "" || g.isolated == id || g.isolated == to {
				return nil, errors.New("unreachable")
			}
			conn, err := new(net.Dialer).DialContext(ctx, network, g.listening[to])
			if err == nil {
				g.conns = append(g.conns, conn)
			}
			return conn, err
		},
	}
	if g.editHost != nil {
		g.editHost(&node)
	}
	h, err := host.Open(node)
	if err != nil {
		return nil, err
	}
	g.t.Cleanup(h.Close)
	cfg := Config{Host: h}
	if g.edit != nil {
		g.edit(&cfg)
	}
	s, err := Open(cfg)
	if err != nil {
		h.Close()
	}
	return s, err
}

func (g *group) start(id string) *Store {
	g.t.Helper()
	s, err := g.open(id)
	must(g.t, err)
	g.t.Cleanup(s.Close)
	g.stores[id] = s
	g.mu.Lock()
	defer g.mu.Unlock()
	g.listening[id] = s.port.Addr()
	return s
}

func (g *group) stop(id string) {
	g.mu.Lock()
	delete(g.listening, id)
	g.mu.Unlock()
	g.stores[id].Close()
	g.stores[id].cfg.Host.Close()
	delete(g.stores, id)
}

// isolate cuts one store off from the rest. With "" it heals.
func (g *group) isolate(id string) {
	g.mu.Lock()
	defer g.mu.Unlock()
	g.isolated = id
	for _, conn := range g.conns {
		_ = conn.Close()
	}
	g.conns = nil
}

func (g *group) term() (term *Term) {
	g.t.Helper()
	eventually(g.t, "a leader", func() bool {
		for id, s := range g.stores {
			if id != g.isolated {
				term = cmp.Or(term, s.Term())
			}
		}
		return term != nil
	})
	return term
}

func (g *group) follower() string {
	leader := g.term().store
	for id, s := range g.stores {
		if s != leader {
			return id
		}
	}
	return ""
}

// propose outlasts elections, as a caller with a request id does.
func (g *group) propose(command *logv1.Command) {
	g.t.Helper()
	if command.GetSchedule() != nil {
		command.Request = &logv1.Request{Id: fmt.Sprint(time.Now().UnixNano())}
	}
	eventually(g.t, "the command to be applied", func() bool {
		_, err := g.term().Propose(g.t.Context(), command)
		if connect.CodeOf(err) != connect.CodeUnavailable {
			must(g.t, err)
		}
		return err == nil
	})
}

func (g *group) makeLeader(id string) *Term {
	g.t.Helper()
	s := g.stores[id]
	eventually(g.t, id+" to lead", func() bool {
		term := g.term()
		if term.store != s {
			_ = term.Transfer(g.t.Context(), Server{Node: s.port.Self()})
		}
		return term.store == s
	})
	return g.term()
}

// fill seals one bucket for each payload.
func (g *group) fill(payloads ...string) {
	g.t.Helper()
	for _, payload := range payloads {
		g.propose(schedule(payload))
		g.propose(seal())
	}
}

func (g *group) converge(want ...string) {
	g.t.Helper()
	for id, s := range g.stores {
		eventually(g.t, fmt.Sprintf("%s to hold %d messages", id, len(want)), func() bool { return held(s) == len(want) })
		if got := sealedPayloads(g.t, s); !slices.Equal(got, want) {
			g.t.Fatalf("%s holds %.20q, want %.20q", id, got, want)
		}
	}
}

func schedule(payloads ...string) *logv1.Command {
	c := &logv1.Schedule{Create: settings.DefaultTopic(), Lookup: &logv1.Lookup{}}
	for _, payload := range payloads {
		body := (&record.Content{Payload: []byte(payload)}).Append(nil)
		c.Bodies, c.BodySizes = append(c.Bodies, body...), append(c.BodySizes, uint32(len(body)))
		c.WhenKinds, c.Whens = append(c.WhenKinds, logv1.WhenKind_WHEN_KIND_DELAY), append(c.Whens, 3_600_000)
	}
	return &logv1.Command{Topic: topic, Op: &logv1.Command_Schedule{Schedule: c}}
}

func upgrade(to format.Version) *logv1.Command {
	return &logv1.Command{Op: &logv1.Command_UpgradeFormat{UpgradeFormat: &logv1.UpgradeFormat{Format: uint32(to)}}}
}

func seal() *logv1.Command {
	return &logv1.Command{Topic: topic, Op: &logv1.Command_Seal{Seal: &logv1.Seal{}}}
}

func purge() *logv1.Command {
	return &logv1.Command{Topic: topic, Op: &logv1.Command_Purge{Purge: &logv1.Purge{}}}
}

func held(s *Store) (n int) {
	s.View(func(st *state.State) {
		if t := st.Topic(topic); t != nil {
			n = int(t.Held)
		}
	})
	return n
}

// sealedPayloads reads the ledgers, once every message is in one.
func sealedPayloads(t testing.TB, s *Store) (payloads []string) {
	t.Helper()
	var handles []*ledgerstore.Handle
	eventually(t, "all messages to be sealed", func() (sealed bool) {
		s.View(func(st *state.State) {
			left := st.Topic(topic).Held
			for _, b := range st.Topic(topic).Buckets {
				left -= b.Held
			}
			if sealed = left == 0; sealed {
				for _, b := range st.Topic(topic).Buckets {
					h, _ := s.ledgers.Acquire(b.ID)
					handles = append(handles, h)
				}
			}
		})
		return sealed
	})
	ctx, cancel := context.WithTimeout(t.Context(), time.Minute)
	defer cancel()
	for _, h := range handles {
		for q := (ledger.Query{Until: record.End.Due, MaxBytes: 1 << 20}); q.From != record.End; {
			records, next, err := h.Read(ctx, q)
			must(t, err)
			for len(records) > 0 {
				var r record.Record
				r, records, err = record.Decode(records)
				must(t, err)
				payloads = append(payloads, string(r.Body.Payload()))
			}
			q.From = next
		}
		h.Release()
	}
	return payloads
}

func ledgerFiles(t testing.TB, s *Store) (paths []string) {
	entries, err := os.ReadDir(s.dir.LedgerPath())
	must(t, err)
	for _, entry := range entries {
		if _, ok := ledgerstore.ParseFileName(entry.Name()); ok {
			paths = append(paths, s.dir.LedgerPath()+"/"+entry.Name())
		}
	}
	return paths
}

func flipByte(t testing.TB, path string, at func(content []byte) int) {
	t.Helper()
	content, err := os.ReadFile(path)
	must(t, err)
	i := at(content)
	file, err := os.OpenFile(path, os.O_WRONLY, 0)
	must(t, err)
	_, err = file.WriteAt([]byte{content[i] ^ 1}, int64(i))
	must(t, errors.Join(err, file.Close()))
}

func middle(content []byte) int { return len(content) / 2 }

func reasonOf(err error) morrowv1.Reason {
	if refusal, ok := errors.AsType[*connect.Error](err); ok {
		detail, _ := refusal.Details()[0].Value()
		return detail.(*morrowv1.Refusal).Reason
	}
	return morrowv1.Reason_REASON_UNSPECIFIED
}

func must(t testing.TB, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

func eventually(t testing.TB, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(time.Minute); !holds(); time.Sleep(2 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("gave up waiting for %s", what)
		}
	}
}
