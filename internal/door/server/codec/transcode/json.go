package transcode

import (
	"bytes"
	"encoding/base64"
	"slices"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

// AppendJSON writes what protojson does with EmitDefaultValues, unless it gives up. The
// message is as generated code encodes it: well-formed, and with its fields by rising number.
func AppendJSON(to []byte, of protoreflect.MessageDescriptor, binary []byte) (text []byte, ok bool) {
	w := writer{to}
	ok = w.message(messageOf(of), binary)
	return w.out, ok
}

// writer's methods report false to give up.
type writer struct{ out []byte }

// cutField returns the value of the first field, if that has the number.
func cutField(in []byte, number protowire.Number) (value, rest []byte, found bool) {
	got, wire, tag := protowire.ConsumeTag(in)
	if tag < 0 || got != number {
		return nil, in, false
	}
	if in = in[tag:]; wire == protowire.BytesType {
		value, size := protowire.ConsumeBytes(in)
		return value, in[size:], true
	}
	size := protowire.ConsumeFieldValue(got, wire, in)
	return in[:size], in[size:], true
}

func cutVarint(in []byte, number protowire.Number) (n uint64, rest []byte) {
	value, rest, _ := cutField(in, number)
	n, _ = protowire.ConsumeVarint(value) // 0 if there is none
	return n, rest
}

// end closes an object or an array whose parts are each followed by a comma.
func (w *writer) end(closing byte) {
	w.out = append(bytes.TrimSuffix(w.out, []byte{','}), closing)
}

func (w *writer) message(m message, in []byte) bool {
	w.out = append(w.out, '{')
	for i := range m {
		f := &m[i]
		value, rest, found := cutField(in, f.number)
		if !found && f.optional {
			continue
		}
		var ok bool
		switch w.out = append(w.out, f.member...); {
		case !found:
			w.out, ok = append(w.out, f.unset...), f.unset != ""
		case f.kind == otherKind:
			return false
		case f.kind == stringMapKind:
			in, ok = w.stringMap(f, in)
		case f.list:
			in, ok = w.list(f, in)
		default:
			in, ok = rest, w.value(f, value)
		}
		if w.out = append(w.out, ','); !ok {
			return false
		}
	}
	w.end('}')
	return len(in) == 0
}

func (w *writer) list(f *field, in []byte) (rest []byte, ok bool) {
	w.out = append(w.out, '[')
	for {
		value, rest, found := cutField(in, f.number)
		if !found {
			w.end(']')
			return in, true
		}
		if !w.value(f, value) {
			return nil, false
		}
		in, w.out = rest, append(w.out, ',')
	}
}

func (w *writer) stringMap(f *field, in []byte) (rest []byte, ok bool) {
	type entry struct{ key, value []byte }
	entries := make([]entry, 0, 8)
	for pair, rest, found := cutField(in, f.number); found; pair, rest, found = cutField(in, f.number) {
		key, pair, _ := cutField(pair, 1)
		value, _, _ := cutField(pair, 2)
		in, entries = rest, append(entries, entry{key, value})
	}
	slices.SortFunc(entries, func(a, b entry) int { return bytes.Compare(a.key, b.key) })
	w.out, ok = append(w.out, '{'), true
	for _, e := range entries {
		ok = w.text(e.key) && ok
		w.out = append(w.out, ':')
		ok = w.text(e.value) && ok
		w.out = append(w.out, ',')
	}
	w.end('}')
	return in, ok
}

func (w *writer) value(f *field, in []byte) bool {
	switch f.kind {
	case stringKind:
		return w.text(in)
	case bytesKind:
		w.out = append(base64.StdEncoding.AppendEncode(append(w.out, '"'), in), '"')
		return true
	case timestampKind, durationKind:
		return w.time(f.kind, in)
	case messageKind:
		return w.message(f.message, in)
	default:
	}
	n, _ := protowire.ConsumeVarint(in)
	switch f.kind {
	case boolKind:
		w.out = strconv.AppendBool(w.out, n != 0)
	case enumKind:
		value := f.enum.ByNumber(protoreflect.EnumNumber(n))
		if value == nil {
			return false
		}
		w.out = append(append(append(w.out, '"'), value.Name()...), '"')
	default:
		w.out = strconv.AppendInt(w.out, int64(int32(n)), 10)
	}
	return true
}

func (w *writer) text(text []byte) bool {
	const hex = "0123456789abcdef"
	out, plain := w.out, 0
	out = append(out, '"')
	for i, b := range text {
		switch {
		case b == '"' || b == '\\':
			out, plain = append(append(out, text[plain:i]...), '\\', b), i+1
		case b < ' ':
			out, plain = append(append(out, text[plain:i]...), '\\', 'u', '0', '0', hex[b>>4], hex[b&15]), i+1
		}
	}
	w.out = append(append(out, text[plain:]...), '"')
	return utf8.Valid(text)
}
