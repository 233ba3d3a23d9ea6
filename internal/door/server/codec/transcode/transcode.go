// Package transcode turns the usual spellings of protobuf's JSON into its binary form and back, so
// that generated code can do the rest. That is several times as fast as protojson's reflection.
//
// It gives up on whatever is rare or wrong, and its caller then asks protojson. So it has no
// errors of its own, and what it does give agrees with protojson.
package transcode

import (
	"cmp"
	"slices"
	"sync"

	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/reflect/protoreflect"
)

type kind int

const (
	otherKind kind = iota // left to protojson
	stringKind
	bytesKind
	boolKind
	int32Kind
	enumKind
	timestampKind
	durationKind
	messageKind
	stringMapKind
)

type field struct {
	number          protowire.Number
	kind            kind
	list, optional  bool
	name, protoName string
	member          string // `"name":`
	unset           string // what is shown if it is absent and not optional
	enum            protoreflect.EnumValueDescriptors
	message         message
}

// message is a type's fields, by rising number. No type of the API nests in itself.
type message []field

var messages sync.Map // by descriptor

func messageOf(d protoreflect.MessageDescriptor) message {
	if known, ok := messages.Load(d); ok {
		return known.(message)
	}
	m := make(message, d.Fields().Len())
	for i := range m {
		m[i] = newField(d.Fields().Get(i))
	}
	slices.SortFunc(m, func(a, b field) int { return cmp.Compare(a.number, b.number) })
	messages.Store(d, m)
	return m
}

func newField(d protoreflect.FieldDescriptor) field {
	f := field{number: d.Number(), list: d.IsList(), optional: d.HasPresence(), name: d.JSONName(), protoName: string(d.Name()), member: `"` + d.JSONName() + `":`}
	switch oneof := d.ContainingOneof(); {
	case oneof != nil && !oneof.IsSynthetic(), d.IsPacked():
	case d.IsMap():
		if d.MapKey().Kind() == protoreflect.StringKind && d.MapValue().Kind() == protoreflect.StringKind {
			f.kind, f.unset = stringMapKind, "{}"
		}
	case d.Kind() == protoreflect.StringKind:
		f.kind, f.unset = stringKind, `""`
	case d.Kind() == protoreflect.BytesKind:
		f.kind, f.unset = bytesKind, `""`
	case d.Kind() == protoreflect.BoolKind:
		f.kind, f.unset = boolKind, "false"
	case d.Kind() == protoreflect.Int32Kind:
		f.kind, f.unset = int32Kind, "0"
	case d.Kind() == protoreflect.EnumKind:
		f.kind, f.enum = enumKind, d.Enum().Values()
		f.unset = `"` + string(f.enum.ByNumber(0).Name()) + `"`
	case d.Kind() != protoreflect.MessageKind:
	case d.Message().FullName() == "google.protobuf.Timestamp":
		f.kind = timestampKind
	case d.Message().FullName() == "google.protobuf.Duration":
		f.kind = durationKind
	case d.Message().ParentFile().Package() != "google.protobuf":
		f.kind, f.message = messageKind, messageOf(d.Message())
	}
	if f.list {
		f.unset = "[]"
	}
	return f
}

func (k kind) wireType() protowire.Type {
	if k == boolKind || k == int32Kind || k == enumKind {
		return protowire.VarintType
	}
	return protowire.BytesType
}
