// Package morrowtest runs a real one-node Morrow inside a test's process:
//
//	c := morrowtest.New(t).Client
//
// Any number can run at once, each with its own ports on loopback, its own data, and its
// own clock, which [Server.Advance] moves. A push subscription may call loopback, and nothing else.
// Unlike the client, this package compiles the whole server in.
package morrowtest

import (
	"context"
	"errors"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"testing"
	"time"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/internal/node" //nolint:depguard // to run the server is this package's job
)

const (
	// A lone node only waits this out before it elects itself.
	electionTimeout = 50 * time.Millisecond
	// A temporary folder is often on a small disk.
	minFreeDiskBytes = 16 << 20
	startTimeout     = time.Minute
)

// Server is a running node.
type Server struct {
	// Address is the host:port of its API.
	Address string
	// Client talks to it, and is closed with it.
	Client *client.Client

	node *node.Node
	dir  string

	advancing sync.Mutex
	ahead     atomic.Int64 // of the real clock, in nanoseconds
}

// New starts a server for the length of a test.
func New(t testing.TB) *Server {
	t.Helper()
	s, err := Start()
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() {
		if err := s.Close(); err != nil {
			t.Error(err)
		}
	})
	return s
}

// Start is New for an example or a TestMain, which must close the server. It returns
// once the server takes calls.
func Start() (*Server, error) {
	s := &Server{}
	if err := s.start(); err != nil {
		return nil, errors.Join(fmt.Errorf("cannot start Morrow: %w", err), s.Close())
	}
	return s, nil
}

func (s *Server) start() (err error) {
	if s.dir, err = os.MkdirTemp("", "morrowtest-"); err != nil {
		return err
	}
	s.node, err = node.Start(node.Config{
		ID: "test", DataDir: s.dir, Listen: "127.0.0.1:0", ElectionTimeout: electionTimeout,
		MinFreeDiskBytes: minFreeDiskBytes,
		PushAllow:        []string{"127.0.0.0/8", "::1"},
		Hooks:            node.Hooks{Now: s.Now},
		Alone:            true, // two of protoactor's remotes in one process race
	})
	if err != nil {
		return err
	}
	ctx, cancel := context.WithTimeout(context.Background(), startTimeout)
	defer cancel()
	if err := s.node.WaitReady(ctx); err != nil {
		return err
	}
	s.Address = s.node.Address()
	s.Client, err = client.New(client.Config{Addresses: []string{s.Address}})
	return err
}

// Close stops the server and deletes its data. It can be repeated.
func (s *Server) Close() error {
	if s.Client != nil {
		s.Client.Close()
	}
	if s.node != nil {
		s.node.Stop()
	}
	return os.RemoveAll(s.dir)
}
