// Package load makes the messages that every system gets, sends and takes them
// with concurrent callers, and counts what comes back.
package load

import (
	"bytes"
	"encoding/binary"
	"math/rand/v2"
	"strconv"
	"time"
)

const (
	// SerialSize is the length of the serial number that begins each payload.
	SerialSize = 8
	noiseSize  = 1 << 20
	month      = 30 * 24 * time.Hour
	longestRun = 6 * time.Hour
)

// Message is one message of a Work. Its memory is reused after the call that gets it.
type Message struct {
	Serial int64
	// Due is in Unix milliseconds.
	Due     int64
	Payload []byte
	Key     string
}

// Work derives each message from its serial number, so that a delivery can be
// checked without a record of what was sent.
type Work struct {
	// Keyed gives each message the key Key(serial).
	Keyed bool

	due   Timetable
	size  int
	noise []byte
}

// NewWork has payloads of a size that is at least SerialSize.
func NewWork(size int, due Timetable) *Work {
	w := &Work{due: due, size: size, noise: make([]byte, noiseSize+size)}
	_, _ = rand.NewChaCha8([32]byte{}).Read(w.noise) // the same in every process, and it never fails
	return w
}

// Key names a message of keyed work.
func Key(serial int64) string { return "order-" + strconv.FormatInt(serial, 10) }

func (w *Work) fill(batch []Message, first int64) {
	for i := range batch {
		m, serial := &batch[i], first+int64(i)
		m.Serial, m.Due = serial, w.due(serial)
		m.Payload = append(binary.BigEndian.AppendUint64(m.Payload[:0], uint64(serial)), w.rest(serial)...)
		if w.Keyed {
			m.Key = Key(serial)
		}
	}
}

// Payload is that of one message.
func (w *Work) Payload(serial int64) []byte {
	var m [1]Message
	w.fill(m[:], serial)
	return m[0].Payload
}

func (w *Work) rest(serial int64) []byte {
	return w.noise[scramble(serial)%noiseSize:][:w.size-SerialSize]
}

// serial reports whether a payload is one of this work's, and which.
func (w *Work) serial(payload []byte) (int64, bool) {
	if len(payload) != w.size {
		return 0, false
	}
	serial := int64(binary.BigEndian.Uint64(payload))
	return serial, serial >= 0 && bytes.Equal(payload[SerialSize:], w.rest(serial))
}

// Timetable gives a serial number its due time in Unix milliseconds.
type Timetable func(serial int64) int64

// PastMonth scatters due times over the last 30 days.
func PastMonth() Timetable { return MonthBefore(time.Now()) }

// MonthBefore scatters due times over the 30 days before an instant.
func MonthBefore(end time.Time) Timetable { return scatter(end.Add(-month), month) }

// InOrder spreads n due times evenly over the last 30 days, in the order of their serial numbers.
func InOrder(n int64) Timetable {
	first := time.Now().Add(-month).UnixMilli()
	return func(serial int64) int64 { return first + serial*month.Milliseconds()/n }
}

// NextMonth scatters due times over the next 30 days, but for the hours that a run may take.
func NextMonth() Timetable { return scatter(time.Now().Add(longestRun), month-longestRun) }

// NextYear is NextMonth for 365 days.
func NextYear() Timetable { return scatter(time.Now().Add(longestRun), 365*24*time.Hour-longestRun) }

// Ahead moves times of the last 30 days to after the hours that a run may take.
func (t Timetable) Ahead() Timetable {
	return func(serial int64) int64 { return t(serial) + (month + longestRun).Milliseconds() }
}

// At makes everything due at one instant.
func At(instant time.Time) Timetable {
	return func(int64) int64 { return instant.UnixMilli() }
}

func scatter(from time.Time, span time.Duration) Timetable {
	first, millis := from.UnixMilli(), uint64(span.Milliseconds())
	return func(serial int64) int64 { return first + int64(scramble(serial)%millis) }
}

// scramble is the finalizer of SplitMix64.
func scramble(serial int64) uint64 {
	x := uint64(serial)
	x = (x ^ x>>30) * 0xbf58476d1ce4e5b9
	x = (x ^ x>>27) * 0x94d049bb133111eb
	return x ^ x>>31
}
