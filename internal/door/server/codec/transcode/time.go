package transcode

import (
	"strconv"
	"time"

	"google.golang.org/protobuf/encoding/protowire"
)

// The range of a Timestamp is the years 1 to 9999, and that of a Duration 10,000 years.
const (
	minSeconds, maxSeconds = -62135596800, 253402300799
	maxDurationSeconds     = 315576000000
	wholeSecondsBytes      = len("2006-01-02T15:04:05")
)

func (r *reader) timestamp() bool {
	text, ok := r.quoted()
	var t time.Time
	if !ok || len(text) <= wholeSecondsBytes || t.UnmarshalText(text) != nil || t.Unix() < minSeconds || t.Unix() > maxSeconds {
		return false
	}
	r.seconds(t.Unix(), uint64(t.Nanosecond()))
	// Package time takes more: a shorter hour, a comma, and any number of digits.
	_, zone, ok := cutNanos(text[wholeSecondsBytes:])
	return ok && text[wholeSecondsBytes-3] == ':' && (string(zone) == "Z" || len(zone) == len("+07:00") && (zone[0] == '+' || zone[0] == '-'))
}

func (r *reader) duration() bool {
	text, ok := r.quoted()
	seconds, text, whole := cutNumber(text, 11)
	nanos, text, fraction := cutNanos(text)
	r.seconds(int64(seconds), nanos)
	return ok && whole && fraction && string(text) == "s"
}

// seconds writes the fields of a Timestamp or a Duration.
func (r *reader) seconds(seconds int64, nanos uint64) {
	r.out = protowire.AppendVarint(protowire.AppendTag(r.out, 1, protowire.VarintType), uint64(seconds))
	r.out = protowire.AppendVarint(protowire.AppendTag(r.out, 2, protowire.VarintType), nanos)
}

func cutDigits(text []byte) (value uint64, digits int) {
	for ; digits < len(text) && '0' <= text[digits] && text[digits] <= '9'; digits++ {
		value = value*10 + uint64(text[digits]-'0')
	}
	return value, digits
}

// cutNumber reads up to most digits, with no sign and no leading zero.
func cutNumber(text []byte, most int) (value uint64, rest []byte, ok bool) {
	value, digits := cutDigits(text)
	return value, text[digits:], digits == 1 || digits > 1 && digits <= most && text[0] != '0'
}

// cutNanos reads a fraction of a second, if there is one.
func cutNanos(text []byte) (nanos uint64, rest []byte, ok bool) {
	if len(text) == 0 || text[0] != '.' {
		return 0, text, true
	}
	nanos, digits := cutDigits(text[1:])
	for range 9 - digits {
		nanos *= 10
	}
	return nanos, text[1+digits:], 1 <= digits && digits <= 9
}

// time writes a Timestamp or a Duration, with 0, 3, 6 or 9 digits of a fraction.
func (w *writer) time(k kind, in []byte) bool {
	seconds, in := cutVarint(in, 1)
	nanos, in := cutVarint(in, 2)
	w.out = append(w.out, '"')
	unit, ok := byte('s'), seconds <= maxDurationSeconds
	if k == durationKind {
		w.out = strconv.AppendUint(w.out, seconds, 10)
	} else {
		unit, ok = 'Z', minSeconds <= int64(seconds) && int64(seconds) <= maxSeconds
		w.out = time.Unix(int64(seconds), 0).UTC().AppendFormat(w.out, time.RFC3339)
		w.out = w.out[:len(w.out)-1]
	}
	if nanos > 0 && nanos < 1e9 {
		point := len(w.out)
		w.out = strconv.AppendUint(w.out, 1e9+nanos, 10)
		for w.out[point] = '.'; string(w.out[len(w.out)-3:]) == "000"; {
			w.out = w.out[:len(w.out)-3]
		}
	}
	w.out = append(w.out, unit, '"')
	return ok && nanos < 1e9 && len(in) == 0
}
