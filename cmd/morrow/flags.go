package main

import (
	"cmp"
	"fmt"
	"math"
	"strings"
	"time"

	"github.com/dustin/go-humanize"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/base/human"
)

// span is a flag such as 90s, 2h30m or 7d.
type span time.Duration

func (s *span) UnmarshalText(text []byte) error {
	length, err := human.ParseSpan(string(text))
	*s = span(length)
	return err
}

func (s span) length() time.Duration { return time.Duration(s) }

// proto is nil for a flag that was not given.
func (s *span) proto() *durationpb.Duration {
	if s == nil {
		return nil
	}
	return durationpb.New(s.length())
}

func protoSpans(spans []span) (all []*durationpb.Duration) {
	for _, s := range spans {
		all = append(all, s.proto())
	}
	return all
}

// byteCount is a flag such as 65536 or 2MiB.
type byteCount int32

func (b *byteCount) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes > math.MaxInt32 {
		return fmt.Errorf("%.60q is not a size under 2GiB, such as 65536, 64KiB or 2MiB", text)
	}
	*b = byteCount(bytes)
	return nil
}

type topicArg struct {
	Topic string `arg:"" help:"The topic: a name, or tenant/namespace/name."`
}

type subscriptionFlag struct {
	Subscription string `placeholder:"NAME" help:"The subscription (default: default)."`
}

// oneMessageFlags name a message.
type oneMessageFlags struct {
	Key string `short:"k" xor:"name" required:"" placeholder:"KEY" help:"The message's key."`
	ID  string `xor:"name" required:"" placeholder:"ID" help:"The message's id."`
}

// timeFlags settle what a written time leaves open.
type timeFlags struct {
	Timezone    string `group:"Times" aliases:"time-zone" placeholder:"ZONE" help:"The zone of times that have none, and of a rule: UTC, Local, or a name such as Europe/Berlin. Also --time-zone."`
	DateOrder   string `group:"Times" enum:",dmy,mdy" default:"" placeholder:"dmy|mdy" help:"How to read a date such as 03/04/2031."`
	ClockChange string `group:"Times" enum:",earlier,later" default:"" placeholder:"earlier|later" help:"Which reading to take of a local time that a clock change skips or repeats."`
}

func (f timeFlags) times() (times human.Times, err error) {
	times = human.Times{DateOrder: f.DateOrder, ClockChange: f.ClockChange}
	if f.Timezone != "" {
		if times.Zone, err = time.LoadLocation(f.Timezone); err != nil {
			return times, misuse("--timezone %q is not UTC, Local, or a name such as Europe/Berlin", f.Timezone)
		}
	}
	return times, nil
}

// instant reads a flag's time, which may also be now, +2h or -7d. It is nil if the flag was not given.
func (f timeFlags) instant(flag string, text *string) (*timestamppb.Timestamp, error) {
	times, err := f.times()
	if text == nil || err != nil {
		return nil, err
	}
	at := time.Now()
	switch {
	case *text == "now":
	case strings.HasPrefix(*text, "+"), strings.HasPrefix(*text, "-"):
		var length time.Duration
		if length, err = human.ParseSpan((*text)[1:]); (*text)[0] == '-' {
			length = -length
		}
		at = at.Add(length)
	default:
		at, err = times.Parse(*text)
	}
	if err != nil {
		return nil, misuse("%s %w", flag, err)
	}
	return timestamppb.New(at), nil
}

// dueFlags choose messages by their due time.
type dueFlags struct {
	From *string `placeholder:"TIME" help:"Only what is due at or after this time, which may be now, +2h or -7d."`
	To   *string `placeholder:"TIME" help:"Only what is due before this time."`
	timeFlags
}

func (f dueFlags) bounds() (from, to *timestamppb.Timestamp, err error) {
	from, badFrom := f.instant("--from", f.From)
	to, badTo := f.instant("--to", f.To)
	return from, to, cmp.Or(badFrom, badTo)
}

// whenFlags give a due time.
type whenFlags struct {
	In    *span   `xor:"when" placeholder:"SPAN" help:"Due after this long, such as 90s, 2h30m or 7d."`
	At    *string `xor:"when" placeholder:"TIME" help:"Due at this time, such as 2031-03-04T09:30:00Z."`
	Level *int32  `xor:"when" placeholder:"N" help:"Due after the delay of this level of the topic."`
	timeFlags
}

// noteIfLongPast points out an --at that probably has the wrong year or zone.
func noteIfLongPast(at *timestamppb.Timestamp) {
	const longPast = 10 * time.Minute
	if ago := time.Since(at.AsTime()); at != nil && ago > longPast {
		note("--at was %s ago, so the message is due at once.", human.Span(ago.Round(time.Minute)))
	}
}
