package peer

import (
	"crypto/tls"
	"errors"
	"fmt"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/morrow/morrow/internal/base/certs"
	"github.com/morrow/morrow/internal/base/certs/certstest"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/datadir"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

const probe = peerv1.Purpose_PURPOSE_PROBE

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// listen opens a port that reads what it is sent and never answers.
func listen(t *testing.T, id, cluster string, source *certs.Source) *Port {
	folder, err := datadir.Open(t.TempDir(), id)
	must(t, err)
	_, err = folder.Adopt(cluster)
	must(t, err)
	p, err := Listen(Config{Folder: folder, Format: func() format.Version { return format.V1 }, Listen: "127.0.0.1:0", TLS: source, Logger: slog.New(slog.DiscardHandler)})
	must(t, err)
	p.Handle(probe, func(c *Conn) { _, _ = io.Copy(io.Discard, c) })
	t.Cleanup(func() {
		p.Close()
		_ = folder.Close()
	})
	return p
}

func reach(t *testing.T, from *Port, to Node) error {
	_, err := from.Dial(t.Context(), to, probe, time.Minute)
	return err
}

func TestOnlyTheNodeThatIsAskedForAnswers(t *testing.T) {
	a, b := listen(t, "a", "ours", nil), listen(t, "b", "ours", nil)
	stranger, empty := listen(t, "x", "theirs", nil), listen(t, "e", "", nil)
	for want, err := range map[string]error{
		`asked for node "c", and this is node "b"`: reach(t, a, Node{ID: "c", Disk: b.self.Disk, Address: b.Addr()}),
		"a data folder that it no longer has":      reach(t, a, Node{ID: "e", Disk: "lost", Address: empty.Addr()}),
		`node "x" belongs to cluster theirs`:       reach(t, stranger, b.self),
		`node "e" belongs to no cluster`:           reach(t, empty, b.self),
	} {
		if !errors.Is(err, ErrRefused) || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
	if empty.cfg.Folder.Identity().Cluster != "" || empty.Claimant() != a.Addr() {
		t.Error("a node that lost its disk must learn who asked for it, and stay out of the cluster")
	}
	must(t, reach(t, a, empty.self))
	if empty.cfg.Folder.Identity().Cluster != "ours" {
		t.Error("an empty node did not adopt the cluster that asked for its disk")
	}
}

func TestAnotherFormatOrGroupIsRefused(t *testing.T) {
	b := listen(t, "b", "ours", nil)
	for want, hello := range map[string]*peerv1.Hello{
		"run a newer release":        {Format: uint32(format.Latest + 1)},
		"no such replica of group 1": {Format: 1, Group: 1, FromId: "a", FromDisk: "d", FromAddress: b.Addr()},
		"no valid id":                {Format: 1, FromId: "a\nb"},
	} {
		if err := b.admit(hello, nil, nil); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}

func TestACallerMustReadTheFormatInUseForAllButAMeeting(t *testing.T) {
	const meet = peerv1.Purpose_PURPOSE_MEET
	b := listen(t, "b", "ours", nil)
	for _, c := range []struct {
		inUse, speaks, reads format.Version
		purpose              peerv1.Purpose
		taken                bool
	}{
		{1, 1, 1, probe, true},
		{1, 2, 2, probe, true}, // the callee has yet to apply the upgrade
		{2, 1, 2, probe, true}, // the caller has
		{2, 1, 1, probe, false},
		{2, 1, 1, meet, true},
	} {
		b.cfg.Format = func() format.Version { return c.inUse }
		err := b.admit(&peerv1.Hello{
			Format: uint32(c.speaks), MaxFormat: c.reads.Field(), Purpose: c.purpose,
			ClusterId: "ours", FromId: "a", FromDisk: "d", FromAddress: b.Addr(), ToId: "b", ToDisk: b.self.Disk,
		}, nil, func(*Conn) {})
		if c.taken != (err == nil) || err != nil && !strings.Contains(err.Error(), `node "a" reads up to 1`) {
			t.Errorf("%+v gave %v", c, err)
		}
	}
}

func TestANodeThatMovedIsFoundOnceItHasCalled(t *testing.T) {
	a, b := listen(t, "a", "ours", nil), listen(t, "b", "ours", nil)
	old := Node{ID: "b", Disk: b.self.Disk, Address: a.Addr()}
	if reach(t, a, old) == nil {
		t.Fatal("another node answered at the old address")
	}
	must(t, reach(t, b, a.self))
	must(t, reach(t, a, old))
}

func TestGarbageAndSilentConnectionsDoNotKeepPeersOut(t *testing.T) {
	a, b := listen(t, "a", "ours", nil), listen(t, "b", "ours", nil)
	openings := []string{"GET / HTTP/1.1\r\n\r\n", "\xff\xff\xff\xff", "\x00\x00\x00\x03\xff\xff\xff", "\x00\x00\x00\x00", "\x00\x00"}
	for _, opening := range append(openings, make([]string, 2*maxHandshakes)...) {
		conn, err := net.Dial("tcp", b.Addr())
		must(t, err)
		t.Cleanup(func() { _ = conn.Close() })
		_, err = conn.Write([]byte(opening))
		must(t, err)
	}
	must(t, reach(t, a, b.self))
	b.mu.Lock()
	defer b.mu.Unlock()
	if len(b.handshakes) > maxHandshakes {
		t.Errorf("%d handshakes are open", len(b.handshakes))
	}
}

func TestASilentPeerEndsARead(t *testing.T) {
	a, b := listen(t, "a", "ours", nil), listen(t, "b", "ours", nil)
	conn, err := a.Dial(t.Context(), b.self, probe, time.Minute)
	must(t, err)
	conn.SetPatience(time.Millisecond)
	if err := conn.Receive(&peerv1.ProbeResponse{}); !errors.Is(err, os.ErrDeadlineExceeded) {
		t.Errorf("got %v", err)
	}
}

func TestWithTLSBothEndsNeedACertificateOfTheAuthority(t *testing.T) {
	source := func(authority *certstest.Authority) *certs.Source {
		files := authority.Issue(t, t.TempDir(), "127.0.0.1")
		s, err := certs.Load(files.Cert, files.Key, files.CA, slog.New(slog.DiscardHandler))
		must(t, err)
		return s
	}
	authority := certstest.NewAuthority(t)
	ours, theirs := source(authority), source(certstest.NewAuthority(t))
	a, b := listen(t, "a", "ours", ours), listen(t, "b", "ours", ours)
	must(t, reach(t, a, b.self))
	anonymous, err := tls.Dial("tcp", b.Addr(), authority.Client())
	if err == nil {
		defer anonymous.Close()
		_, err = anonymous.Read(make([]byte, 1))
	}
	if !strings.Contains(fmt.Sprint(err), "certificate required") {
		t.Errorf("a caller with no certificate got %v", err)
	}
	for _, other := range []*Port{listen(t, "plain", "ours", nil), listen(t, "foreign", "ours", theirs)} {
		if reach(t, other, b.self) == nil || reach(t, b, other.self) == nil {
			t.Errorf("node %s got a connection", other.self.ID)
		}
	}
}

func TestGroupsShareThePortAndLeaveItOneByOne(t *testing.T) {
	a, b := listen(t, "a", "ours", nil), listen(t, "b", "ours", nil)
	conns := map[uint32]*Conn{}
	const watch = peerv1.Purpose_PURPOSE_WATCH // one that the nodes do not serve as a whole
	for _, number := range []uint32{1, 2} {
		b.Group(number, 0).Handle(watch, func(c *Conn) {
			for c.Receive(&peerv1.LedgerRequest{}) == nil && c.Send(&peerv1.LedgerResponse{Size: int64(number)}) == nil {
			}
		})
		c, err := a.Group(number, 0).Dial(t.Context(), b.Self(), watch, time.Minute)
		must(t, err)
		conns[number] = c
	}
	b.Group(1, 0).Leave()
	var answer peerv1.LedgerResponse
	if conns[1].Call(&peerv1.LedgerRequest{}, &answer) == nil {
		t.Error("a connection outlived its group")
	}
	if _, err := a.Group(1, 0).Dial(t.Context(), b.Self(), watch, time.Minute); err == nil || !strings.Contains(err.Error(), "no such replica of group 1") {
		t.Errorf("dialling a group that has left gave %v", err)
	}
	if must(t, conns[2].Call(&peerv1.LedgerRequest{}, &answer)); answer.Size != 2 {
		t.Errorf("group %d answered for group 2", answer.Size)
	}
}
