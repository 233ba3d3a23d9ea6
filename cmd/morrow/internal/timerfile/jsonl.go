package timerfile

import (
	"bufio"
	"bytes"
	"encoding/json"
	"errors"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
)

// arrayStart does not match a title such as [March].
var arrayStart = regexp.MustCompile(`^(\s*)\[\s*[{\[\]]`)

// refuseArray looks only at the start, since an array is often one line of any length.
func refuseArray(text *bufio.Reader) error {
	start, _ := text.Peek(512) // the decoder repeats its error to the next read
	if match := arrayStart.FindSubmatch(start); match != nil {
		return Refuse(1+bytes.Count(match[1], []byte("\n")), "starts a JSON array; `jq -c '.[]'` makes JSON Lines of it")
	}
	return nil
}

func (r *Reader) nextObject() (int, cells, error) {
	line, err := r.lines.nextFilled()
	if errors.Is(err, io.EOF) && r.lines.number > 0 {
		// Any one object may leave a field out, so only the end shows that none has it.
		if err := r.columns.checkRenamed(); err != nil {
			return 0, cells{}, Refuse(r.lines.number, "ends the file, which %w", err)
		}
	}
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
