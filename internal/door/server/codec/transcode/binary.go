package transcode

import (
	"bytes"
	"encoding/base64"
	"encoding/json"
	"slices"
	"strings"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

const (
	// lengthBytes is the size of a length that is filled in later. A varint may be padded.
	lengthBytes = 4
	// maxMapEntries bounds the search for a repeated key.
	maxMapEntries = 32
)

// ToBinary reads a message of less than 256 MiB from JSON, unless it gives up.
func ToBinary(of protoreflect.MessageDescriptor, text []byte) (binary []byte, ok bool) {
	r := reader{in: text, out: make([]byte, 0, len(text))}
	ok = r.message(messageOf(of))
	return r.out, ok && r.next() == 0 && len(r.in) == 0
}

// reader's methods report false to give up.
type reader struct{ in, out []byte }

// next skips space, and returns the byte after it, or 0.
func (r *reader) next() byte {
	for ; len(r.in) > 0; r.in = r.in[1:] {
		if b := r.in[0]; b != ' ' && b != '\n' && b != '\t' && b != '\r' {
			return b
		}
	}
	return 0
}

func (r *reader) take(token string) (found bool) {
	if r.next() == token[0] {
		r.in, found = bytes.CutPrefix(r.in, []byte(token))
	}
	return found
}

// each reads the members of an object, or the items of an array.
func (r *reader) each(opening, closing string, one func() bool) bool {
	if !r.take(opening) {
		return false
	}
	if r.take(closing) {
		return true
	}
	for one() {
		if !r.take(",") {
			return r.take(closing)
		}
	}
	return false
}

func (r *reader) message(m message) bool {
	var seen uint64
	return len(m) <= 64 && r.each("{", "}", func() bool {
		name, ok := r.quoted()
		i := 0
		for i < len(m) && m[i].name != string(name) && m[i].protoName != string(name) {
			i++
		}
		if !ok || i == len(m) || seen&(1<<i) != 0 || !r.take(":") {
			return false
		}
		seen |= 1 << i
		switch f := &m[i]; {
		case f.kind == otherKind:
			return false
		case f.list:
			return r.each("[", "]", func() bool { return r.value(f) })
		case f.kind == stringMapKind:
			return r.stringMap(f)
		default:
			return r.value(f)
		}
	})
}

func (r *reader) value(f *field) bool {
	r.out = protowire.AppendTag(r.out, f.number, f.kind.wireType())
	switch f.kind {
	case stringKind:
		text, ok := r.text()
		r.out = protowire.AppendBytes(r.out, text)
		return ok
	case bytesKind:
		return r.delimited(r.base64)
	case boolKind:
		value := r.take("true")
		r.out = protowire.AppendVarint(r.out, protowire.EncodeBool(value))
		return value || r.take("false")
	case int32Kind:
		r.next()
		n, rest, ok := cutNumber(r.in, 9)
		r.in, r.out = rest, protowire.AppendVarint(r.out, n)
		return ok
	case enumKind:
		name, _ := r.quoted()
		value := f.enum.ByName(protoreflect.Name(name))
		if value != nil {
			r.out = protowire.AppendVarint(r.out, uint64(value.Number()))
		}
		return value != nil
	case timestampKind:
		return r.delimited(r.timestamp)
	case durationKind:
		return r.delimited(r.duration)
	default:
		return r.delimited(func() bool { return r.message(f.message) })
	}
}

// delimited puts its length before what content writes.
func (r *reader) delimited(content func() bool) bool {
	at := len(r.out)
	r.out = append(r.out, make([]byte, lengthBytes)...)
	ok := content()
	n := len(r.out) - at - lengthBytes
	r.out[at], r.out[at+1], r.out[at+2], r.out[at+3] = byte(n)|0x80, byte(n>>7)|0x80, byte(n>>14)|0x80, byte(n>>21)
	return ok
}

func (r *reader) stringMap(f *field) bool {
	keys := make([][]byte, 0, maxMapEntries)
	return r.each("{", "}", func() bool {
		key, ok := r.text()
		if !ok || len(keys) == maxMapEntries || slices.ContainsFunc(keys, func(k []byte) bool { return bytes.Equal(k, key) }) || !r.take(":") {
			return false
		}
		keys = append(keys, key)
		r.out = protowire.AppendTag(r.out, f.number, protowire.BytesType)
		return r.delimited(func() bool {
			r.out = protowire.AppendBytes(protowire.AppendTag(r.out, 1, protowire.BytesType), key)
			return r.value(&field{number: 2, kind: stringKind})
		})
	})
}

// quoted returns all up to the next quote. It is for strings in which no backslash or control character can be right.
func (r *reader) quoted() (content []byte, ok bool) {
	if r.take(`"`) {
		content, r.in, ok = bytes.Cut(r.in, []byte{'"'})
	}
	return content, ok
}

// text reads any string.
func (r *reader) text() ([]byte, bool) {
	if r.next() != '"' {
		return nil, false
	}
	end, escaped := 1, false
	for ; end < len(r.in) && r.in[end] != '"' && r.in[end] >= ' '; end++ {
		if r.in[end] == '\\' {
			end, escaped = end+1, true
		}
	}
	if end >= len(r.in) || r.in[end] != '"' {
		return nil, false
	}
	token := r.in[:end+1]
	if r.in = r.in[end+1:]; !escaped {
		return token[1:end], utf8.Valid(token)
	}
	// encoding/json replaces what protojson refuses.
	var text string
	err := json.Unmarshal(token, &text)
	return []byte(text), err == nil && !strings.ContainsRune(text, utf8.RuneError)
}

func (r *reader) base64() bool {
	text, ok := r.quoted()
	start := len(r.out)
	var err error
	r.out, err = base64.StdEncoding.AppendDecode(r.out, text)
	// The length tells of line breaks, which the decoder skips.
	return ok && err == nil && base64.StdEncoding.EncodedLen(len(r.out)-start) == len(text)
}
