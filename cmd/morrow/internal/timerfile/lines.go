package timerfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"strings"
	"unicode/utf8"
)

// maxRowBytes has room for the largest payload with every byte escaped.
const maxRowBytes = 32 << 20

// lines yields a file's lines as checked text, and counts them.
type lines struct {
	scanner *bufio.Scanner
	// lineEnd is the byte that ended the first line.
	lineEnd byte
	// searched is how much of an unfinished line is known to hold no end, so that it is read once.
	searched int

	// notText is the remedy for bytes that are no text.
	notText string

	number  int
	current string
	again   bool

	// For Read: what is left of the current line, and the text of the current row.
	rest string
	row  []byte
}

func newLines(text io.Reader) *lines {
	l := &lines{scanner: bufio.NewScanner(text), notText: "name the file's encoding, such as --encoding windows-1252 " +
		"or --encoding utf-16le; save a workbook as CSV; put binary payloads in a payload_base64 column"}
	l.scanner.Buffer(make([]byte, 64<<10), maxRowBytes)
	l.scanner.Split(l.split)
	return l
}

// split takes a lone CR for a line's end only in a file whose first line ends so.
func (l *lines) split(data []byte, atEOF bool) (int, []byte, error) {
	if l.lineEnd == 0 {
		if i := bytes.IndexAny(data[l.searched:], "\r\n"); i >= 0 {
			l.searched += i
			if l.lineEnd = lineEndAt(data[l.searched:], atEOF); l.lineEnd == 0 {
				return 0, nil, nil
			}
		}
	}
	if i := bytes.IndexByte(data[l.searched:], l.lineEnd); l.lineEnd != 0 && i >= 0 {
		end := l.searched + i
		l.searched = 0
		return end + 1, data[:end], nil
	}
	if atEOF && len(data) > 0 {
		l.searched = 0
		return len(data), data, nil
	}
	l.searched = len(data)
	return 0, nil, nil
}

// lineEndAt is 0 if more must be read. A file that was converted twice has several CRs before each LF.
func lineEndAt(data []byte, atEOF bool) byte {
	const mostCRs = 16
	switch after := bytes.TrimLeft(data[:min(len(data), mostCRs)], "\r"); {
	case bytes.HasPrefix(after, []byte("\n")):
		return '\n'
	case len(after) > 0, len(data) >= mostCRs, atEOF:
		return '\r'
	}
	return 0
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
	l.current = strings.TrimRight(l.scanner.Text(), "\r")
	if !utf8.ValidString(l.current) || strings.ContainsRune(l.current, 0) {
		return "", Refuse(l.number, "has a NUL or other bytes that are not UTF-8 text: %s", l.notText)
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
		if len(l.row)+len(line) >= maxRowBytes {
			return 0, Refuse(l.number, "is in a row of over %d MiB: a quote above it may be left open", maxRowBytes>>20)
		}
		l.rest = line + "\n"
		l.row = append(l.row, l.rest...)
	}
	n := copy(p, l.rest)
	l.rest = l.rest[n:]
	return n, nil
}
