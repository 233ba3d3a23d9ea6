package timerfile

import (
	"fmt"
	"slices"
	"strings"
	"unicode"
)

// Columns gives other names to a file's columns. An empty one keeps the usual
// name, and None means that the file has no such column.
type Columns struct {
	Key, DeliverAt, Delay, Payload, OrderingKey, Properties, TrackerID, Tags, Repeat, Resume string
}

// None is no column's name.
const None = "-"

type field int

const (
	key field = iota
	deliverAt
	delay
	payload
	orderingKey
	properties
	trackerID
	tags
	repeat
	resume
	payloadBase64
	escaped
	fieldCount
)

func (f field) String() string {
	return [...]string{
		"key", "deliver_at", "delay", "payload", "ordering_key", "properties", "tracker_id", "tags", "repeat", "resume", "payload_base64", "percent_encoded",
	}[f]
}

func (f field) flag() string { return "--" + strings.ReplaceAll(f.String(), "_", "-") + "-column" }

// refuse is for an optional column, which a file may have with another meaning.
func (f field) refuse(problem error) error {
	return fmt.Errorf("%v %w; to ignore the column, give %s=%s", f, problem, f.flag(), None)
}

const maxIgnored = 20

// columnSet knows which field a column's name stands for.
type columnSet struct {
	given   [fieldCount]string
	fields  map[string]field
	ignored []string
	// met are the fields that some row has had a column for.
	met [fieldCount]bool
}

func newColumnSet(c Columns) *columnSet {
	s := &columnSet{
		given:  [fieldCount]string{c.Key, c.DeliverAt, c.Delay, c.Payload, c.OrderingKey, c.Properties, c.TrackerID, c.Tags, c.Repeat, c.Resume},
		fields: map[string]field{},
	}
	for f := range fieldCount {
		if s.given[f] == "" {
			s.fields[fold(f.String())] = f
		}
	}
	for f := range fieldCount {
		if s.renamed(f) {
			s.fields[fold(s.given[f])] = f
		}
	}
	return s
}

func (s *columnSet) renamed(f field) bool { return s.given[f] != "" && s.given[f] != None }

// fold makes `Deliver At`, `deliverAt` and `deliver_at` one name.
func fold(name string) string {
	return strings.Map(func(r rune) rune {
		if unicode.IsSpace(r) || strings.ContainsRune("_-\u200b\ufeff", r) {
			return -1
		}
		return unicode.ToLower(r)
	}, name)
}

// layout is each field's place among a row's values, from 1, or 0 if it has none.
type layout [fieldCount]int

func (s *columnSet) layout(names []string) (l layout, err error) {
	var others []string
	for i, name := range names {
		switch f, known := s.fields[fold(name)]; {
		case known && l[f] != 0:
			return l, fmt.Errorf("has the column %v twice", f)
		case known:
			l[f], s.met[f] = i+1, true
		case fold(name) != "":
			others = append(others, fmt.Sprintf("%.40q", name))
		}
	}
	for _, name := range others {
		if len(s.ignored) < maxIgnored && !slices.Contains(s.ignored, name) {
			s.ignored = append(s.ignored, name)
		}
	}
	// A payload under another name must not be dropped in silence.
	if l[payload]+l[payloadBase64] == 0 && len(others) > 0 && s.given[payload] != None {
		return l, fmt.Errorf("has no payload column, but %s: name it with --payload-column, or give --payload-column=%s for empty payloads",
			strings.Join(others[:min(len(others), maxIgnored)], ", "), None)
	}
	return l, nil
}

// checkRenamed refuses a flag that names no column, which is likely a typo.
func (s *columnSet) checkRenamed() error {
	for f := range fieldCount {
		if s.renamed(f) && !s.met[f] {
			return fmt.Errorf("has no column %q for %s", s.given[f], f.flag())
		}
	}
	return nil
}

func (l layout) pick(values []string) (c cells) {
	for f, place := range l {
		if place != 0 {
			c[f] = values[place-1]
		}
	}
	return c
}
