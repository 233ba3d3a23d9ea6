package timerfile

import (
	"bufio"
	"bytes"
	"cmp"
	"errors"
	"io"
	"regexp"
	"strconv"
	"strings"
)

// redis-cli prints ZRANGE ... WITHSCORES in three ways: to a pipe, each member and score on a
// line; to a terminal, those lines numbered and quoted; with --csv, all quoted on one line.
const (
	redisQuoted = `"(?:[^"\\\n]|\\.)*"`
	redisTime   = `\d{9,}(?:\.\d+)?`
)

var (
	redisPlain    = regexp.MustCompile(`^[^\n]*\n` + redisTime + `[ \t\r]*(\n|$)`)
	redisNumbered = regexp.MustCompile(`^(?: *\d+\) )+(?:\(double\) ([\w.+-]+)|(` + redisQuoted + `)) *\r*(?:\n|$)`)
	redisCSV      = regexp.MustCompile(`^` + redisQuoted + `,"?` + redisTime + `"?(,"|\s*$|\r*\n)`)
	// A set that was printed without scores looks like this if its members are numbers.
	redisNumberFirst = regexp.MustCompile(`^(?: *1\) )?"?` + redisTime + `"?\s*[,\n]`)
	// Once the format is given, the first member may be longer than what was peeked at.
	redisCSVStart = regexp.MustCompile(`^"(?:[^"\\\n]|\\.)*(?:","?[\w.+-]+"?(?:,|\s*$)|\\?$)`)
)

func looksLikeRedis(start []byte) bool {
	return (redisPlain.Match(start) || redisNumbered.Match(start) || redisCSV.Match(start)) && !redisNumberFirst.Match(start)
}

// sortedSet reads members as payloads, and scores as due times.
type sortedSet struct {
	value   func() (line int, text string, err error)
	columns *columnSet
	members int
}

func openSortedSet(text *bufio.Reader, start []byte, columns *columnSet) (*sortedSet, error) {
	for _, f := range textFields() {
		columns.met[f] = fold(columns.given[f]) == "member"
	}
	columns.met[deliverAt] = fold(columns.given[deliverAt]) == "score"
	if err := columns.checkRenamed(); err != nil {
		return nil, Refuse(1, "is from Redis, with member and score, and %w", err)
	}
	s := &sortedSet{columns: columns}
	if redisCSV.Match(start) || redisCSVStart.Match(start) {
		s.value = s.commaSeparated(text)
	} else {
		s.value = onLines(newLines(text), redisNumbered.Match(start))
	}
	return s, nil
}

func (s *sortedSet) next() (line int, c cells, err error) {
	var member, score string
	var scoreLine int
	for strings.TrimSpace(member) == "" && strings.TrimSpace(score) == "" {
		s.members++
		if line, member, err = s.value(); err != nil {
			return 0, c, err
		}
		if scoreLine, score, err = s.value(); err != nil && !errors.Is(err, io.EOF) {
			return 0, c, err
		}
	}
	number, err := strconv.ParseFloat(strings.TrimSpace(score), 64)
	if err != nil {
		return 0, c, Refuse(cmp.Or(scoreLine, line), "has no score for member %d, but %.40q: ZRANGE needs WITHSCORES, and redis-cli --csv if a member has a line break", s.members, score)
	}
	c[deliverAt] = strconv.FormatFloat(number, 'f', -1, 64) // Redis prints .123 as .1229999
	for _, f := range textFields() {
		if s.columns.met[f] || f == payload && s.columns.given[f] == "" {
			c[f] = member
		}
	}
	return line, c, nil
}

func onLines(l *lines, numbered bool) func() (int, string, error) {
	l.notText = "use redis-cli --csv, which escapes them"
	return func() (int, string, error) {
		text, err := l.next()
		if err != nil {
			return 0, "", err
		}
		if !numbered || strings.TrimSpace(text) == "" {
			return l.number, text, nil
		}
		if parts := redisNumbered.FindStringSubmatch(text); parts != nil {
			if value, ok := unquoteRedis(parts[1] + parts[2]); ok {
				return l.number, value, nil
			}
		}
		return 0, "", Refuse(l.number, `is %.40q, and not a numbered value of redis-cli such as 1) "order-17"`, text)
	}
}

// commaSeparated holds one value at a time, since the line has the whole set.
func (s *sortedSet) commaSeparated(text io.Reader) func() (int, string, error) {
	values, line := bufio.NewScanner(text), 1
	values.Buffer(nil, maxRowBytes)
	values.Split(new(redisSplitter).split)
	return func() (int, string, error) {
		for values.Scan() {
			written, at := strings.TrimSpace(strings.TrimSuffix(values.Text(), ",")), line
			if line += bytes.Count(values.Bytes(), []byte("\n")); written == "" {
				continue
			}
			if at > 1 {
				return 0, "", Refuse(at, "follows what looks like the one line of redis-cli --csv: if this is a table, name its columns with --header")
			}
			if value, ok := unquoteRedis(written); ok {
				return 1, value, nil
			}
			return 0, "", Refuse(1, "has %.40q at member %d, which is not quoted as redis-cli --csv does it", written, s.members)
		}
		if errors.Is(values.Err(), bufio.ErrTooLong) {
			return 0, "", Refuse(1, "has over %d MiB in member %d", maxRowBytes>>20, s.members)
		}
		return 0, "", cmp.Or(values.Err(), io.EOF)
	}
}

// redisSplitter keeps its place in an unfinished value, so that it is searched once.
type redisSplitter struct {
	searched int
	quoted   bool
}

// split leaves on each value the comma or line break that ends it.
func (s *redisSplitter) split(data []byte, atEOF bool) (int, []byte, error) {
	for ; s.searched < len(data); s.searched++ {
		switch b := data[s.searched]; {
		case b == '\\':
			s.searched++
		case b == '"':
			s.quoted = !s.quoted
		case b == '\n', b == ',' && !s.quoted:
			data, atEOF = data[:s.searched+1], true
		}
	}
	if !atEOF || len(data) == 0 {
		return 0, nil, nil
	}
	*s = redisSplitter{}
	return len(data), data, nil
}

// unquoteRedis passes a bare score. Redis's escapes are all among Go's.
func unquoteRedis(written string) (string, bool) {
	if !strings.HasPrefix(written, `"`) {
		return written, true
	}
	value, err := strconv.Unquote(written)
	return value, err == nil
}
