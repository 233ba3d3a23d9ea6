package sqs

import (
	"bytes"
	"encoding/json"
	"errors"
	"net/http"
	"strings"
	"unicode/utf8"

	"github.com/morrow/morrow/internal/core/refusal"
)

// maxValues bounds what a request can grow to as it is decoded. The largest valid one has under 1,000.
const maxValues = 4096

func checkForm(r *http.Request) error {
	given, encoding := r.Header.Get("Content-Type"), r.Header.Get("Content-Encoding")
	kind, _, _ := strings.Cut(given, ";")
	switch {
	case r.Method != http.MethodPost:
		return serialization.with("an action is a POST, not %s", refusal.Quote(r.Method))
	case !strings.EqualFold(strings.TrimSpace(kind), contentType):
		return serialization.with("the content type is %s, and must be %s", refusal.Quote(given), contentType)
	case encoding != "" && encoding != "identity":
		return serialization.with("the compression %s is not served", refusal.Quote(encoding))
	}
	return nil
}

// decode passes over unknown members, as SQS does: released clients send some.
func (x *exchange) decode(body []byte, request any) error {
	switch tooMany := hasTooManyValues(body); {
	case tooMany && strings.HasSuffix(x.action, "Batch"):
		return tooManyEntries.with("the request has over %d values, and a batch may have %d entries", maxValues, maxBatch)
	case tooMany:
		return invalidParameter.with("the request has over %d values", maxValues)
	case !utf8.Valid(body):
		return serialization.with("the request is not UTF-8")
	case len(body) == 0:
		return nil
	}
	err := json.Unmarshal(body, request)
	if mismatch, ok := errors.AsType[*json.UnmarshalTypeError](err); ok {
		return serialization.with("%s cannot be a JSON %s", memberName(mismatch.Field), refusal.Quote(mismatch.Value))
	} else if err != nil {
		return serialization.with("cannot read the JSON: %s", refusal.Quote(err.Error()))
	}
	return nil
}

// memberName takes the end of a path of encoding/json, which has Go's embedded types in it too.
func memberName(path string) string {
	if path == "" {
		return "the request"
	}
	return path[strings.LastIndexByte(path, '.')+1:]
}

func hasTooManyValues(body []byte) bool {
	if bytes.Count(body, []byte(",")) < maxValues {
		return false
	}
	values, quoted := 1, false
	for i := 0; i < len(body) && values <= maxValues; i++ {
		switch b := body[i]; {
		case b == '\\':
			i++
		case b == '"':
			quoted = !quoted
		case b == ',' && !quoted:
			values++
		}
	}
	return values > maxValues
}

// text is a message's body or an attribute's value, as UTF-8 if it is valid.
type text []byte

// UnmarshalJSON keeps half a surrogate pair invalid. encoding/json would silently make it U+FFFD.
func (t *text) UnmarshalJSON(raw []byte) error {
	if raw[0] == '"' && bytes.IndexByte(raw, '\\') < 0 {
		*t = bytes.Clone(raw[1 : len(raw)-1])
		return nil
	}
	var s string
	if err := json.Unmarshal(raw, &s); err != nil {
		return err
	}
	*t = text(s)
	const replacement = string(utf8.RuneError)
	if n := strings.Count(s, replacement); n > 0 && n > bytes.Count(raw, []byte(replacement))+bytes.Count(bytes.ToLower(raw), []byte(`\ufffd`)) {
		*t = append(*t, 0xff)
	}
	return nil
}

func (t text) MarshalText() ([]byte, error) { return t, nil }

// allowed reports whether it has only the characters that SQS takes, which are those of XML.
func (t text) allowed() bool {
	for _, b := range t {
		if b < ' ' && b != '\t' && b != '\n' && b != '\r' {
			return false
		}
	}
	return utf8.Valid(t) && !bytes.Contains(t, []byte("\uFFFE")) && !bytes.Contains(t, []byte("\uFFFF"))
}

// isWord reports whether s has 1 to most ASCII letters, digits and other characters.
func isWord(s string, most int, others string) bool {
	return s != "" && len(s) <= most && !strings.ContainsFunc(s, func(r rune) bool {
		return (r < 'a' || r > 'z') && (r < 'A' || r > 'Z') && (r < '0' || r > '9') && !strings.ContainsRune(others, r)
	})
}

// checkID is for the ids of groups, of deduplication and of attempts to receive.
func checkID(member string, id *string) error {
	const most, punctuation = 128, "!\"#$%&'()*+,-./:;<=>?@[\\]^_`{|}~"
	if id == nil || isWord(*id, most, punctuation) {
		return nil
	}
	return invalidParameter.with("%s is %s, and must have 1 to %d ASCII letters, digits and punctuation marks", member, refusal.Quote(*id), most)
}

func checkRange(member string, given *int64, least, most int64) error {
	if given == nil || *given >= least && *given <= most {
		return nil
	}
	return invalidParameter.with("%s is %d, and must be from %d to %d", member, *given, least, most)
}

func required(member string) error { return missingParameter.with("%s is required", member) }
