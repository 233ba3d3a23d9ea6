package coordinator

import (
	"math"
	"time"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/state"
)

// Never is the sleep of a coordinator that has nothing to wait for.
const Never = time.Duration(math.MaxInt64)

const (
	// maxWork is how many leases, lanes or records one part of a step looks at. A step runs
	// while the log waits to be applied, for every topic.
	maxWork = 4096
	// turnWork is what a subscription's turn counts for, if it looks at none.
	turnWork = 16
)

// View is the world for the length of one step. Step changes none of it.
type View struct {
	Topic *state.Topic // nil if there is none
	Wall  time.Time    // the clock that stamps commands
	Mono  time.Time    // for timeouts, which a step of the wall clock must not touch
	// LoadBytes is how much of immutable buckets this coordinator may have in memory.
	LoadBytes int64
	Hosts     Hosts
	Format    format.Version
}

// Hosts is what the leader knows of the nodes that host buckets.
type Hosts interface {
	// Self names the leader.
	Self() string
	Up(node string) bool
	// FallenBack reports whether a Fallback from the node is in force.
	FallenBack(node string) bool
}

// step is a View, and what has come of it so far.
type step struct {
	topic      *state.Topic
	wall, mono time.Time
	now        int64 // wall, in Unix milliseconds
	loadBytes  int64
	hosts      Hosts
	format     format.Version

	effects      []Effect
	alarm        alarm
	spent, limit int
}

// alarm is when something wants a step, whichever comes first.
type alarm struct {
	wall int64     // Unix milliseconds
	mono time.Time // zero for never
}

var noAlarm = alarm{wall: record.End.Due}

func newStep(v View) *step {
	return &step{topic: v.Topic, wall: v.Wall, mono: v.Mono, now: v.Wall.UnixMilli(), loadBytes: v.LoadBytes, hosts: v.Hosts, format: v.Format, alarm: noAlarm}
}

func (s *step) emit(e Effect) { s.effects = append(s.effects, e) }

// wakeAt asks for a step at a time on the wall clock.
func (s *step) wakeAt(millis int64) { s.alarm.wall = min(s.alarm.wall, millis) }

// wakeBy asks for a step at a time on the monotonic clock.
func (s *step) wakeBy(t time.Time) {
	if s.alarm.mono.IsZero() || t.Before(s.alarm.mono) {
		s.alarm.mono = t
	}
}

func (s *step) takeAlarm() (a alarm) {
	a, s.alarm = s.alarm, noAlarm
	return a
}

func (s *step) sleep() time.Duration {
	const farthest = int64(24 * time.Hour / time.Millisecond)
	sleep := Never
	if s.alarm.wall != noAlarm.wall {
		sleep = time.UnixMilli(min(s.alarm.wall, s.now+farthest)).Sub(s.wall)
	}
	if !s.alarm.mono.IsZero() {
		sleep = min(sleep, s.alarm.mono.Sub(s.mono))
	}
	return max(sleep, 0)
}

// allow begins a part of the step, which has maxWork to itself so that no other can starve it.
func (s *step) allow() { s.limit = s.spent + maxWork }

// spend reports whether this part may look at one more item. If not, it asks for another step at once.
func (s *step) spend() bool {
	if s.spent >= s.limit {
		s.wakeBy(s.mono)
		return false
	}
	s.spent++
	return true
}
