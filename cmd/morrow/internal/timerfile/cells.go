package timerfile

import (
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"strings"

	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// cells is a row of either format, as text.
type cells [fieldCount]string

func (c *cells) message(options Options) (*morrowv1.NewMessage, error) {
	m := &morrowv1.NewMessage{Key: c[key], OrderingKey: c[orderingKey], Id: c[trackerID], Payload: []byte(c[payload])}
	err := c.readTime(m, options)
	if err != nil {
		return nil, err
	}
	if c[payloadBase64] != "" {
		if c[payload] != "" {
			return nil, errors.New("has both payload and payload_base64")
		}
		if m.Payload, err = base64.StdEncoding.DecodeString(c[payloadBase64]); err != nil {
			return nil, fmt.Errorf("payload_base64: %w", err)
		}
	}
	if c[properties] != "" {
		var values map[string]json.RawMessage
		if json.Unmarshal([]byte(c[properties]), &values) != nil {
			return nil, fmt.Errorf(`properties %.60q is not a JSON object such as {"source":"shop"}; to ignore the column, give %s=%s`, c[properties], properties.flag(), None)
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
	default:
		return fmt.Errorf("has neither deliver_at nor delay: name the column with %s or %s; a delay of 0 means now", deliverAt.flag(), delay.flag())
	}
	return nil
}
