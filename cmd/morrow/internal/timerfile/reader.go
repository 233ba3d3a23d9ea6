// Package timerfile reads and writes tables of messages, as CSV and JSON Lines.
package timerfile

import (
	"bufio"
	"errors"
	"fmt"
	"io"
	"strings"
	"time"

	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Options settle what a file leaves open.
type Options struct {
	Columns Columns
	Times   human.Times
	// DelayUnit is the unit of a delay that is a bare number, such as "s".
	DelayUnit string
	Encoding  Encoding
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

// NewReader reads as far as the header. A file whose first character is `{` is JSON Lines, and any other CSV.
func NewReader(from io.Reader, options Options) (*Reader, error) {
	text := bufio.NewReader(options.Encoding.decode(from))
	if err := refuseArray(text); err != nil {
		return nil, err
	}
	lines := newLines(text)
	r := &Reader{options: options, lines: lines, columns: newColumnSet(options.Columns)}
	first, err := lines.nextFilled()
	if err != nil && !errors.Is(err, io.EOF) {
		return nil, err
	}
	lines.unread()
	if r.next = r.nextObject; first == "" || strings.HasPrefix(strings.TrimSpace(first), "{") {
		return r, nil
	}
	table, err := openTable(lines, r.columns)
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
