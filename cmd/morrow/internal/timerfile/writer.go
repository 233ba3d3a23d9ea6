package timerfile

import (
	"bufio"
	"bytes"
	"encoding/csv"
	"encoding/json"
	"io"
	"unicode/utf8"

	"github.com/morrow/morrow/cmd/morrow/internal/terminal"
	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Writer writes files that a Reader reads back as the same messages. They hold no control codes.
// Only a series' waiting occurrence is written with the rule.
type Writer interface {
	Write(*morrowv1.Message) error
	Flush() error
}

type csvWriter struct {
	to     *csv.Writer
	fields []field
}

// NewCSVWriter writes ids only for a tracker topic, since no other takes them.
func NewCSVWriter(to io.Writer, tracker bool) Writer {
	w := &csvWriter{csv.NewWriter(to), []field{key, deliverAt, payload, orderingKey, properties}}
	if tracker {
		w.fields = append(w.fields, trackerID)
	}
	// New columns go last, so that the others keep their places from release to release.
	w.fields = append(w.fields, escaped, tags, repeat, resume)
	_ = w.row(field.String) // Flush reports a failure
	return w
}

func (w *csvWriter) row(cell func(field) string) error {
	values := make([]string, len(w.fields))
	for i, f := range w.fields {
		values[i] = cell(f)
	}
	return w.to.Write(values)
}

func (w *csvWriter) Write(m *morrowv1.Message) error {
	c := cells{key: m.Key, deliverAt: human.Time(m.DeliverAt.AsTime()), payload: string(m.Payload), orderingKey: m.OrderingKey, trackerID: m.Id}
	if len(m.Properties) > 0 {
		object, err := json.Marshal(m.Properties)
		if err != nil {
			return err
		}
		c[properties] = string(object)
	}
	if len(m.Tags) > 0 {
		list, err := json.Marshal(m.Tags)
		if err != nil {
			return err
		}
		c[tags] = string(list)
	}
	rule, place, err := seriesJSON(m)
	if err != nil {
		return err
	}
	c[repeat], c[resume] = string(rule), string(place)
	c.escape()
	return w.row(func(f field) string { return c[f] })
}

func (w *csvWriter) Flush() error {
	w.to.Flush()
	return w.to.Error()
}

type jsonWriter struct {
	to      *bufio.Writer
	tracker bool
}

// NewJSONWriter is NewCSVWriter for JSON Lines.
func NewJSONWriter(to io.Writer, tracker bool) Writer {
	return &jsonWriter{bufio.NewWriter(to), tracker}
}

func (w *jsonWriter) Write(m *morrowv1.Message) error {
	row := struct {
		Key           string            `json:"key,omitempty"`
		DeliverAt     string            `json:"deliver_at"`
		Payload       *string           `json:"payload,omitempty"`
		PayloadBase64 []byte            `json:"payload_base64,omitempty"`
		OrderingKey   string            `json:"ordering_key,omitempty"`
		Properties    map[string]string `json:"properties,omitempty"`
		TrackerID     string            `json:"tracker_id,omitempty"`
		Tags          []string          `json:"tags,omitempty"`
		Repeat        json.RawMessage   `json:"repeat,omitempty"`
		Resume        json.RawMessage   `json:"resume,omitempty"`
	}{Key: m.Key, DeliverAt: human.Time(m.DeliverAt.AsTime()), OrderingKey: m.OrderingKey, Properties: m.Properties, Tags: m.Tags}
	if utf8.Valid(m.Payload) && !bytea.Match(m.Payload) {
		row.Payload = new(string(m.Payload))
	} else {
		row.PayloadBase64 = m.Payload
	}
	if w.tracker {
		row.TrackerID = m.Id
	}
	var err error
	if row.Repeat, row.Resume, err = seriesJSON(m); err != nil {
		return err
	}
	var line bytes.Buffer
	encoder := json.NewEncoder(&line)
	encoder.SetEscapeHTML(false)
	if err := encoder.Encode(row); err != nil {
		return err
	}
	_, err = w.to.Write(terminal.JSON(line.Bytes()))
	return err
}

func (w *jsonWriter) Flush() error { return w.to.Flush() }
