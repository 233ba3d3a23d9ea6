package timerfile

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"maps"
	"regexp"
	"slices"
	"strings"
	"unicode"

	"github.com/morrow/morrow/internal/core/record"
)

// arrayStart does not match a title such as [March].
var arrayStart = regexp.MustCompile(`^(\s*)\[\s*[{\[\]]`)

// refuseArray looks only at the start, since an array is often one line of any length.
func refuseArray(start []byte) error {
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
	if r.options.Format == Copy {
		line = unescapeCopy(line)
	}
	var object map[string]json.RawMessage
	if err := json.Unmarshal([]byte(line), &object); err != nil {
		return 0, cells{}, Refuse(number, "is not one JSON object (%v); `jq -c` writes each on a line of its own, and what PostgreSQL's COPY wrote needs --format copy", err)
	}
	c, err := r.objectCells(object)
	if err != nil {
		return 0, cells{}, &Error{number, err}
	}
	return number, c, nil
}

func (r *Reader) objectCells(object map[string]json.RawMessage) (cells, error) {
	if isAPIResponse(object) {
		return cells{}, errors.New("is a response of the API, as from peek --json, which has one page of messages with their payloads in base64: " +
			"use `morrow export`, or `jq -c '.message // .messages[]'` and --payload-encoding base64")
	}
	names := slices.Sorted(maps.Keys(object))
	layout, err := r.columns.layout(names)
	if err != nil {
		return cells{}, err
	}
	written, values := make([]string, len(names)), make([]string, len(names))
	for i, name := range names {
		written[i], values[i] = string(object[name]), jsonText(object[name])
	}
	c, raw := layout.pick(values), layout.pick(written)
	if r.options.PayloadEncoding == "" && mayBeAPIMessage(object, c[payload]) {
		return c, fmt.Errorf("payload %.60q may be base64, as peek --json and the API write it: give --payload-encoding base64 if it is, or --payload-encoding text if not", c[payload])
	}
	if isSpentOccurrence(object) && c[repeat] != "" {
		return c, errors.New("is an occurrence that has gone out, as from peek --json, and its repeat would start the series anew: use `morrow export`")
	}
	return c, raw.refuseRounded(r.options)
}

func isSpentOccurrence(object map[string]json.RawMessage) bool {
	_, isID := record.ParseID(jsonText(object["id"]))
	return isID && object["occurrence"] != nil && jsonText(object["resume"]) == ""
}

func isAPIResponse(object map[string]json.RawMessage) bool {
	var one struct{ ID string }
	var many []struct{ ID string }
	if json.Unmarshal(object["messages"], &many) == nil && len(many) > 0 {
		one = many[0]
	} else if json.Unmarshal(object["message"], &one) != nil {
		return false
	}
	_, isID := record.ParseID(one.ID)
	return isID
}

// mayBeAPIMessage goes by the API's spelling of the time, and by an id or by base64 that is too good for chance.
func mayBeAPIMessage(object map[string]json.RawMessage, payload string) bool {
	if object["deliverAt"] == nil || payload == "" {
		return false
	}
	decoded, err := base64.StdEncoding.Strict().DecodeString(payload)
	_, isID := record.ParseID(jsonText(object["id"]))
	isText := !bytes.ContainsFunc(decoded, func(r rune) bool { return r > unicode.MaxASCII || !unicode.IsPrint(r) && !unicode.IsSpace(r) })
	return err == nil && (isID || isText || strings.HasSuffix(payload, "="))
}

// jsonText is a string's content, nothing for null, and any other value as it is written.
func jsonText(value json.RawMessage) string {
	var text string
	if json.Unmarshal(value, &text) == nil {
		return text
	}
	return strings.TrimSpace(string(value))
}
