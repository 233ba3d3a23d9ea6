package nodecmd

import (
	"context"
	"errors"
	"fmt"
	"log/slog"
	"os"
	"os/signal"
	"syscall"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/node"
)

type serveCommand struct {
	idFlag
	dataDirFlag

	Listen         string `group:"Addresses" default:"127.0.0.1:7420" placeholder:"HOST:PORT" help:"The API, as gRPC and JSON (default: ${default})."`
	Advertise      string `group:"Addresses" placeholder:"HOST:PORT" help:"Where other nodes reach the API (default: --listen, with the host's name for a wildcard)."`
	RaftListen     string `group:"Addresses" placeholder:"HOST:PORT" help:"Raft and ledger traffic (default: the port after the API's)."`
	RaftAdvertise  string `group:"Addresses" placeholder:"HOST:PORT" help:"Where other nodes reach that port."`
	ActorListen    string `group:"Addresses" placeholder:"HOST:PORT" help:"Actor traffic (default: the second port after the API's)."`
	ActorAdvertise string `group:"Addresses" placeholder:"HOST:PORT" help:"Where other nodes reach that port."`

	Join            []string `group:"Cluster" placeholder:"HOST:PORT" help:"API addresses of any members, this node's own allowed. Ignored once the node is a member."`
	BootstrapExpect int      `group:"Cluster" placeholder:"N" help:"Form a new cluster when N empty nodes have found each other, and none knows an existing one."`
	BootstrapFormat uint32   `group:"Cluster" placeholder:"N" help:"Form a new cluster at no newer format than N, so that it can go back to a release that reads only N (default: the newest that all its founders read)."`
	ElectionTimeout span     `group:"Cluster" default:"500ms" placeholder:"SPAN" help:"How long a silent leader is borne (default: ${default}). Raise it on slow links or busy hosts."`
	WhenRemoved     string   `group:"Cluster" default:"exit" enum:"exit,wait,rejoin" placeholder:"ACTION" help:"What the node does once it is removed from its cluster: exit, or wait to be stopped. With rejoin it waits too, and at its next start deletes its data and joins again (default: ${default})."`
	NoAutoCreate    bool     `group:"Cluster" help:"Schedule and Poll create no topic or subscription. Give it to every node."`

	TLSCert   string   `group:"Security" name:"tls-cert" placeholder:"FILE" help:"The node's certificate, for the API and between nodes. Reloaded on change, as are the next three."`
	TLSKey    string   `group:"Security" name:"tls-key" placeholder:"FILE" help:"Its private key."`
	TLSCA     string   `group:"Security" name:"tls-ca" placeholder:"FILE" help:"The authorities of the nodes' certificates (default: trust only --tls-cert itself)."`
	AuthFile  string   `group:"Security" placeholder:"FILE" help:"Bearer tokens and their rights, in lines such as 'TOKEN produce,consume:tenant/namespace'."`
	Insecure  bool     `group:"Security" help:"Listen beyond loopback even without TLS and tokens."`
	AllowHost []string `group:"Security" placeholder:"NAME" help:"Further host names that a node without tokens answers to."`
	PushAllow []string `group:"Security" placeholder:"HOST|RANGE" help:"What push subscriptions may call: names such as hooks.example.com, *.example.com or *, which count only at public addresses, and ranges such as 10.1.0.0/16 (default: nothing). Give it to every node."`

	Memory        size `group:"Resources" default:"256MiB" placeholder:"SIZE" help:"For the ledger cache, mutable buckets and loaded segments (default: ${default}). The process takes more than this."`
	MinFreeDisk   size `group:"Resources" placeholder:"SIZE" help:"Schedule is refused while this node has less free disk (default: 512MiB)."`
	SnapshotAfter size `group:"Resources" placeholder:"SIZE" help:"Take a snapshot after this much log (default: 32MiB)."`
	LogKeep       size `group:"Resources" placeholder:"SIZE" help:"Keep this much log behind the snapshot, for followers that were away (default: 16MiB)."`
	MoveRate      size `group:"Resources" placeholder:"SIZE" help:"What this node fetches a second for replicas that move to it (default: 64MiB)."`

	ScrubPause span `group:"Resources" placeholder:"SPAN" help:"The pause before each pass of the scrub, which verifies every ledger (default: 1m)."`

	ObjectStore string    `group:"Object storage" placeholder:"URL" help:"Where cold messages go: s3://BUCKET/PREFIX, with ?endpoint=URL&use_path_style=true for a store other than AWS, or file:///FOLDER. Give every node the same."`
	ObjectGrace span      `group:"Object storage" placeholder:"SPAN" help:"How long an object stays after it was found to be unused (default: 10m). The store is listed four times in that span."`
	ShipEvery   span      `group:"Object storage" placeholder:"SPAN" help:"Also keep in the store all that is needed to rebuild the cluster, and send what is new this often, such as 1s (default: never). Give it to every node."`
	ShipKeep    span      `group:"Object storage" placeholder:"SPAN" help:"How far back a restore from the store can go (default: 24h)."`
	Standby     bool      `group:"Object storage" help:"Follow the cluster that ships to the store, and only read, until promoted. It needs an empty folder at first."`
	Source      clusterID `group:"Object storage" placeholder:"ID" help:"Which cluster a standby follows, if several ship to the store."`

	LogLevel  slog.Level `group:"Log" default:"info" placeholder:"LEVEL" help:"debug, info, warn or error (default: ${default})."`
	LogFormat string     `group:"Log" default:"text" enum:"text,json" placeholder:"FORMAT" help:"text or json (default: ${default})."`
}

func (c *serveCommand) Run() error {
	if c.WhenRemoved == "rejoin" && len(c.Join) == 0 {
		return errors.New("--when-removed=rejoin needs --join, by which the node would find its cluster again")
	}
	// The first signal stops the node in good order, and a second one ends it at once.
	ctx, unhandle := signal.NotifyContext(context.Background(), syscall.SIGTERM, os.Interrupt)
	defer unhandle()
	// Tools send SIGHUP to have files read again, which a node does by itself.
	signal.Ignore(syscall.SIGHUP)

	config := c.config()
	var err error
	if config.Hooks, err = hooks(context.Background()); err != nil {
		return err
	}
	paceCollector(config.MemoryBytes)
	var stopTracing func()
	config.Tracer, stopTracing = startTracing(c.ID, config.Logger)
	n, err := node.Start(config)
	if err != nil {
		return err
	}
	err = n.Wait(ctx)
	removed, _ := errors.AsType[*node.RemovedError](err)
	rejoin := removed != nil && removed.Earlier && c.WhenRemoved == "rejoin"
	if rejoin {
		err = n.Discard()
	} else if removed != nil && c.WhenRemoved != "exit" {
		err = n.Idle(ctx, removed)
	}
	unhandle()
	n.Stop()
	stopTracing()
	switch {
	case errors.Is(err, node.ErrDiverged):
		return fmt.Errorf("%w; start the node again to repair it: %w", err, restart())
	case rejoin && err == nil:
		return fmt.Errorf("start the node again, and it joins as a new one: %w", restart())
	}
	return err
}

// restart replaces the process with a new run of the same command, so that none of its
// memory lives on. It returns only if it fails.
func restart() error {
	program, err := os.Executable()
	if err != nil {
		return err
	}
	return syscall.Exec(program, os.Args, os.Environ())
}

func (c *serveCommand) config() node.Config {
	options := &slog.HandlerOptions{Level: c.LogLevel}
	var handler slog.Handler = slog.NewTextHandler(os.Stderr, options)
	if c.LogFormat == "json" {
		handler = slog.NewJSONHandler(os.Stderr, options)
	}
	return node.Config{
		ID:               c.ID,
		DataDir:          c.DataDir,
		Listen:           c.Listen,
		Advertise:        c.Advertise,
		RaftListen:       c.RaftListen,
		RaftAdvertise:    c.RaftAdvertise,
		ActorListen:      c.ActorListen,
		ActorAdvertise:   c.ActorAdvertise,
		Join:             c.Join,
		BootstrapExpect:  c.BootstrapExpect,
		BootstrapFormat:  format.Version(c.BootstrapFormat),
		ElectionTimeout:  time.Duration(c.ElectionTimeout),
		NoAutoCreate:     c.NoAutoCreate,
		TLSCert:          c.TLSCert,
		TLSKey:           c.TLSKey,
		TLSCA:            c.TLSCA,
		AuthFile:         c.AuthFile,
		Insecure:         c.Insecure,
		AllowHosts:       c.AllowHost,
		PushAllow:        c.PushAllow,
		MemoryBytes:      int64(c.Memory),
		MinFreeDiskBytes: int64(c.MinFreeDisk),
		SnapshotBytes:    int64(c.SnapshotAfter),
		ScrubPause:       time.Duration(c.ScrubPause),
		ObjectStore:      c.ObjectStore,
		ObjectGrace:      time.Duration(c.ObjectGrace),
		ShipEvery:        time.Duration(c.ShipEvery),
		ShipKeep:         time.Duration(c.ShipKeep),
		Standby:          c.Standby,
		Source:           string(c.Source),
		MoveRate:         int64(c.MoveRate),
		TrailBytes:       int64(c.LogKeep),
		Logger:           slog.New(handler),
	}
}
