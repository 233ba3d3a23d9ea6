package timerfile

import (
	"encoding/json"
	"errors"
	"fmt"
	"regexp"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// cells is a row of any format, as text.
type cells [fieldCount]string

func (c *cells) message(options Options) (*morrowv1.NewMessage, error) {
	m := &morrowv1.NewMessage{Key: c[key], OrderingKey: c[orderingKey], Id: c[trackerID]}
	err := c.readSeries(m, options.Times)
	if err == nil {
		err = c.readTime(m, options)
	}
	if err != nil {
		return nil, err
	}
	if m.Payload, err = c.readPayload(options.PayloadEncoding); err != nil {
		return nil, err
	}
	for _, f := range textFields() {
		if f != payload && !utf8.ValidString(c[f]) {
			return nil, fmt.Errorf("%v %.60q is not UTF-8 text", f, c[f])
		}
	}
	if m.Tags, err = readTags(c[tags]); err != nil {
		return nil, tags.refuse(err)
	}
	if c[properties] != "" {
		var values map[string]json.RawMessage
		if json.Unmarshal([]byte(c[properties]), &values) != nil {
			return nil, properties.refuse(fmt.Errorf(`%.60q is not a JSON object such as {"source":"shop"}`, c[properties]))
		}
		m.Properties = make(map[string]string, len(values))
		for name, value := range values {
			m.Properties[name] = jsonText(value)
		}
	}
	return m, nil
}

func (c *cells) readTime(m *morrowv1.NewMessage, options Options) error {
	switch {
	case c[deliverAt] != "" && c[delay] != "":
		return fmt.Errorf("has both deliver_at and delay: ignore one with %s=%s or %s=%s", delay.flag(), None, deliverAt.flag(), None)
	case c[deliverAt] != "":
		at, err := options.Times.Parse(c[deliverAt])
		if err != nil {
			return fmt.Errorf("deliver_at %w", err)
		}
		m.DeliverAt = timestamppb.New(at)
	case c[delay] != "":
		span, err := human.ParseSpan(c[delay])
		if errors.Is(err, human.ErrNoUnit) {
			if options.DelayUnit == "" {
				return fmt.Errorf("delay %w: give one such as --delay-unit s", err)
			}
			span, err = human.ParseSpan(strings.TrimSpace(c[delay]) + options.DelayUnit)
		}
		if err != nil {
			return fmt.Errorf("delay %w", err)
		}
		m.Delay = durationpb.New(span)
	case m.Repeat.GetCron() != "" && m.Resume == nil:
		m.Delay = durationpb.New(0)
	default:
		return fmt.Errorf("has neither deliver_at nor delay: name the column with %s or %s; a delay of 0 means now", deliverAt.flag(), delay.flag())
	}
	return nil
}

var (
	// float is what becomes of a numeric id in a spreadsheet or a data frame.
	float = regexp.MustCompile(`(?i)^-?(\d([.,]\d+)?E\+\d\d+|\d{4,}[.,]0)$`)
	// A payload may well be a measurement, so only what a spreadsheet makes of 12 to 29 digits counts.
	spreadsheetExponent = regexp.MustCompile(`^\d([.,]\d+)?E\+(1[1-9]|2[0-8])$`)
)

// refuseRounded takes cells as they are written.
func (c *cells) refuseRounded(options Options) error {
	for _, f := range [...]field{key, orderingKey, tags, payload} {
		if !options.AllowFloats && (f != payload && float.MatchString(c[f]) || spreadsheetExponent.MatchString(c[f])) {
			return fmt.Errorf("%v %.60q looks like a number that a spreadsheet has rounded or reformatted: export it again with the column as text, or give --allow-floats if it is meant", f, c[f])
		}
	}
	return nil
}
