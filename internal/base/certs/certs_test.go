package certs_test

import (
	"crypto/tls"
	"errors"
	"io"
	"log/slog"
	"net"
	"os"
	"strings"
	"testing"
	"testing/synctest"
	"time"

	"github.com/morrow/morrow/internal/base/certs"
	"github.com/morrow/morrow/internal/base/certs/certstest"
	"github.com/morrow/morrow/internal/base/reload"
)

func load(t *testing.T, f certstest.Files) *certs.Source {
	t.Helper()
	source, err := certs.Load(f.Cert, f.Key, f.CA, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	return source
}

// shake returns the errors of both ends, for a client that dialled 127.0.0.1.
func shake(client, server *tls.Config) error {
	near, far := net.Pipe()
	for _, end := range []net.Conn{near, far} {
		defer end.Close()
		_ = end.SetDeadline(time.Now().Add(time.Millisecond)) // both may be writing when one refuses
	}
	served := make(chan error)
	go func() { served <- tls.Server(far, server).Handshake() }()
	client.ServerName = "127.0.0.1"
	err := tls.Client(near, client).Handshake()
	_, _ = io.Copy(io.Discard, near)
	return errors.Join(err, <-served)
}

func TestPeersNeedACertificateOfTheAuthorityForTheDialledHost(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		ours, theirs := certstest.NewAuthority(t), certstest.NewAuthority(t)
		a, b := load(t, ours.Issue(t, t.TempDir(), "127.0.0.1")), load(t, ours.Issue(t, t.TempDir(), "127.0.0.2"))
		stranger := load(t, theirs.Issue(t, t.TempDir(), "127.0.0.1"))
		trusting := stranger.Client()
		trusting.RootCAs = ours.Client().RootCAs

		for name, c := range map[string]struct {
			client, server *tls.Config
			works          bool
		}{
			"peers":                      {b.Client(), a.PeerServer(), true},
			"a caller of the API":        {ours.Client(), a.APIServer(), true},
			"no certificate":             {ours.Client(), a.PeerServer(), false},
			"a stranger's certificate":   {trusting, a.PeerServer(), false},
			"a stranger's port":          {a.Client(), stranger.APIServer(), false},
			"another host's certificate": {a.Client(), b.PeerServer(), false},
		} {
			if err := shake(c.client, c.server); (err == nil) != c.works {
				t.Errorf("%s: %v", name, err)
			}
		}
	})
}

func TestWithoutAnAuthorityOnlyTheSameCertificateIsAPeer(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		authority := certstest.NewAuthority(t)
		files := authority.Issue(t, t.TempDir(), "127.0.0.1")
		files.CA = ""
		alone, sibling := load(t, files), load(t, authority.Issue(t, t.TempDir(), "127.0.0.1"))
		if err := shake(alone.Client(), alone.PeerServer()); err != nil {
			t.Error(err)
		}
		if shake(sibling.Client(), alone.PeerServer()) == nil {
			t.Error("another certificate was let in")
		}
	})
}

func TestNewFilesTakeEffectAndBadOnesDoNot(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		dir, before, after := t.TempDir(), certstest.NewAuthority(t), certstest.NewAuthority(t)
		source := load(t, before.Issue(t, dir, "127.0.0.1"))
		api, port := source.APIServer(), source.PeerServer()
		former := load(t, before.Issue(t, t.TempDir(), "127.0.0.1")).Client()
		former.RootCAs = after.Client().RootCAs

		files := after.Issue(t, dir, "127.0.0.1")
		for range 2 {
			time.Sleep(reload.Interval)
			if err := errors.Join(shake(after.Client(), api), shake(source.Client(), port)); err != nil {
				t.Fatal(err)
			}
			if shake(former, port) == nil {
				t.Fatal("the former authority still counts")
			}
			if err := os.WriteFile(files.Key, []byte("half a key"), 0o600); err != nil {
				t.Fatal(err)
			}
		}
	})
}

func TestWrongFilesAreNamed(t *testing.T) {
	f := certstest.NewAuthority(t).Issue(t, t.TempDir(), "127.0.0.1")
	other := certstest.NewAuthority(t).Issue(t, t.TempDir(), "127.0.0.1")
	for want, files := range map[string]certstest.Files{
		"--tls-key":                   {Cert: f.Cert},
		"no such file":                {Cert: f.Cert, Key: f.Key + ".gone"},
		"does not match":              {Cert: f.Cert, Key: other.Key},
		f.Key + " holds no PEM":       {Cert: f.Cert, Key: f.Key, CA: f.Key},
		"signed by unknown authority": {Cert: f.Cert, Key: f.Key, CA: other.CA},
	} {
		if _, err := certs.Load(files.Cert, files.Key, files.CA, slog.Default()); err == nil || !strings.Contains(err.Error(), want) {
			t.Errorf("got %v, want %q", err, want)
		}
	}
}
