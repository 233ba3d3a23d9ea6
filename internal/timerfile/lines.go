package timerfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"fmt"
	"io"
	"strings"
	"unicode/utf8"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// maxRowBytes has room for the largest payload with every byte escaped.
const maxRowBytes = 32 << 20

// lines yields a file's lines as checked text, and counts them.
type lines struct {
	scanner *bufio.Scanner
	// lineEnd is the byte that ended the first line.
	lineEnd byte

	number  int
	current string
	again   bool

	// For Read: what is left of the current line, and how much the current row has taken.
	rest     string
	rowBytes int
}

func newLines(from io.Reader, name string) (*lines, error) {
	named, err := htmlindex.Get(cmp.Or(name, "utf-8"))
	if err != nil {
		return nil, fmt.Errorf("--encoding %q is not known; try windows-1252, utf-16le or shift_jis", name)
	}
	if named == unicode.UTF8 {
		named = encoding.Nop // its decoder would replace bad bytes in silence
	}
	l := &lines{scanner: bufio.NewScanner(transform.NewReader(from, unicode.BOMOverride(named.NewDecoder())))}
	l.scanner.Buffer(make([]byte, 64<<10), maxRowBytes)
	l.scanner.Split(l.split)
	return l, nil
}

// split takes a lone CR for a line's end only in a file whose first line ends so.
func (l *lines) split(data []byte, atEOF bool) (int, []byte, error) {
	if l.lineEnd == 0 {
		i := bytes.IndexAny(data, "\r\n")
		after := bytes.TrimLeft(data[max(i, 0):], "\r")
		if !atEOF && (i < 0 || len(after) == 0) {
			return 0, nil, nil
		}
		if l.lineEnd = '\n'; i >= 0 && !bytes.HasPrefix(after, []byte("\n")) {
			l.lineEnd = '\r'
		}
	}
	if i := bytes.IndexByte(data, l.lineEnd); i >= 0 {
		return i + 1, data[:i], nil
	}
	if atEOF && len(data) > 0 {
		return len(data), data, nil
	}
	return 0, nil, nil
}

func (l *lines) next() (string, error) {
	if l.again {
		l.again = false
		return l.current, nil
	}
	if !l.scanner.Scan() {
		if l.current = ""; errors.Is(l.scanner.Err(), bufio.ErrTooLong) {
			return "", Refuse(l.number+1, "is longer than %d MiB", maxRowBytes>>20)
		}
		return "", cmp.Or(l.scanner.Err(), io.EOF)
	}
	l.number++
	// Files that were joined have a byte-order mark in the middle.
	l.current = strings.TrimPrefix(strings.TrimRight(l.scanner.Text(), "\r"), "\ufeff")
	if !utf8.ValidString(l.current) || strings.ContainsRune(l.current, 0) {
		return "", Refuse(l.number, "has a NUL or other bytes that are not UTF-8 text: name the file's encoding, such as --encoding windows-1252 "+
			"or --encoding utf-16le; save a workbook as CSV; put binary payloads in a payload_base64 column")
	}
	return l.current, nil
}

func (l *lines) nextFilled() (string, error) {
	for {
		if line, err := l.next(); err != nil || strings.TrimSpace(line) != "" {
			return line, err
		}
	}
}

// unread makes next repeat the current line.
func (l *lines) unread() { l.again = true }

// Read gives at most one line, so that a buffer above it never runs ahead of number.
func (l *lines) Read(p []byte) (int, error) {
	if l.rest == "" {
		line, err := l.next()
		if err != nil {
			return 0, err
		}
		if l.rowBytes += len(line) + 1; l.rowBytes > maxRowBytes {
			return 0, Refuse(l.number, "is in a row of over %d MiB: a quote above it may be left open", maxRowBytes>>20)
		}
		l.rest = line + "\n"
	}
	n := copy(p, l.rest)
	l.rest = l.rest[n:]
	return n, nil
}
