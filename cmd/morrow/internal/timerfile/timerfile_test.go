package timerfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"io"
	"regexp"
	"slices"
	"strings"
	"testing"
	"testing/iotest"
	"time"

	"golang.org/x/text/encoding/charmap"
	"golang.org/x/text/encoding/unicode"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"
	"pgregory.net/rapid"

	"github.com/morrow/morrow/cmd/morrow/internal/terminal"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func readAll(content string, options Options) (messages []*morrowv1.NewMessage, err error) {
	r, err := NewReader(strings.NewReader(content), options)
	for err == nil {
		var row Row
		if row, err = r.Read(); err == nil {
			messages = append(messages, row.Message)
		}
	}
	if errors.Is(err, io.EOF) {
		err = nil
	}
	return messages, err
}

func same(a, b *morrowv1.NewMessage) bool { return proto.Equal(a, b) }

func TestEverySpellingOfAFileGivesTheSameMessages(t *testing.T) {
	at := timestamppb.New(time.Date(2031, 3, 4, 9, 30, 0, 0, time.UTC))
	want := []*morrowv1.NewMessage{{Key: "order-17", DeliverAt: at, Payload: []byte(`{"order":17}`)}, {DeliverAt: at, Payload: []byte("café,\nau lait")}}
	const header = "key,deliver_at,payload\n"
	const clean = header + "order-17,2031-03-04T09:30:00Z,\"{\"\"order\"\":17}\"\n,2031-03-04T09:30:00Z,\"café,\nau lait\"\n"
	wide, err := unicode.UTF16(unicode.LittleEndian, unicode.UseBOM).NewEncoder().String(clean)
	if err != nil {
		t.Fatal(err)
	}
	for name, file := range map[string]struct {
		content string
		options Options
	}{
		"clean":          {content: clean},
		"BOM and CRLF":   {content: "\ufeff" + strings.ReplaceAll(clean, "\n", "\r\n")},
		"CR":             {content: strings.ReplaceAll(clean, "\n", "\r")},
		"UTF-16":         {content: wide},
		"windows-1252":   {strings.ReplaceAll(clean, "é", "\xe9"), Options{Encoding: Encoding{charmap.Windows1252}}},
		"title and gaps": {content: "Timers, \"March\n\n,,\n" + clean + ",,\n \n" + header},
		"semicolons":     {content: "sep=;\nKey;Deliver At;PAYLOAD;\norder-17 ;2031-03-04 10:30:00+01;\"{\"\"order\"\":17}\";\n;1930383000;\"café,\nau lait\";"},
		"tabs":           {content: "key\tdeliverAt\tpayload\norder-17\t1930383000000\t{\"order\":17}\n\t1930383000\t\"café,\nau lait\"\n"},
		"padded":         {content: "key, deliver_at, payload\norder-17, 1930383000, \"{\"\"order\"\":17}\"\n, 1930383000, \"café,\nau lait\"\n"},
		"other names":    {strings.Replace(clean, header, "ref,Run At,body\n", 1), Options{Columns: Columns{Key: "ref", DeliverAt: "run_at", Payload: "body"}}},
		"JSON Lines":     {content: "\n" + `{"key":"order-17","deliver_at":1930383000,"payload":{"order":17}}` + "\r\n\n" + `{"key":null,"deliverAt":"2031-03-04T09:30:00Z","payload":"café,\nau lait"}`},
	} {
		if got, err := readAll(file.content, file.options); err != nil || !slices.EqualFunc(got, want, same) {
			t.Errorf("%s gives %v, %v", name, got, err)
		}
	}
}

func TestAFaultIsRefusedWithItsLineAndCause(t *testing.T) {
	const start = "Title\nkey,delay,payload\na,1h,\"two\nlines\"\n\n"
	for content, want := range map[string]string{
		start + "b,1h,caf\xe9\n":           "line 6: .*--encoding",
		"k\x00e\x00y\x00":                  "line 1: .*--encoding",
		start + "b,90,x\n":                 "line 6: .*--delay-unit",
		start + "b,,x\n":                   "line 6: has neither",
		start + "b,1h,x,y\n":               "line 6: has 4 cells",
		start + "b,1h\n":                   "line 6: has only 2",
		start + "b,1h,\"open\nc,1h,x\n":    "line 6: .*unclosed quote",
		start + `b,1h,{"a":1,"b":2}`:       "line 6: .*put quotes around",
		"key,when,payload\n":               "line 1: .*--deliver-at-column",
		"key,delay,body\n":                 `line 1: .*"body".*--payload-column`,
		"key,delay,payload,Key\n":          "line 1: has the column key twice",
		"deliver_at,delay\n1930383000,1h":  "line 2: has both",
		"deliver_at,key\n03/04/2031,a":     `line 2: deliver_at "03/04/2031".*--date-order`,
		"{\"delay\":\"1h\"}\n{\"delay\":":  "line 2: is not one JSON object",
		`{"delay":"1h","body":"x"}`:        "line 1: .*--payload-column",
		`{"delay":"1h","properties":"no"}`: "line 1: properties",
		`[{"delay":"1h"}]`:                 "line 1: .*jq",
	} {
		if _, err := readAll(content, Options{}); err == nil || !regexp.MustCompile("^"+want).MatchString(err.Error()) {
			t.Errorf("%q gives %v, want %s", content, err, want)
		}
	}
}

func TestAColumnFlagThatNamesNothingIsRefused(t *testing.T) {
	for _, content := range []string{"ref,delay,payload\na,1h,x", `{"ref":"a","delay":"1h","payload":"x"}`} {
		if _, err := readAll(content, Options{Columns: Columns{Key: "reff"}}); err == nil || !strings.Contains(err.Error(), `no column "reff" for --key-column`) {
			t.Errorf("%q gives %v", content, err)
		}
	}
}

func TestAnExportReadsBackAndHoldsNoFormulaOrControlCode(t *testing.T) {
	text := rapid.OneOf(rapid.String(), rapid.SampledFrom([]string{`\N`, `\x6869`, `a\\b`, "1.23457E+11", "aGk="}), rapid.StringOf(rapid.SampledFrom([]rune("=+-@;,\"'% \t\r\n\x00\ufeff\u00a0a2"))))
	formula := regexp.MustCompile(`(^|;)[\s"]*[=+\-@]`)
	rapid.Check(t, func(t *rapid.T) {
		m := &morrowv1.Message{
			Id: "7:1", Key: text.Draw(t, "key"), OrderingKey: text.Draw(t, "ordering key"), DeliverAt: timestamppb.New(time.UnixMilli(1930383000123)),
			Payload:    append([]byte(text.Draw(t, "payload")), rapid.SliceOf(rapid.Byte()).Draw(t, "binary")...),
			Properties: rapid.MapOfN(text, text, 0, 2).Draw(t, "properties"),
		}
		m.Tags = rapid.SliceOfNDistinct(text.Filter(func(tag string) bool { return tag != "" }), 0, 2, rapid.ID).Draw(t, "tags")
		if rapid.Bool().Draw(t, "repeats") {
			m.Repeat = &morrowv1.Repeat{
				Cron: strings.TrimSpace(text.Draw(t, "cron")), Every: durationpb.New(time.Duration(rapid.Int64Range(1000, 3e12).Draw(t, "every")) * time.Millisecond),
				Months: 2, TimeZone: "Etc/GMT+1", Until: m.DeliverAt, Count: 7, Missed: morrowv1.Missed_MISSED_ALL,
			}
			m.Resume = &morrowv1.SeriesPlace{FirstAt: timestamppb.New(time.UnixMilli(1e12)), PlannedAt: m.DeliverAt, Occurrence: 3}
		}
		want := &morrowv1.NewMessage{
			Id: m.Id, Key: m.Key, OrderingKey: m.OrderingKey, DeliverAt: m.DeliverAt, Payload: m.Payload, Properties: m.Properties,
			Tags: m.Tags, Repeat: m.Repeat, Resume: m.Resume,
		}
		var table, objects bytes.Buffer
		for file, w := range map[*bytes.Buffer]Writer{&table: NewCSVWriter(&table, true), &objects: NewJSONWriter(&objects, true)} {
			if err := errors.Join(w.Write(m), w.Flush()); err != nil {
				t.Fatal(err)
			}
			if got, err := readAll(file.String(), Options{}); err != nil || len(got) != 1 || !same(got[0], want) {
				t.Fatalf("%q reads back as %v, %v", file, got, err)
			}
			if flat := strings.ReplaceAll(file.String(), "\n", ""); terminal.Line(flat) != flat {
				t.Fatalf("%q has a control code", file)
			}
		}
		rows, err := csv.NewReader(&table).ReadAll()
		if err != nil || slices.ContainsFunc(rows[1], formula.MatchString) {
			t.Fatalf("the cells are %q, %v", rows, err)
		}
	})
}

func TestNoPayloadIsCutOrJoinedInSilence(t *testing.T) {
	const commas, tabs = "key,delay,payload,note\n", "key\tdelay\tpayload\n"
	for content, want := range map[string]string{
		commas + "a,1h,hello, world,":                  "has 5 cells",
		commas + `a,1h,{"a":1, "b":2},`:                "put quotes around",
		commas + `a,1h,{"a":1, "b":2}`:                 "put quotes around",
		"key,delay,payload\na,1h,hello,":               "has 4 cells",
		"key,delay,payload,\na,1h,hello, world":        "has 4 cells",
		"key,delay,payload,note,by\na,1h,hello, world": "has only 4",
		tabs + "a\t1h\t\"open\nb\t1h\tx\n":             "unclosed quote",
		tabs + "a\t1h\t\"Hi\" you\nb\t1h\t\"x\"\n":     "unclosed quote",
	} {
		if got, err := readAll(content, Options{}); err == nil || !regexp.MustCompile("^line 2: .*"+want).MatchString(err.Error()) {
			t.Errorf("%q gives %v, %v, want %s", content, got, err, want)
		}
	}
}

func TestAPayloadKeepsItsText(t *testing.T) {
	for content, want := range map[string]string{
		"delay\tpayload\tnote\n\n1h\t{\"a\": 1, \"b\": \"c\"}\t\n": `{"a": 1, "b": "c"}`,
		"delay\tpayload\r\n1h\t\"{\"\"a\"\": 1}\"\r\n":             `{"a": 1}`,
		"[March]\ndelay,payload\n1h,\"a\n\ufeffb\"\n":              "a\n\ufeffb",
	} {
		if got, err := readAll(content, Options{}); err != nil || len(got) != 1 || string(got[0].Payload) != want {
			t.Errorf("%q gives %v, %v", content, got, err)
		}
	}
}

func TestALongLineIsSearchedOnce(t *testing.T) {
	// Searching the whole line again after each byte would outlast the test's timeout.
	long := strings.Repeat("x", 4<<20)
	l := newLines(iotest.OneByteReader(strings.NewReader(long + "\r\n" + long)))
	for range 2 {
		if line, err := l.next(); err != nil || line != long {
			t.Fatalf("%d bytes, %v", len(line), err)
		}
	}
	if _, err := readAll(strings.Repeat("x", maxRowBytes+1), Options{}); err == nil || !strings.Contains(err.Error(), "longer than 32 MiB") {
		t.Error(err)
	}
}

func TestAnArrayIsRefusedAtItsStart(t *testing.T) {
	array := strings.NewReader("[" + strings.Repeat(`{"delay":"1h"},`, 100_000))
	if _, err := NewReader(array, Options{}); err == nil || !strings.Contains(err.Error(), "jq") || array.Len() == 0 {
		t.Errorf("%v, with %d bytes left", err, array.Len())
	}
}
