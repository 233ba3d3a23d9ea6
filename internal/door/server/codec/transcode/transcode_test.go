package transcode

import (
	"encoding/json"
	"math/rand/v2"
	"reflect"
	"testing"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/reflect/protoregistry"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type generated interface {
	proto.Message
	MarshalVT() ([]byte, error)
	UnmarshalVT([]byte) error
}

// reads reports whether ToBinary took the text. If so, protojson must read the same.
func reads(t *testing.T, like proto.Message, text []byte) bool {
	t.Helper()
	binary, ok := ToBinary(like.ProtoReflect().Descriptor(), text)
	if !ok {
		return false
	}
	got, want := like.ProtoReflect().New().Interface().(generated), like.ProtoReflect().New().Interface()
	if err, refused := got.UnmarshalVT(binary), protojson.Unmarshal(text, want); err != nil || refused != nil || !proto.Equal(got, want) {
		t.Fatalf("%q gave %v (%v), and protojson gives %v (%v)", text, got, err, want, refused)
	}
	return true
}

// writes reports whether AppendJSON took the message. If so, protojson must write the same values.
func writes(t *testing.T, m generated) bool {
	t.Helper()
	binary, _ := m.MarshalVT()
	text, ok := AppendJSON(nil, m.ProtoReflect().Descriptor(), binary)
	if !ok {
		return false
	}
	var got, want any
	reference, refused := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(m)
	if refused != nil || json.Unmarshal(text, &got) != nil || json.Unmarshal(reference, &want) != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("wrote %s, and protojson writes %s (%v)", text, reference, refused)
	}
	return true
}

func pick[T any](r *rand.Rand, of ...T) T { return of[r.IntN(len(of))] }

// fill sets some of a message's fields. With odd, values may be rare or invalid.
func fill(r *rand.Rand, m protoreflect.Message, odd bool) {
	for i := range m.Descriptor().Fields().Len() {
		d := m.Descriptor().Fields().Get(i)
		for range r.IntN(3) {
			switch {
			case d.IsMap():
				m.Mutable(d).Map().Set(random(r, d.MapKey(), protoreflect.Value{}, odd).MapKey(), random(r, d.MapValue(), m.Mutable(d).Map().NewValue(), odd))
			case d.IsList():
				m.Mutable(d).List().Append(random(r, d, m.Mutable(d).List().NewElement(), odd))
			default:
				m.Set(d, random(r, d, m.NewField(d), odd))
			}
		}
	}
}

func random(r *rand.Rand, d protoreflect.FieldDescriptor, empty protoreflect.Value, odd bool) protoreflect.Value {
	text, n := pick(r, "", "a", "orders/é", "\"\\\n\x00\x7f,]", "😀\u2028"), pick[int64](r, 0, 1, 1000, 120_000_000, 999_999_999)
	if odd && r.IntN(20) == 0 {
		text, n = pick(r, "\xff", "\ufffd\n"), pick[int64](r, -1, 1e9, 1<<40, -1<<40)
	}
	switch d.Kind() {
	case protoreflect.MessageKind:
		fill(r, empty.Message(), odd)
		return empty
	case protoreflect.StringKind:
		return protoreflect.ValueOfString(text)
	case protoreflect.BytesKind:
		return protoreflect.ValueOfBytes([]byte(text))
	case protoreflect.BoolKind:
		return protoreflect.ValueOfBool(n > 0)
	case protoreflect.EnumKind:
		if !odd {
			n = int64(d.Enum().Values().Get(r.IntN(d.Enum().Values().Len())).Number())
		}
		return protoreflect.ValueOfEnum(protoreflect.EnumNumber(n))
	default:
		return protoreflect.ValueOf(reflect.ValueOf(n).Convert(reflect.TypeOf(empty.Interface())).Interface())
	}
}

func TestEveryMessageOfTheAPIAgreesWithProtojson(t *testing.T) {
	r := rand.New(rand.NewPCG(1, 2))
	protoregistry.GlobalTypes.RangeMessages(func(of protoreflect.MessageType) bool {
		for i := 0; i < 100 && of.Descriptor().ParentFile().Package() == "morrow.v1"; i++ {
			m := of.New()
			fill(r, m, i%2 == 0)
			writes(t, m.Interface().(generated))
			options := protojson.MarshalOptions{Multiline: i%3 == 0, UseProtoNames: i%5 == 0, EmitDefaultValues: i%7 == 0}
			if text, err := options.Marshal(m.Interface()); err == nil {
				reads(t, m.Interface(), text)
			}
		}
		return true
	})
}

// A field of a new kind would make these slow, and nothing else would tell.
func TestTheBusyCallsAreNeverLeftToProtojson(t *testing.T) {
	r := rand.New(rand.NewPCG(3, 4))
	for range 100 {
		for _, m := range []generated{&morrowv1.ScheduleResponse{}, &morrowv1.PollResponse{}, &morrowv1.AckResponse{}} {
			if fill(r, m.ProtoReflect(), false); !writes(t, m) {
				t.Fatalf("gave up on writing %v", m)
			}
		}
		for _, m := range []generated{&morrowv1.ScheduleRequest{}, &morrowv1.PollRequest{}, &morrowv1.AckRequest{}} {
			if fill(r, m.ProtoReflect(), false); !reads(t, m, []byte(protojson.Format(m))) {
				t.Fatalf("gave up on reading %v", m)
			}
		}
	}
}

func FuzzWhatIsReadAgreesWithProtojson(f *testing.F) {
	for _, message := range []string{
		`"payload":"aGk=","delay":"1.5s","properties":{"a":"\u00e9","b":""},"tags":["x"],"delayLevel":3`,
		`"payload":"aG` + "\n" + `k="`, `"payload":"aGk"`, `"payload":"a\/k="`, `"payload":"aGl="`, `"payload":null`,
		`"key":"\ud83d"`, `"key":"\ud83d\ude00"`, `"key":"\x"`, `"key":"` + "\t" + `"`, `"key":"a","key":"b"`, `"key":"a",`, `"key":"\`,
		`"properties":{"a":"","\u0061":""}`, `"delay_level":1,"delayLevel":1`, `"tags":[null]`, `"tags":["a",]`,
		`"delayLevel":01`, `"delayLevel":1e1`, `"delayLevel":1.5`, `"delayLevel":2147483648`, `"delayLevel":-1`,
		`"delay":"01s"`, `"delay":"1.s"`, `"delay":".5s"`, `"delay":"1.0000000001s"`, `"delay":"999999999999s"`, `"delay":"1"`,
		`"deliverAt":"2030-01-02T15:04:05.123+02:00"`, `"deliverAt":"2030-01-02T15:04:05.1234567891Z"`, `"deliverAt":"2030-01-02T5:04:05.1234567891Z"`,
		`"deliverAt":"2030-01-02T15:04:05,5Z"`, `"deliverAt":"0001-01-01T00:00:00+01:00"`, `"deliverAt":"2030-02-30T15:04:05Z"`,
	} {
		f.Add([]byte(`{"topic":"t","onConflict":"ON_CONFLICT_KEEP","messages":[{` + message + `}]}`))
	}
	f.Add([]byte("{}\x00"))
	f.Add([]byte("{} {}"))
	f.Fuzz(func(t *testing.T, text []byte) { reads(t, &morrowv1.ScheduleRequest{}, text) })
}
