package codec

import (
	"bytes"
	"encoding/json"
	"fmt"
	"regexp"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/refusal"
	"github.com/morrow/morrow/internal/door/server/codec/transcode"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// JSON decodes as protojson does. An empty body is an empty request.
type JSON struct{}

// maxDepth is more than any request nests. What lies deeper is left for Decode to refuse.
const maxDepth = 8

// Check counts the items of arrays, and as properties the members of all objects but the request
// and its items, and of arrays that lie within an item. It leaves syntax to Decode.
func (JSON) Check(data []byte) (int, error) {
	var (
		c        census
		isArray  [maxDepth + 1]bool
		depth    int
		longList int
		opened   bool // the last token began an array
	)
	for i := 0; i < len(data) && depth >= 0 && depth < maxDepth; i++ {
		b := data[i]
		if b <= ' ' {
			continue
		}
		if opened && b != ']' || b == ',' && isArray[depth] {
			if depth > 2 && isArray[2] {
				c.properties++
			} else if c.items++; c.items == maxItems+1 {
				longList = i
			}
		}
		opened = b == '['
		switch b {
		case '"':
			i = endOfString(data, i)
		case '[', '{':
			if isArray[depth] {
				c.messages++
			}
			depth++
			isArray[depth] = opened
		case ']', '}':
			depth--
		case ':':
			if depth > 3 || depth > 1 && !isArray[2] {
				c.properties++
			}
		}
	}
	return c.verdict(func() string {
		path := pathAt(data, longList)
		return path[:max(0, strings.LastIndexByte(path, '['))]
	})
}

func endOfString(data []byte, i int) int {
	for i++; i < len(data) && data[i] != '"'; i++ {
		if data[i] == '\\' {
			i++
		}
	}
	return i
}

// complaint takes apart an error of protojson, which has no types for them.
var complaint = regexp.MustCompile(`(?s)\(line (\d+):(\d+)\): (.*)`)

// Decode refuses unknown fields, which Connect's own codec would drop.
func (JSON) Decode(data []byte, into proto.Message) error {
	if len(data) == 0 {
		return nil
	}
	if binary, ok := transcode.ToBinary(into.ProtoReflect().Descriptor(), data); ok {
		return shape{}.Decode(binary, into)
	}
	err := protojson.Unmarshal(data, into)
	if err == nil {
		return nil
	}
	text, path := printable(err.Error(), 200), ""
	if m := complaint.FindStringSubmatch(text); m != nil {
		line, _ := strconv.Atoi(m[1])
		column, _ := strconv.Atoi(m[2])
		path = pathAt(data, offsetOf(data, line, column))
		if strings.HasPrefix(m[3], "unknown field") {
			return refusal.New(morrowv1.Reason_REASON_UNKNOWN_FIELD, path, "%s", m[3])
		}
		text = fmt.Sprintf("%s (line %d, column %d)%s", m[3], line, column, hint(m[3]))
	}
	return refusal.New(morrowv1.Reason_REASON_MALFORMED_REQUEST, path, "cannot read the JSON: %s", text)
}

func hint(complaint string) string {
	switch {
	case strings.Contains(complaint, "Duration"):
		return `; give seconds as a string, such as "1800s" or "0.5s"`
	case strings.Contains(complaint, "Timestamp"):
		return `; give an RFC 3339 time, such as "2030-01-02T15:04:05Z"`
	case strings.Contains(complaint, "bytes field"):
		return "; give bytes as a string in base64"
	}
	return ""
}

// printable makes text that repeats a caller's input short and safe to show.
func printable(text string, most int) string {
	if len(text) > most {
		text = text[:most] + "..."
	}
	return strings.Map(func(r rune) rune {
		if unicode.IsGraphic(r) {
			return r
		}
		return utf8.RuneError
	}, text)
}

// offsetOf finds a position that counts lines and characters from 1.
func offsetOf(data []byte, line, column int) (offset int) {
	for range line - 1 {
		offset += bytes.IndexByte(data[offset:], '\n') + 1
	}
	for range column - 1 {
		_, size := utf8.DecodeRune(data[offset:])
		offset += size
	}
	return offset
}

// pathAt names the member or item at an offset, as in `messages[3].delay`.
func pathAt(data []byte, offset int) string {
	type level struct {
		array  bool
		tokens int // begun at this level: items, or names and values in turn
		name   string
	}
	var stack []level
	decoder := json.NewDecoder(bytes.NewReader(data))
	decoder.UseNumber()
	for decoder.InputOffset() <= int64(offset) && len(stack) < maxDepth {
		token, err := decoder.Token()
		if err != nil {
			break
		}
		if token == json.Delim(']') || token == json.Delim('}') {
			stack = stack[:len(stack)-1]
			continue
		}
		if len(stack) > 0 {
			top := &stack[len(stack)-1]
			if name, ok := token.(string); ok && top.tokens%2 == 0 {
				top.name = name
			}
			top.tokens++
		}
		if delim, ok := token.(json.Delim); ok {
			stack = append(stack, level{array: delim == '['})
		}
	}
	var path strings.Builder
	for _, l := range stack {
		switch {
		case l.tokens == 0:
		case l.array:
			fmt.Fprintf(&path, "[%d]", l.tokens-1)
		default:
			path.WriteString("." + printable(l.name, 80))
		}
	}
	return strings.TrimPrefix(path.String(), ".")
}
