package timerfile

import (
	"encoding/json"
	"maps"
	"slices"
	"strings"
)

func (r *Reader) nextObject() (int, cells, error) {
	line, err := r.lines.nextFilled()
	if err != nil {
		return 0, cells{}, err
	}
	number := r.lines.number
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &object); err != nil {
		return 0, cells{}, Refuse(number, "is not one JSON object (%v); `jq -c` writes each on a line of its own", err)
	}
	names := slices.Sorted(maps.Keys(object))
	layout, err := r.columns.layout(names)
	if err != nil {
		return 0, cells{}, &Error{number, err}
	}
	values := make([]string, len(names))
	for i, name := range names {
		values[i] = jsonText(object[name])
	}
	return number, layout.pick(values), nil
}

// jsonText is a string's content, nothing for null, and any other value as it is written.
func jsonText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return strings.TrimSpace(string(value))
}
