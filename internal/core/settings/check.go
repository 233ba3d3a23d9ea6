package settings

import (
	"cmp"
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

const maxLadder = 100

// The limits on a message that no setting changes.
const (
	MaxKeyBytes      = 1 << 10
	MaxPropertyBytes = 32 << 10
)

// Millis checks a span against its limits, and rounds it up to milliseconds.
func Millis(field string, d *durationpb.Duration, least, most time.Duration) (int64, error) {
	if d.CheckValid() != nil {
		return 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, field, "%d seconds and %d nanoseconds is not a duration", d.GetSeconds(), d.GetNanos())
	}
	span := d.AsDuration()
	if span < least || span > most {
		return 0, refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, field, "is %v, and must be from %v to %v", span, least, most)
	}
	return int64((span + time.Millisecond - 1) / time.Millisecond), nil
}

// Duration is the inverse of Millis.
func Duration(millis int64) *durationpb.Duration {
	return durationpb.New(time.Duration(millis) * time.Millisecond)
}

func durationOrNone(millis int64) *durationpb.Duration {
	if millis == 0 {
		return nil
	}
	return Duration(millis)
}

func durations(ladder []int64) []*durationpb.Duration {
	out := make([]*durationpb.Duration, len(ladder))
	for i, millis := range ladder {
		out[i] = Duration(millis)
	}
	return out
}

// patch copies a config's given fields into settings, and keeps the first refusal.
type patch struct{ err error }

func (p *patch) fail(err error) { p.err = cmp.Or(p.err, err) }

func (p *patch) refuse(field, format string, args ...any) {
	p.fail(refusal.New(morrowv1.Reason_REASON_OUT_OF_RANGE, "config."+field, format, args...))
}

func (p *patch) count(field string, into, given *int32, least, most int32) {
	if given == nil {
		return
	}
	if *into = *given; *given < least || *given > most {
		p.refuse(field, "is %d, and must be from %d to %d", *given, least, most)
	}
}

func (p *patch) countOrUnlimited(field string, into, given *int32, least int32) {
	if given == nil {
		return
	}
	if *into = *given; *given < least && *given != unlimited {
		p.refuse(field, "is %d, and must be at least %d, or -1 for no limit", *given, least)
	}
}

func (p *patch) span(field string, into *int64, given *durationpb.Duration, least, most time.Duration) {
	if given != nil {
		millis, err := Millis("config."+field, given, least, most)
		*into = millis
		p.fail(err)
	}
}

func (p *patch) ladder(field string, into *[]int64, given []*durationpb.Duration) {
	if len(given) > maxLadder {
		p.refuse(field, "has %d delays, and the limit is %d", len(given), maxLadder)
	} else if len(given) > 0 {
		*into = make([]int64, len(given))
		for i, d := range given {
			p.span(fmt.Sprintf("%s[%d]", field, i), &(*into)[i], d, 0, MaxAhead)
		}
	}
}

// reset gives the named fields their defaults. Settings name their fields as the config does.
func (p *patch) reset(settings, defaults, config proto.Message, fields []string) {
	for i, name := range fields {
		p.resetField(fmt.Sprintf("reset[%d]", i), settings.ProtoReflect(), defaults.ProtoReflect(), config.ProtoReflect(), name)
	}
}

func (p *patch) resetField(at string, settings, defaults, given protoreflect.Message, path string) {
	name, inner, nested := strings.Cut(path, ".")
	known := given.Descriptor().Fields()
	field := cmp.Or(known.ByJSONName(name), known.ByName(protoreflect.Name(name)))
	var stored protoreflect.FieldDescriptor
	if field != nil {
		stored = settings.Descriptor().Fields().ByName(field.Name())
	}
	switch {
	case stored == nil || nested && stored.Message() == nil:
		p.fail(refusal.New(morrowv1.Reason_REASON_UNKNOWN_FIELD, at, "%s is not a field of %s", refusal.Quote(path), given.Descriptor().Name()))
	case nested:
		// Push is the only group of settings. If it is off, there is only the name to check.
		group := defaultPush().ProtoReflect()
		if settings.Has(stored) {
			group = settings.Mutable(stored).Message()
		}
		p.resetField(at, group, defaultPush().ProtoReflect(), given.Get(field).Message(), inner)
	case given.Has(field):
		p.fail(refusal.New(morrowv1.Reason_REASON_CONFLICTING_FIELDS, at, "%q is also given in config", name))
	default:
		if settings.Clear(stored); defaults.Has(stored) {
			settings.Set(stored, defaults.Get(stored))
		}
	}
}
