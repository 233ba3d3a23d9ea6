// Package host is what a node has once, however many replicas it runs: its data folder
// and identity, its port for other nodes, the format in use, and the memory for ledgers.
package host

import (
	"cmp"
	"context"
	"log/slog"
	"net"
	"sync/atomic"

	"golang.org/x/time/rate"

	"github.com/morrow/morrow/internal/base/certs"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/host/datadir"
	"github.com/morrow/morrow/internal/host/peer"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	"github.com/morrow/morrow/internal/storage/objectstore"
)

// MoveStepBytes is the most that one wait on Moves may ask for.
const MoveStepBytes = 256 << 10

// Config sets up a Host. Only DataDir and Listen are required.
type Config struct {
	// DataDir is the node's data folder. It is made if it is missing.
	DataDir string
	// NodeID defaults to the stored id, or to the machine's name for a new folder.
	NodeID string

	// Listen is the host:port of the Raft port, which carries all traffic between
	// nodes except that of actors.
	Listen string
	// Advertise is where other nodes reach that port. It defaults to the address listened on.
	Advertise string
	// TLS makes all traffic between nodes mutual TLS. Nil means none.
	TLS *certs.Source
	// Dial opens every connection to another node: Raft, probes, transfers, actors
	// and discovery. It defaults to a net.Dialer's.
	Dial func(ctx context.Context, network, address string) (net.Conn, error)

	// CacheBytes bounds the cache of ledger segments and metadata.
	CacheBytes int64
	// BacklogBytes bounds the sealed buckets that are not yet on disk.
	BacklogBytes int64
	// MoveRate bounds the bytes a second that the node fetches for replicas that move to it. It defaults to 64 MiB.
	MoveRate int64

	// Objects is the object store, or nil. It stays open when the Host closes.
	Objects *objectstore.Store

	// Logger defaults to none.
	Logger *slog.Logger
}

// Host is safe for concurrent use.
type Host struct {
	folder   *datadir.Folder
	port     *peer.Port
	memory   *ledgerstore.Memory
	objects  *objectstore.Store
	format   atomic.Uint32
	moves    *rate.Limiter
	replicas atomic.Int64
}

// Open locks the data folder and opens the port. Errors are fit to show as one line.
func Open(cfg Config) (h *Host, err error) {
	h = &Host{memory: ledgerstore.NewMemory(cfg.CacheBytes, cfg.BacklogBytes), objects: cfg.Objects}
	h.moves = rate.NewLimiter(rate.Limit(cmp.Or(cfg.MoveRate, 64<<20)), MoveStepBytes)
	if h.folder, err = datadir.Open(cfg.DataDir, cfg.NodeID); err != nil {
		return nil, err
	}
	h.port, err = peer.Listen(peer.Config{
		Folder: h.folder, Format: h.Format, Listen: cfg.Listen, Advertise: cfg.Advertise, TLS: cfg.TLS, Dial: cfg.Dial,
		Logger: cmp.Or(cfg.Logger, slog.New(slog.DiscardHandler)),
	})
	if err != nil {
		_ = h.folder.Close()
		return nil, err
	}
	return h, nil
}

// Close must follow that of the replicas. It may be repeated.
func (h *Host) Close() {
	h.port.Close()
	_ = h.folder.Close()
}

// Folder is the data folder.
func (h *Host) Folder() *datadir.Folder { return h.folder }

// Port is the Raft port.
func (h *Host) Port() *peer.Port { return h.port }

// NodeID is this node's id, as stored in the data folder.
func (h *Host) NodeID() string { return h.port.Self().ID }

// LedgerMemory is for the ledger store of each replica.
func (h *Host) LedgerMemory() *ledgerstore.Memory { return h.memory }

// Objects is nil without an object store.
func (h *Host) Objects() *objectstore.Store { return h.objects }

// Moves paces the bytes of replicas that move to this node.
func (h *Host) Moves() *rate.Limiter { return h.moves }

// CountReplica notes that a replica of a data group has opened, or with -1 closed.
func (h *Host) CountReplica(change int64) { h.replicas.Add(change) }

// Share is one replica's part of a budget of the node.
func (h *Host) Share(bytes int64) int64 { return bytes / max(h.replicas.Load(), 1) }

// Format is the newest that a replica has noted.
func (h *Host) Format() format.Version { return format.OfField(h.format.Load()) }

// NoteFormat takes a format that is known to be committed.
func (h *Host) NoteFormat(version format.Version) {
	for known := h.format.Load(); known < version.Field() && !h.format.CompareAndSwap(known, version.Field()); {
		known = h.format.Load()
	}
}
