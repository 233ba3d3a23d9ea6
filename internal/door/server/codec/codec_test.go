package codec

import (
	"bytes"
	"errors"
	"fmt"
	"slices"
	"strings"
	"testing"

	"connectrpc.com/connect"
	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/encoding/protowire"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func scheduleDecoder() Decoder {
	return Binary(new(morrowv1.ScheduleRequest).ProtoReflect().Descriptor())
}

func read(d Decoder, data []byte) (*morrowv1.ScheduleRequest, error) {
	request := new(morrowv1.ScheduleRequest)
	if _, err := d.Check(data); err != nil {
		return nil, err
	}
	return request, d.Decode(data, request)
}

func nested(number protowire.Number, parts ...[]byte) []byte {
	return protowire.AppendBytes(protowire.AppendTag(nil, number, protowire.BytesType), slices.Concat(parts...))
}

func varint(number protowire.Number) []byte {
	return protowire.AppendVarint(protowire.AppendTag(nil, number, protowire.VarintType), 1)
}

func batch(messages int) *morrowv1.ScheduleRequest {
	request := &morrowv1.ScheduleRequest{Topic: "orders", OnConflict: morrowv1.OnConflict_ON_CONFLICT_REPLACE}
	for i := range messages {
		request.Messages = append(request.Messages, &morrowv1.NewMessage{
			Payload: bytes.Repeat([]byte{0xff}, 100), Key: fmt.Sprint(`é,"[:\`, i), Delay: durationpb.New(1e9),
		})
	}
	request.Messages[0].Properties = map[string]string{"a": "b"}
	return request
}

func TestTheLargestBatchIsRead(t *testing.T) {
	want := batch(maxItems)
	binary, _ := want.MarshalVT()
	for _, c := range []struct {
		Decoder
		data []byte
	}{{scheduleDecoder(), binary}, {JSON{}, []byte(protojson.Format(want))}} {
		if overhead, _ := c.Check(c.data); overhead != maxItems*(itemBytes+messageBytes)+propertyBytes {
			t.Errorf("%T: overhead %d", c.Decoder, overhead)
		}
		got, err := read(c, c.data)
		if err != nil || !proto.Equal(got, want) {
			t.Errorf("%T: the request differs; %v", c.Decoder, err)
		}
	}
}

func TestNoNameKeepsItsRequestInMemory(t *testing.T) {
	for _, want := range []proto.Message{
		&morrowv1.ScheduleRequest{Topic: "orders", RequestId: "first"},
		&morrowv1.AckRequest{Topic: "orders", Subscription: "billing"},
		&morrowv1.PollRequest{Topic: "orders", Consumer: "one"},
	} {
		data, _ := proto.Marshal(want)
		got := want.ProtoReflect().New().Interface()
		err := Binary(want.ProtoReflect().Descriptor()).Decode(data, got)
		if clear(data); err != nil || !proto.Equal(got, want) {
			t.Errorf("%v has become %v: %v", want, got, err)
		}
	}
}

func TestABadRequestIsRefusedByItsField(t *testing.T) {
	const (
		unknown = morrowv1.Reason_REASON_UNKNOWN_FIELD
		bad     = morrowv1.Reason_REASON_MALFORMED_REQUEST
		tooMany = morrowv1.Reason_REASON_OUT_OF_RANGE
	)
	binary, empty := scheduleDecoder(), nested(2)
	for _, c := range []struct {
		decoder     Decoder
		data        string
		reason      morrowv1.Reason
		field, text string
	}{
		{binary, string(varint(99)), unknown, "99", "unknown field"},
		{binary, string(slices.Concat(empty, varint(3), nested(2, varint(14)))), unknown, "messages[1].14", ""},
		{binary, string(nested(2, nested(7, varint(3)))), unknown, "messages[0].delay.3", ""},
		{binary, string(nested(2, nested(6, varint(3)))), unknown, "messages[0].deliverAt.3", ""},
		{binary, string(nested(2, nested(2, varint(3)))), unknown, "messages[0].properties.3", ""},
		{binary, string(nested(2, nested(3, []byte{0xff}))), bad, "messages[0].key", "UTF-8"},
		{binary, string(nested(2, nested(2, nested(2, []byte{0xff})))), bad, "messages[0].properties.value", "UTF-8"},
		{binary, string(varint(1)), bad, "topic", "wire type"},
		{binary, "\x0a\x05ab", bad, "topic", "cut off"},
		{binary, "\x00", bad, "", "tag"},
		{binary, string(bytes.Repeat(empty, maxItems+1)), tooMany, "messages", "10001 items"},
		{binary, string(nested(2, bytes.Repeat(empty, maxProperties+1))), tooMany, "", "500001 properties"},

		{JSON{}, `{"topik":"a"}`, unknown, "topik", `unknown field "topik"`},
		{JSON{}, "{\"topic\":\"é\",\n\"messages\":[{\"key\":\"éé\"}, {\"key\":\"k\",\"dealy\":\"1s\"}]}", unknown, "messages[1].dealy", ""},
		{JSON{}, `{"\u001b[2J":1}`, unknown, "\ufffd[2J", ""},
		{JSON{}, `{"messages":[{"delay":"30m"}]}`, bad, "messages[0].delay", `"1800s"`},
		{JSON{}, `{"messages":[{"delay":{"seconds":1}}]}`, bad, "messages[0].delay", "unexpected token"},
		{JSON{}, `{"messages":[{"deliverAt":"tomorrow"}]}`, bad, "messages[0].deliverAt", "RFC 3339"},
		{JSON{}, `{"messages":[{"payload":"` + strings.Repeat("!", 1000) + `"}]}`, bad, "messages[0].payload", "base64"},
		{JSON{}, `{"onConflict":"REPLACE"}`, bad, "onConflict", "REPLACE"},
		{JSON{}, `{"topic":"a"`, bad, "", "EOF"},
		{JSON{}, `]`, bad, "", "line 1"},
		{JSON{}, strings.Repeat("[", 1000), bad, "", "line 1"},
		{JSON{}, `{"messages":[` + strings.Repeat(`{},`, maxItems) + `{}]}`, tooMany, "messages", "10001 items"},
		{JSON{}, `{"messages":[{"properties":{` + strings.Repeat(`"":"",`, maxProperties) + `"":""}}]}`, tooMany, "", "500001 properties"},
	} {
		_, err := read(c.decoder, []byte(c.data))
		refused, ok := errors.AsType[*connect.Error](err)
		if !ok {
			t.Errorf("%.60q: %v", c.data, err)
			continue
		}
		detail, _ := refused.Details()[0].Value()
		if !proto.Equal(detail, &morrowv1.Refusal{Reason: c.reason, Field: c.field}) || !strings.Contains(err.Error(), c.text) || len(err.Error()) > 400 {
			t.Errorf("%.60q: got %v (%v), want %v at %q with %q", c.data, err, detail, c.reason, c.field, c.text)
		}
	}
}

// Check is all that stands between a request and the decoders, so whatever passes
// it must read the same with the reference decoder, and leave nothing unknown.
func FuzzBinaryAgreesWithProtobuf(f *testing.F) {
	seed, _ := batch(2).MarshalVT()
	f.Add(seed)
	decoder := scheduleDecoder()
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := read(decoder, data); err != nil {
			return
		}
		var all, known morrowv1.ScheduleRequest
		err := errors.Join(proto.Unmarshal(data, &all), proto.UnmarshalOptions{DiscardUnknown: true}.Unmarshal(data, &known))
		if err != nil || !proto.Equal(&all, &known) {
			t.Fatalf("accepted %x: %v", data, err)
		}
	})
}

func FuzzJSONIsReadOrRefused(f *testing.F) {
	f.Add([]byte(protojson.Format(batch(2))))
	f.Fuzz(func(t *testing.T, data []byte) {
		if _, err := read(JSON{}, data); err != nil && connect.CodeOf(err) != connect.CodeInvalidArgument {
			t.Fatal(err)
		}
	})
}

func BenchmarkBinary(b *testing.B) {
	good, _ := batch(500).MarshalVT()
	for name, data := range map[string][]byte{"batch of 500": good, "16 MiB of empty items": bytes.Repeat(nested(2), 8<<20)} {
		b.Run(name, func(b *testing.B) {
			b.ReportAllocs()
			decoder := scheduleDecoder()
			for b.Loop() {
				_, _ = read(decoder, data)
			}
		})
	}
}

func TestTheTagsOfAFullBatchAreNoItemsOfIt(t *testing.T) {
	request := &morrowv1.ScheduleRequest{}
	for range maxItems {
		request.Messages = append(request.Messages, &morrowv1.NewMessage{Tags: []string{"a", "b"}})
	}
	asBinary, _ := proto.Marshal(request)
	asJSON, _ := protojson.Marshal(request)
	for data, decoder := range map[string]Decoder{string(asBinary): Binary(request.ProtoReflect().Descriptor()), string(asJSON): JSON{}} {
		if overhead, err := decoder.Check([]byte(data)); err != nil || overhead != maxItems*(itemBytes+messageBytes+2*propertyBytes) {
			t.Errorf("%T: got %d, %v", decoder, overhead, err)
		}
	}
}
