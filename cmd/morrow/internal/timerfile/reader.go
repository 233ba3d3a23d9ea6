// Package timerfile reads and writes tables of messages, as CSV and JSON Lines.
// It also reads what PostgreSQL and Redis print.
package timerfile

import (
	"bufio"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Format is a kind of file.
type Format string

// With none of these, a file's start decides, and a row that COPY may have written is refused.
const (
	CSV       Format = "csv"
	JSONLines Format = "jsonl"
	Copy      Format = "copy"  // the text format of PostgreSQL's COPY
	Redis     Format = "redis" // what redis-cli prints for ZRANGE ... WITHSCORES
)

// startBytes is how much of a file its format is told from.
const startBytes = 64 << 10

// Options settle what a file leaves open.
type Options struct {
	Format Format
	// Header names the columns of a table that has no header.
	Header  []string
	Columns Columns
	Times   human.Times
	// DelayUnit is the unit of a delay that is a bare number, such as "s".
	DelayUnit string
	// DecimalMark is that of a table's delays: "point" or "comma".
	DecimalMark string
	Encoding    Encoding
	// PayloadEncoding is "text", "hex" or "base64". With none it is text, unless it looks like one of the others.
	PayloadEncoding string
	// AllowFloats accepts keys such as 1.23457E+11.
	AllowFloats bool
}

// Row is a message and the line on which it starts. It has either DeliverAt or Delay.
type Row struct {
	Line    int
	Message *morrowv1.NewMessage
}

// Due is the row's due time, if a delay counts from start. Like a node, it rounds up to the millisecond.
func (r Row) Due(start time.Time) time.Time {
	due := start.Add(r.Message.Delay.AsDuration())
	if r.Message.DeliverAt != nil {
		due = r.Message.DeliverAt.AsTime()
	}
	return due.Add(time.Millisecond - 1).Truncate(time.Millisecond).UTC()
}

// Error is a fault of a file's content.
type Error struct {
	Line  int
	Cause error
}

func (e *Error) Error() string { return fmt.Sprintf("line %d: %v", e.Line, e.Cause) }
func (e *Error) Unwrap() error { return e.Cause }

// Refuse makes an Error.
func Refuse(line int, format string, args ...any) error {
	return &Error{line, fmt.Errorf(format, args...)}
}

// Reader streams a file's rows, and holds one at a time.
type Reader struct {
	options Options
	lines   *lines
	columns *columnSet
	next    func() (int, cells, error)
}

// NewReader reads as far as the header.
func NewReader(from io.Reader, options Options) (*Reader, error) {
	r := &Reader{options: options, columns: newColumnSet(options.Columns)}
	text := bufio.NewReaderSize(options.Encoding.decode(from), startBytes)
	start, _ := text.Peek(startBytes) // the decoder repeats its error to the next read
	mayBeJSON := len(options.Header) == 0 && options.Format != CSV
	if options.Format == Redis || options.Format == "" && len(options.Header) == 0 && looksLikeRedis(start) {
		set, err := openSortedSet(text, start, r.columns)
		if err != nil {
			return nil, err
		}
		r.next, r.options.PayloadEncoding = set.next, cmp.Or(options.PayloadEncoding, "text")
		return r, nil
	}
	if err := refuseArray(start); err != nil && mayBeJSON {
		return nil, err
	}
	r.lines = newLines(text)
	first, err := r.lines.nextFilled()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	r.lines.unread()
	if first == "" || options.Format == JSONLines || mayBeJSON && strings.HasPrefix(strings.TrimSpace(first), "{") {
		r.next = r.nextObject
		return r, nil
	}
	table, err := openTable(r.lines, r.columns, options)
	if err != nil {
		return nil, err
	}
	r.next = table.next
	return r, nil
}

// Read returns io.EOF after the last row.
func (r *Reader) Read() (Row, error) {
	line, cells, err := r.next()
	if err != nil {
		return Row{}, err
	}
	message, err := cells.message(r.options)
	if err != nil {
		return Row{}, &Error{line, err}
	}
	return Row{line, message}, nil
}

// Ignored names some of the columns so far that mean nothing to a message.
func (r *Reader) Ignored() []string { return r.columns.ignored }
