package record

import (
	"bytes"
	"encoding/binary"
	"errors"
	"math"
	"reflect"
	"testing"

	"pgregory.net/rapid"
)

func anyRecord(t *rapid.T) Record {
	slot := rapid.Uint64().Draw(t, "slot")
	return Record{
		Position: Position{Due: rapid.Int64Range(0, math.MaxInt64-1).Draw(t, "due"), Slot: slot},
		Origin:   rapid.Uint64Max(slot).Draw(t, "origin"),
		ID:       ID{rapid.Uint64().Draw(t, "ledger"), rapid.Uint32().Draw(t, "entry")},
		Attempts: rapid.Uint32().Draw(t, "attempts"),
		Body:     rapid.SliceOfN(rapid.Byte(), 1, 200).Draw(t, "body"),
	}
}

func TestARunOfRecordsReadsBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		want := rapid.SliceOfN(rapid.Custom(anyRecord), 1, 5).Draw(t, "records")
		encoded := AppendAll(nil, want)
		if got, err := DecodeAll(encoded); err != nil || !reflect.DeepEqual(got, want) {
			t.Fatalf("got %v, %v", got, err)
		}
		if at, size, err := Peek(encoded); err != nil || at != want[0].Position || size != want[0].Size() {
			t.Fatalf("peeked %v of %d bytes, %v", at, size, err)
		}
	})
}

func TestTheEncodingIsFixed(t *testing.T) {
	content := Content{Key: "k", OrderingKey: "o", Properties: map[string]string{"b": "2", "a": "1"}, Payload: []byte("hi")}
	r := Record{Position: Position{Due: 300, Slot: 7}, Origin: 5, ID: ID{9, 4}, Attempts: 3, Body: content.Append(nil)}
	const want = "\x16\xac\x02\x07\x02\x09\x04\x03" + "\x01k\x01o\x08\x01a\x011\x01b\x012hi"
	if got := r.Append(nil); string(got) != want {
		t.Errorf("got %q, want %q", got, want)
	}
	if got := HashKey(nil); got != 0x2d06800538d394c2 {
		t.Errorf("keys no longer hash with XXH3: %x", got)
	}
}

func TestMalformedRecordsAreRefused(t *testing.T) {
	of := func(fields ...uint64) []byte {
		var inner []byte
		for _, f := range fields {
			inner = binary.AppendUvarint(inner, f)
		}
		return append([]byte{byte(len(inner))}, inner...)
	}
	whole := of(1, 2, 0, 3, 4, 5)
	if _, _, err := Decode(whole); err != nil {
		t.Fatal(err)
	}
	for name, encoded := range map[string][]byte{
		"cut short":               whole[:len(whole)-1],
		"a field is missing":      of(1, 2, 0, 3, 4),
		"due at the end of time":  of(math.MaxInt64, 2, 0, 3, 4, 5),
		"origin before slot 0":    of(1, 2, 3, 3, 4, 5),
		"entry over 32 bits":      of(1, 2, 0, 3, 1<<32, 5),
		"attempts over 32 bits":   of(1, 2, 0, 3, 4, 1<<32),
		"a size that wraps round": binary.AppendUvarint(nil, math.MaxUint64),
	} {
		if _, err := DecodeAll(append(bytes.Clone(whole), encoded...)); !errors.Is(err, ErrMalformed) {
			t.Errorf("%s: %v", name, err)
		}
	}
}

func TestAppendingToABodyLeavesTheNextRecordAlone(t *testing.T) {
	encoded := AppendAll(nil, []Record{{Body: Body("a")}, {Body: Body("b")}})
	before := bytes.Clone(encoded)
	first, _, _ := Decode(encoded)
	if first.Body = append(first.Body, 'x'); string(first.Body) != "ax" || !bytes.Equal(encoded, before) {
		t.Errorf("the run is now %q", encoded)
	}
}

func TestPositionsOrderByDueTimeThenSlot(t *testing.T) {
	rising := []Position{{0, 9}, {1, 1}, Position{1, 1}.Next(), {1, math.MaxUint64}, {2, 0}, End}
	for i, p := range rising {
		for j, q := range rising {
			if p.Less(q) != (i < j) || p.Compare(q) != min(1, max(-1, i-j)) {
				t.Errorf("%v and %v: Less %t, Compare %d", p, q, p.Less(q), p.Compare(q))
			}
		}
	}
}

func TestABodyGivesItsContentBack(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		text := rapid.StringN(0, 200, -1)
		want := Content{
			Key: text.Draw(t, "key"), OrderingKey: text.Draw(t, "ordering key"),
			Properties: rapid.MapOfN(text, text, 0, 4).Draw(t, "properties"), Payload: []byte(text.Draw(t, "payload")),
		}
		if len(want.Properties) == 0 {
			want.Properties = nil
		}
		b := Body(want.Append(nil))
		if got := b.Unpack(); !reflect.DeepEqual(got, want) {
			t.Fatalf("got %+v", got)
		}
		if string(b.Key()) != want.Key || !bytes.Equal(b.Payload(), want.Payload) || (b.Lane() == 0) != (want.OrderingKey == "") {
			t.Fatalf("key %q, payload %q, lane %d", b.Key(), b.Payload(), b.Lane())
		}
	})
}

func TestParseID(t *testing.T) {
	for text, want := range map[string]ID{
		"28077:20854": {28077, 20854}, "0:0": {}, "1:2:3": {1, 2}, "1:2:-1": {1, 2},
		"9223372036854775807:4294967295": {math.MaxInt64, math.MaxUint32},
	} {
		got, ok := ParseID(text)
		if again, _ := ParseID(got.String()); !ok || got != want || again != want {
			t.Errorf("%q gives %v, %t", text, got, ok)
		}
	}
	for _, text := range []string{"", "1", "1:", ":1", "-1:2", "1:-2", "+1:2", " 1:2", "1:2:", "1:2:x", "1:2:3:4", "0x1:2", "9223372036854775808:0", "1:4294967296"} {
		if got, ok := ParseID(text); ok {
			t.Errorf("%q is read as %v", text, got)
		}
	}
}

func FuzzDecode(f *testing.F) {
	content := Content{Key: "k", OrderingKey: "o", Properties: map[string]string{"a": "b"}, Payload: []byte("hi")}
	f.Add(AppendAll(nil, []Record{{Position: Position{1 << 40, 9}, Origin: 2, ID: ID{3, 4}, Attempts: 1, Body: content.Append(nil)}, {}}))
	f.Add([]byte{9, 0, 0, 0, 0, 0, 0, 0, 0, 0xff})
	f.Add(bytes.Repeat([]byte{0xff}, 12))
	f.Fuzz(func(t *testing.T, b []byte) {
		r, rest, err := Decode(b)
		if _, errAll := DecodeAll(b); err != nil {
			if !errors.Is(err, ErrMalformed) || len(b) > 0 && errAll == nil {
				t.Fatalf("Decode: %v; DecodeAll: %v", err, errAll)
			}
			return
		}
		if at, size, err := Peek(b); err != nil || at != r.Position || size != len(b)-len(rest) || !at.Less(End) || at.Due < 0 {
			t.Fatalf("peeked %v of %d bytes, %v; decoded %v", at, size, err, r)
		}
		if again, _, err := Decode(r.Append(nil)); err != nil || !reflect.DeepEqual(again, r) {
			t.Fatalf("%v reads back as %v, %v", r, again, err)
		}
		if c := r.Body.Unpack(); c.Key != string(r.Body.Key()) || !bytes.Equal(c.Payload, r.Body.Payload()) || (c.OrderingKey == "") != (r.Body.Lane() == 0) {
			t.Fatalf("the body %q reads in two ways", r.Body)
		}
	})
}
