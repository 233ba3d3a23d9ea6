package node

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"log/slog"
	"net"
	"time"

	"github.com/dustin/go-humanize"
	"go.opentelemetry.io/otel/trace"

	"github.com/morrow/morrow/cluster"
	"github.com/morrow/morrow/internal/core/format"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	"github.com/morrow/morrow/raftstore"
)

const (
	// DefaultMemoryBytes is used when Config gives none.
	DefaultMemoryBytes = 256 << 20
	// minMemoryBytes leaves each share room for one largest message.
	minMemoryBytes = 32 << 20

	minElectionTimeout = 50 * time.Millisecond
	minShipEvery       = 10 * time.Millisecond
)

// Config is a node's flags. Only DataDir and Listen are required, and errors name
// a field by its flag.
type Config struct {
	ID      string
	DataDir string

	// Listen is the API's host:port. With port 0, all three ports are free ones.
	Listen, Advertise           string
	RaftListen, RaftAdvertise   string
	ActorListen, ActorAdvertise string

	Join            []string
	BootstrapExpect int
	BootstrapFormat format.Version
	// Alone has no flag. It is for a node that shares its process, and will never have a peer.
	Alone bool

	TLSCert, TLSKey, TLSCA string
	AuthFile               string
	Insecure               bool
	AllowHosts, PushAllow  []string

	// ObjectStore is a URL, or empty for none.
	ObjectStore string
	ObjectGrace time.Duration
	// ShipEvery is 0 for no shipping.
	ShipEvery, ShipKeep time.Duration
	Standby             bool
	Source              string

	NoAutoCreate bool
	// MemoryBytes is shared out: a quarter to the ledger cache, half to mutable buckets
	// and a quarter to loaded segments.
	MemoryBytes      int64
	MinFreeDiskBytes int64
	ElectionTimeout  time.Duration
	SnapshotBytes    int64
	TrailBytes       int64
	ScrubPause       time.Duration
	MoveRate         int64

	// Tracer, if set, gets a span for each call.
	Tracer trace.Tracer
	// Logger defaults to none.
	Logger *slog.Logger
	Hooks  Hooks
}

// Hooks stand in for the world outside the process. Each that is nil means the real thing.
type Hooks struct {
	Now      func() time.Time
	Dial     func(ctx context.Context, network, address string) (net.Conn, error)
	FreeDisk func(measured int64) int64
	// AlterEntry may change a log entry before this node alone applies it.
	AlterEntry func(*logv1.Entry)
}

// complete fills in defaults, and refuses what cannot work.
func (c Config) complete() (Config, error) {
	c.MemoryBytes = cmp.Or(c.MemoryBytes, DefaultMemoryBytes)
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, raftstore.DefaultElectionTimeout)
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	if c.Hooks.Now == nil {
		c.Hooks.Now = time.Now
	}
	switch {
	case c.DataDir == "":
		return c, errors.New("--data-dir must name a folder")
	case c.MemoryBytes < minMemoryBytes:
		return c, fmt.Errorf("--memory is %d bytes, under the least of %s", c.MemoryBytes, humanize.IBytes(minMemoryBytes))
	case c.ScrubPause < 0:
		return c, fmt.Errorf("--scrub-pause is %s, and cannot be negative", c.ScrubPause)
	case c.ObjectGrace != 0 && c.ObjectGrace < time.Second:
		return c, fmt.Errorf("--object-grace is %s, under the least of 1s", c.ObjectGrace)
	case c.ElectionTimeout < minElectionTimeout:
		return c, fmt.Errorf("--election-timeout is %s, under the least of %s", c.ElectionTimeout, minElectionTimeout)
	}
	return c, c.checkShipping()
}

func (c Config) checkShipping() error {
	switch {
	case c.ObjectStore == "" && c.ShipEvery != 0:
		return errors.New("--ship-every needs --object-store")
	case c.ObjectStore == "" && c.Standby:
		return errors.New("--standby needs --object-store")
	case c.ShipEvery != 0 && c.ShipEvery < minShipEvery:
		return fmt.Errorf("--ship-every is %s, under the least of %s", c.ShipEvery, minShipEvery)
	case c.ShipKeep != 0 && c.ShipEvery == 0:
		return errors.New("--ship-keep needs --ship-every")
	case c.ShipKeep != 0 && c.ShipKeep < time.Second:
		return fmt.Errorf("--ship-keep is %s, under the least of 1s", c.ShipKeep)
	case c.Source != "" && !c.Standby:
		return errors.New("--source needs --standby")
	}
	return nil
}

func (h Hooks) diskSpace(dir string) (free, total int64, err error) {
	if free, total, err = cluster.DiskSpace(dir); h.FreeDisk != nil {
		free = h.FreeDisk(free)
	}
	return free, total, err
}
