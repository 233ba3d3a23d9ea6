package codec

import (
	"fmt"
	"strconv"
	"unicode/utf8"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"

	"github.com/morrow/morrow/internal/core/refusal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// Binary decodes with vtprotobuf's generated code, which accepts unknown fields,
// text that is not UTF-8 and lists of any length. So Check first walks the bytes
// against a table that is made from the descriptor once.
func Binary(request protoreflect.MessageDescriptor) Decoder {
	return newShape(request)
}

// shape is a message's fields, by number. Requests do not nest in themselves.
type shape []field

type field struct {
	name          string // empty for a number that is not in use
	wire          protowire.Type
	text          bool
	list, mapping bool
	within        bool // it belongs to an item of a list
	message       shape
}

func newShape(message protoreflect.MessageDescriptor) shape {
	s := shape{{}}
	for i := range message.Fields().Len() {
		d := message.Fields().Get(i)
		f := field{name: d.JSONName(), wire: wireType(d), text: d.Kind() == protoreflect.StringKind, list: d.IsList(), mapping: d.IsMap()}
		if d.Message() != nil {
			f.message = newShape(d.Message())
			for n := range f.message {
				f.message[n].within = f.list
			}
		}
		for len(s) <= int(d.Number()) {
			s = append(s, field{})
		}
		s[d.Number()] = f
	}
	return s
}

func wireType(d protoreflect.FieldDescriptor) protowire.Type {
	switch kind := d.Kind(); {
	case d.IsPacked(), kind == protoreflect.StringKind, kind == protoreflect.BytesKind, kind == protoreflect.MessageKind:
		return protowire.BytesType
	case kind == protoreflect.DoubleKind, kind == protoreflect.Fixed64Kind, kind == protoreflect.Sfixed64Kind:
		return protowire.Fixed64Type
	case kind == protoreflect.FloatKind, kind == protoreflect.Fixed32Kind, kind == protoreflect.Sfixed32Kind:
		return protowire.Fixed32Type
	default:
		return protowire.VarintType
	}
}

func (s shape) Check(data []byte) (int, error) {
	var w walk
	if flaw := w.message(s, data); flaw != nil {
		return 0, refusal.New(flaw.reason, flaw.path, "%s", flaw.text)
	}
	return w.verdict(func() string { return w.longList })
}

func (shape) Decode(data []byte, into proto.Message) (err error) {
	switch request := into.(type) {
	case *morrowv1.ScheduleRequest:
		err = decodeSchedule(data, request)
	case *morrowv1.AckRequest:
		err = decodeAck(data, request)
	case *morrowv1.PollRequest:
		err = decodePoll(data, request)
	default:
		err = into.(interface{ UnmarshalVT([]byte) error }).UnmarshalVT(data)
	}
	if err != nil {
		return refusal.New(morrowv1.Reason_REASON_MALFORMED_REQUEST, "", "the request is not valid protobuf: %v", err)
	}
	return nil
}

type walk struct {
	census
	longList string
}

// flaw gathers its path on the way out of the walk, so that a good request pays nothing for it.
type flaw struct {
	reason     morrowv1.Reason
	path, text string
}

func malformed(path, text string) *flaw {
	return &flaw{morrowv1.Reason_REASON_MALFORMED_REQUEST, path, text}
}

func (w *walk) message(s shape, data []byte) *flaw {
	for rest := data; len(rest) > 0; {
		before := data[:len(data)-len(rest)]
		number, wire, n := protowire.ConsumeTag(rest)
		if n < 0 {
			return malformed("", "not valid protobuf: a field's tag is bad or cut off")
		}
		if int(number) >= len(s) || s[number].name == "" {
			return &flaw{morrowv1.Reason_REASON_UNKNOWN_FIELD, strconv.Itoa(int(number)), "unknown field number; the client may be newer than this node"}
		}
		f := &s[number]
		if wire != f.wire {
			return malformed(f.name, fmt.Sprintf("not valid protobuf: wire type %d, where %d belongs", wire, f.wire))
		}
		rest = rest[n:]

		var value []byte
		if wire == protowire.BytesType {
			value, n = protowire.ConsumeBytes(rest)
		} else {
			n = protowire.ConsumeFieldValue(number, wire, rest)
		}
		if n < 0 {
			return malformed(f.name, "not valid protobuf: the value is bad or cut off")
		}
		rest = rest[n:]

		if found := w.value(f, value); found != nil {
			name := f.name
			if f.list {
				name = fmt.Sprintf("%s[%d]", name, occurrences(before, number))
			}
			if found.path != "" {
				name += "." + found.path
			}
			found.path = name
			return found
		}
	}
	return nil
}

func (w *walk) value(f *field, value []byte) *flaw {
	switch {
	case f.list && !f.within:
		if w.items++; w.items > maxItems {
			w.longList = f.name
			return nil // refused already; only the count goes on
		}
		if f.message != nil {
			w.messages++
		}
	case f.list, f.mapping:
		w.properties++
	}
	switch {
	case f.message != nil:
		return w.message(f.message, value)
	case f.text && !utf8.Valid(value):
		return malformed("", "text must be valid UTF-8")
	}
	return nil
}

// occurrences counts a field in data that the walk has passed.
func occurrences(data []byte, of protowire.Number) (count int) {
	for len(data) > 0 {
		number, _, n := protowire.ConsumeField(data)
		if number == of {
			count++
		}
		data = data[n:]
	}
	return count
}
