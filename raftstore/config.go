package raftstore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"log/slog"
	"math"
	"time"

	"github.com/hashicorp/go-hclog"
	"github.com/hashicorp/raft"

	"github.com/morrow/morrow/internal/host"
	"github.com/morrow/morrow/internal/storage/ledgerstore"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const (
	// DefaultElectionTimeout is used when Config gives none.
	DefaultElectionTimeout = 500 * time.Millisecond
	minElectionTimeout     = 50 * time.Millisecond
)

// Config sets up a Store. Only Host is required.
type Config struct {
	// Host is the node that the replica runs on. It stays open when the Store closes.
	Host *host.Host
	// Group is the number of the Raft group. A replica of any but group 0 is first made with Create.
	Group uint32

	// Now is the wall clock that stamps log entries. It defaults to time.Now.
	Now func() time.Time
	// ElectionTimeout is how long followers bear a silent leader, and a leader a silent majority.
	ElectionTimeout time.Duration
	// Limits go into every entry that this node proposes. Zero fields default to 32 MiB for
	// SealBytes and RequestBytes, and to ten minutes for Memory.
	Limits *logv1.Limits

	// SnapshotBytes of log since the last snapshot call for the next. It defaults to 32 MiB.
	// The host's replicas share it, and TrailBytes.
	SnapshotBytes int64
	// TrailBytes of log are kept behind the snapshot, so that a follower that was
	// away briefly needs no snapshot. It defaults to 16 MiB.
	TrailBytes int64
	// QueueBytes bounds the Schedules that wait for the log, and apart from them
	// the other commands. It defaults to 64 MiB.
	QueueBytes int64

	// ScrubPause is the pause before each pass of the scrub. It defaults to a minute.
	ScrubPause time.Duration
	// ObjectGrace is the time from an object's tombstone to its deletion. It defaults to ten minutes.
	ObjectGrace time.Duration
	// ObserveLedger is told of each operation on a ledger.
	ObserveLedger func(topic string, op ledgerstore.Op, took time.Duration, err error)
	// LedgerStorage, if set, wraps the folder of ledgers, to inject faults.
	LedgerStorage func(ledgerstore.Storage) ledgerstore.Storage
	// AlterEntry, if set, may change each entry before this replica applies it, to inject faults.
	AlterEntry func(*logv1.Entry)

	// Logger defaults to none.
	Logger *slog.Logger

	// lagBytes is how far a follower may be behind before Schedules are slowed for it.
	lagBytes int64
}

func (c Config) withDefaults() (Config, error) {
	if c.Now == nil {
		c.Now = time.Now
	}
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.ElectionTimeout = cmp.Or(c.ElectionTimeout, DefaultElectionTimeout)
	c.SnapshotBytes = cmp.Or(c.SnapshotBytes, 32<<20)
	c.TrailBytes = cmp.Or(c.TrailBytes, 16<<20)
	c.QueueBytes = cmp.Or(c.QueueBytes, 64<<20)
	c.lagBytes = cmp.Or(c.lagBytes, 16<<20)
	c.Limits = &logv1.Limits{
		SealBytes:    cmp.Or(c.Limits.GetSealBytes(), 32<<20),
		RequestBytes: cmp.Or(c.Limits.GetRequestBytes(), 32<<20),
		Memory:       cmp.Or(c.Limits.GetMemory(), (10 * time.Minute).Milliseconds()),
	}
	if c.ElectionTimeout < minElectionTimeout {
		return c, fmt.Errorf("the election timeout must be at least %v, not %v", minElectionTimeout, c.ElectionTimeout)
	}
	return c, nil
}

func (c Config) raft(self Server, log hclog.Logger) *raft.Config {
	config := raft.DefaultConfig()
	config.LocalID = self.raftID()
	config.Logger = log
	config.HeartbeatTimeout = c.ElectionTimeout
	config.ElectionTimeout = c.ElectionTimeout
	config.LeaderLeaseTimeout = c.ElectionTimeout
	// Heartbeats carry no commit index, so this is how soon followers learn of a
	// commit. The transport drops the calls that would tell them nothing.
	config.CommitTimeout = 2 * time.Millisecond
	config.MaxAppendEntries = 32
	config.BatchApplyCh = true
	config.ShutdownOnRemove = false
	config.NoLegacyTelemetry = true
	// Raft counts entries. The Store takes snapshots and trims by bytes.
	config.SnapshotInterval = time.Hour
	config.SnapshotThreshold = math.MaxUint64
	config.TrailingLogs = math.MaxUint64
	return config
}

// raftLogger passes Raft's log on at debug level: it reports a node that is down
// several times a second, and what matters is logged here and in cluster.
func raftLogger(log *slog.Logger) hclog.Logger {
	logger := hclog.NewInterceptLogger(&hclog.LoggerOptions{Output: io.Discard, Level: hclog.Off})
	if log.Enabled(context.Background(), slog.LevelDebug) {
		logger.RegisterSink(debugSink{log})
	}
	return logger
}

type debugSink struct{ log *slog.Logger }

func (d debugSink) Accept(_ string, _ hclog.Level, msg string, args ...any) {
	d.log.Debug("raft: "+msg, args...)
}
