package main

import (
	"errors"
	"fmt"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"time"

	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

const (
	fewestNodes = 3
	mostNodes   = 5
)

// step is one action at one time.
type step struct {
	line int
	text string
	at   time.Duration
	action
	who  string
	span time.Duration
}

var (
	timed    = regexp.MustCompile(`^at (\S+(?: m?s\b)?):? (.+)$`)
	nodeName = regexp.MustCompile(`^n[1-9]\d*$`)
)

// parse reads steps such as "at 5s kill the leader", one to a line or with commas between them.
func parse(content string, nodes int) (steps []step, err error) {
	text, _, err := transform.String(unicode.BOMOverride(unicode.UTF8.NewDecoder()), content)
	if err != nil {
		return nil, err
	}
	limits := limits{members: nodes, made: nodes}
	for i, line := range strings.Split(text, "\n") {
		line, _, _ = strings.Cut(line, "#")
		for phrase := range strings.FieldsFuncSeq(line, func(r rune) bool { return r == ',' || r == ';' }) {
			s := step{line: i + 1, text: strings.TrimSuffix(strings.Join(strings.Fields(strings.ToLower(phrase)), " "), ".")}
			if s.text == "" {
				continue
			}
			if err = s.read(); err == nil {
				err = limits.admit(s)
			}
			if err != nil {
				return nil, fmt.Errorf("line %d, %q: %w", s.line, s.text, err)
			}
			steps = append(steps, s)
		}
	}
	if len(steps) == 0 {
		return nil, errors.New(`it has no steps; a line looks like "at 5s kill the leader"`)
	}
	return steps, nil
}

func (s *step) read() (err error) {
	parts := timed.FindStringSubmatch(s.text)
	if parts == nil {
		return errors.New(`a step is "at", a time and an action, as in "at 5s kill the leader"`)
	}
	if s.at, err = parseSpan(strings.TrimSuffix(parts[1], ":")); err != nil {
		return err
	}
	var known []string
	for _, a := range actions() {
		known = append(known, a.phrase)
		pattern := regexp.MustCompile("^" + strings.NewReplacer("WHO", "(?P<who>.+?)", "SPAN", "(?P<span>.+)").Replace(a.phrase) + "$")
		words := pattern.FindStringSubmatch(parts[2])
		if words == nil {
			continue
		}
		s.action = a
		if i := pattern.SubexpIndex("who"); i > 0 {
			if s.who = words[i]; !slices.Contains(roles(), s.who) && !nodeName.MatchString(s.who) {
				return fmt.Errorf("%q is no node; give a name such as n2, or one of %q", s.who, roles())
			}
		}
		if i := pattern.SubexpIndex("span"); i > 0 {
			s.span, err = parseSpan(words[i])
		}
		return err
	}
	return fmt.Errorf("%q is no action; those are: %s", parts[2], strings.Join(known, ", "))
}

func parseSpan(text string) (time.Duration, error) {
	span, err := time.ParseDuration(strings.ReplaceAll(text, " ", ""))
	if err != nil {
		return 0, fmt.Errorf("%q is no time such as 500ms, 5s or 1m30s", text)
	}
	return span, nil
}

// limits refuses a step that cannot be done, or that a cluster is not promised to survive.
type limits struct {
	at            time.Duration
	members, made int
	named         bool
	risks         []risk // since the last heal
}

func (l *limits) admit(s step) error {
	number, _ := strconv.Atoi(strings.TrimPrefix(s.who, "n")) // 0 for a role
	l.members, l.made = l.members+s.growth, l.made+max(s.growth, 0)
	switch {
	case s.at < l.at:
		return fmt.Errorf("its time is before %s, and steps must be in order", l.at)
	case number > l.made:
		return fmt.Errorf("there are only n1 to n%d", l.made)
	case s.who == it && !l.named:
		return errors.New(`no step before it names a node that "it" could be`)
	case s.who == everyNode && !s.manyAtOnce:
		return errors.New("this is done to one node at a time")
	case s.risk != "" && slices.Contains(l.risks, s.risk):
		return fmt.Errorf(`a cluster is promised to survive only one %s at a time; put a "heal" between them`, s.risk)
	case l.members < fewestNodes:
		return fmt.Errorf("fewer than %d nodes would be left", fewestNodes)
	}
	l.at, l.named, l.risks = s.at, l.named || s.who != "" || s.growth > 0, append(l.risks, s.risk)
	if s.phrase == healPhrase {
		l.risks = nil
	}
	return nil
}
