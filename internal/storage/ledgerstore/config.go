package ledgerstore

import (
	"cmp"
	"context"
	"fmt"
	"io"
	"iter"
	"log/slog"
	"time"

	"github.com/morrow/morrow/internal/core/record"
)

// Config needs only Storage. Its functions are called with no lock held.
type Config struct {
	Storage Storage
	Logger  *slog.Logger

	// Memory may be shared with other stores. It defaults to one of its own.
	Memory *Memory
	// OpenFiles bounds the files kept open for reading. The default is 2048.
	OpenFiles int
	// ScrubPause is the pause before each pass of the scrub. The default is a minute.
	ScrubPause time.Duration

	// Observe is told of each operation.
	Observe func(topic string, op Op, took time.Duration, err error)
	// Fetch gives each peer's copy of a ledger in turn. The store closes them.
	Fetch func(ctx context.Context, bucket uint64) iter.Seq2[io.ReadCloser, error]
	// Resolve makes cold records whole, for a recall.
	Resolve func(context.Context, []record.Record) error
	// Describe says what a bucket holds, for the log.
	Describe func(bucket uint64) string
}

func (c Config) withDefaults() Config {
	c.Logger = cmp.Or(c.Logger, slog.New(slog.DiscardHandler))
	c.Memory = cmp.Or(c.Memory, NewMemory(0, 0))
	c.OpenFiles = cmp.Or(c.OpenFiles, 2048)
	c.ScrubPause = cmp.Or(c.ScrubPause, time.Minute)
	if c.Observe == nil {
		c.Observe = func(string, Op, time.Duration, error) {}
	}
	if c.Fetch == nil {
		c.Fetch = func(context.Context, uint64) iter.Seq2[io.ReadCloser, error] {
			return func(func(io.ReadCloser, error) bool) {}
		}
	}
	if c.Describe == nil {
		c.Describe = func(bucket uint64) string { return fmt.Sprint("bucket ", bucket) }
	}
	return c
}

// Op is an operation on a ledger.
type Op int

// The operations.
const (
	OpCreate Op = iota // writing a sealed bucket
	OpDelete
	OpMerge
)

func (op Op) String() string { return [...]string{"create", "delete", "merge"}[op] }
