package timerfile

import (
	"bytes"
	"encoding/json"
	"errors"
	"fmt"
	"maps"
	"slices"
	"strconv"
	"strings"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// The cells repeat and resume hold the API's objects of those names. Their spans and
// times are read as those of any other cell.

func (c *cells) readSeries(m *morrowv1.NewMessage, times human.Times) (err error) {
	if m.Repeat, err = readRepeat(strings.TrimSpace(c[repeat]), times); err != nil {
		return repeat.refuse(err)
	}
	if c[resume] == "" {
		return nil
	}
	m.Resume = &morrowv1.SeriesPlace{}
	err = readMembers(c[resume], members{
		"first_at": timeInto(&m.Resume.FirstAt, times), "planned_at": timeInto(&m.Resume.PlannedAt, times), "occurrence": wholeInto(&m.Resume.Occurrence),
	})
	if err != nil {
		return resume.refuse(err)
	}
	return nil
}

// readRepeat also takes a cron rule on its own.
func readRepeat(cell string, times human.Times) (*morrowv1.Repeat, error) {
	switch bare := !strings.HasPrefix(cell, "{"); {
	case cell == "":
		return nil, nil
	case bare && !strings.HasPrefix(cell, "@") && len(strings.Fields(cell)) < 5:
		return nil, fmt.Errorf(`%.60q is neither a cron rule nor a JSON object such as {"every":"1h"}`, cell)
	case bare && times.Zone == nil:
		return nil, fmt.Errorf("%.60q has no time zone: give one such as --timezone UTC or --timezone Europe/Berlin", cell)
	case bare:
		return &morrowv1.Repeat{Cron: cell, TimeZone: times.Zone.String()}, nil
	}
	r := &morrowv1.Repeat{}
	return r, readMembers(cell, members{
		"cron": textInto(&r.Cron), "months": wholeInto(&r.Months), "time_zone": textInto(&r.TimeZone),
		"until": timeInto(&r.Until, times), "count": wholeInto(&r.Count),
		"every": func(text string) error {
			span, err := human.ParseSpan(text)
			r.Every = durationpb.New(span)
			return err
		},
		"missed": func(text string) error {
			missed, known := morrowv1.Missed_value["MISSED_"+strings.TrimPrefix(strings.ToUpper(text), "MISSED_")]
			if r.Missed = morrowv1.Missed(missed); !known {
				return fmt.Errorf("%.60q is neither skip nor all", text)
			}
			return nil
		},
	})
}

// members reads the text of each member that an object may have.
type members map[string]func(text string) error

// readMembers refuses a member that it does not know: without it, the series would be another.
func readMembers(cell string, known members) error {
	var object map[string]json.RawMessage
	if json.Unmarshal([]byte(cell), &object) != nil {
		return fmt.Errorf("%.60q is not a JSON object", cell)
	}
	names := slices.Sorted(maps.Keys(known))
	for _, given := range slices.Sorted(maps.Keys(object)) {
		i := slices.IndexFunc(names, func(name string) bool { return fold(name) == fold(given) })
		if i < 0 {
			return fmt.Errorf("has %.40q, and may have %s, each once", given, strings.Join(slices.Sorted(maps.Keys(known)), ", "))
		}
		if text := strings.TrimSpace(jsonText(object[given])); text != "" {
			if err := known[names[i]](text); err != nil {
				return fmt.Errorf("%s %w", names[i], err)
			}
		}
		names = slices.Delete(names, i, i+1)
	}
	return nil
}

func textInto(to *string) func(string) error {
	return func(text string) error {
		*to = text
		return nil
	}
}

func wholeInto(to *int32) func(string) error {
	return func(text string) error {
		n, err := strconv.ParseUint(strings.TrimSuffix(text, ".0"), 10, 31) // as a data frame writes a column with gaps
		if *to = int32(n); err != nil {
			return fmt.Errorf("%.60q is not a whole number such as 3", text)
		}
		return nil
	}
}

func timeInto(to **timestamppb.Timestamp, times human.Times) func(string) error {
	return func(text string) error {
		at, err := times.Parse(text)
		*to = timestamppb.New(at)
		return err
	}
}

// seriesJSON is nil for a message that is no series' waiting occurrence. Any other would start the series anew.
func seriesJSON(m *morrowv1.Message) (rule, place json.RawMessage, err error) {
	if m.Resume == nil {
		return nil, nil, nil
	}
	rule, badRule := objectJSON(m.Repeat)
	place, badPlace := objectJSON(m.Resume)
	return rule, place, errors.Join(badRule, badPlace)
}

func objectJSON(object proto.Message) (json.RawMessage, error) {
	spaced, err := protojson.MarshalOptions{UseProtoNames: true}.Marshal(object)
	if err != nil {
		return nil, err
	}
	var compact bytes.Buffer // protojson varies its spaces from build to build
	err = json.Compact(&compact, spaced)
	return compact.Bytes(), err
}
