package timerfile

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"strings"
	"testing"

	"github.com/morrow/morrow/internal/base/human"
)

// sample reads what psql 15 or redis-cli 7 wrote.
func sample(t *testing.T, name string) string {
	content, err := os.ReadFile(filepath.Join("testdata", name))
	if err != nil {
		t.Fatal(err)
	}
	return string(content)
}

// gives expects a line of key|time|payload for each message.
func gives(t *testing.T, content string, options Options, want ...string) {
	t.Helper()
	messages, err := readAll(content, options)
	var got []string
	for _, m := range messages {
		when := m.Delay.AsDuration().String()
		if m.DeliverAt != nil {
			when = human.Time(m.DeliverAt.AsTime())
		}
		got = append(got, m.Key+"|"+when+"|"+string(m.Payload))
	}
	if err != nil || fmt.Sprintf("%q", got) != fmt.Sprintf("%q", want) {
		t.Errorf("%.300q gives %.300q, %v\nwant %.300q", content, got, err, want)
	}
}

func refuses(t *testing.T, content string, options Options, want string) {
	t.Helper()
	if got, err := readAll(content, options); err == nil || !regexp.MustCompile(want).MatchString(err.Error()) {
		t.Errorf("%q gives %v, %v; want %s", content, got, err, want)
	}
}

func TestCopyTextIsReadAsPostgreSQLMeantIt(t *testing.T) {
	const at = "|2031-03-04T09:30:00Z|"
	want := []string{"a" + at + `{"path":"C:\\tmp","q":"say \"hi\""}`, at + "two\nlines\tand a tab", "c" + at + `"quoted"`, "d" + at + `\N`, "e" + at}
	gives(t, sample(t, "text-header.copy"), Options{Format: Copy}, want...)
	gives(t, sample(t, "text.copy")+"\\.\n", Options{Format: Copy, Header: []string{"key", "deliver_at", "payload", "ordering_key"}}, want...)
	gives(t, sample(t, "text-json.copy"), Options{Format: Copy}, want...)
	gives(t, sample(t, "text.csv"), Options{Format: CSV}, want...)
	gives(t, "delay|payload\n1h|a\\|b\\101\\x41\\\\\n", Options{Format: Copy}, `|1h0m0s|a|bAA\`)

	refuses(t, sample(t, "text.copy"), Options{}, "^line 1: .*--header")
	refuses(t, sample(t, "text.copy"), Options{Header: []string{"delay", "payload"}}, "^line 1: .*2 cells that --header names")
	refuses(t, "delay\tkey\n1h\t\\377\n", Options{Format: Copy}, "^line 2: key .*not UTF-8")
	refuses(t, "delay\tpayload\n1h\tcut\\\n", Options{Format: Copy}, "^line 2: ends in a backslash")
	refuses(t, "delay\tpayload\n1h\ta\n\\.\n1h\tb\n", Options{Format: Copy}, "^line 4: follows")
}

func TestWhatMayBeCopyTextIsNotGuessed(t *testing.T) {
	for _, cell := range []string{`a\\b`, `\N`, `a\nb`, `"quoted"`} {
		refuses(t, "delay\tpayload\n1h\tfine\n1h\t"+cell, Options{}, "^line 3: payload .*--format copy.*--format csv")
	}
	refuses(t, "key,delay,payload\n\\N,1h,x", Options{}, "^line 2: key .*--format copy")
	gives(t, "delay\tpayload\n1h\ta\\\\b", Options{Format: CSV}, `|1h0m0s|a\\b`)
	// COPY writes none of these.
	gives(t, "delay\tpayload\tnote\n1h\t{\"a\":\"\\\"\\n\"}\t\\N\n1h\tC:\\data\t", Options{}, `|1h0m0s|{"a":"\"\n"}`, `|1h0m0s|C:\data`)
	gives(t, "\"delay\"\t\"payload\"\n\"1h\"\t\"x\"", Options{}, "|1h0m0s|x")
	gives(t, "delay,payload\n1h,C:\\temp", Options{}, `|1h0m0s|C:\temp`)
}

func TestAByteaIsDecodedOrRefused(t *testing.T) {
	for name, format := range map[string]Format{"bytea.copy": Copy, "bytea.csv": "", "bytea.jsonl": ""} {
		refuses(t, sample(t, name), Options{Format: format}, "bytea.*--payload-encoding hex")
		gives(t, sample(t, name), Options{Format: format, PayloadEncoding: "hex"}, "a|168h0m0s|hi", "b|36h0m0s|\x00\xff\\", "c|36h0m0s|")
	}
	gives(t, "delay,payload\n1h,\\x6869", Options{PayloadEncoding: "text"}, `|1h0m0s|\x6869`)
	gives(t, "delay,payload\n1h,0x6869", Options{PayloadEncoding: "hex"}, "|1h0m0s|hi")
	refuses(t, "delay,payload\n1h,hi", Options{PayloadEncoding: "hex"}, `^line 2: payload "hi" is not hex`)
}

func TestADelayWithAMarkThatMayGroupThousandsIsNotGuessed(t *testing.T) {
	for _, content := range []string{"delay;key\n86.400;", "delay\tkey\n86.400 s\t", "delay;key\n86,400;", "delay,key\n\"86,400\","} {
		refuses(t, content, Options{DelayUnit: "s"}, "^line 2: delay .*--decimal-mark")
	}
	gives(t, "delay;key\n86.400;\n86,400;\n1.000,5 s;", Options{DelayUnit: "s", DecimalMark: "comma"}, "|24h0m0s|", "|1m26.4s|", "|16m40.5s|")
	gives(t, "delay;key\n86.400;\n86,400;", Options{DelayUnit: "s", DecimalMark: "point"}, "|1m26.4s|", "|24h0m0s|")
	gives(t, "delay;key\n1,5;\n0.500;\n1.209.600;\n1.5h;\n1.12:00:00;", Options{DelayUnit: "s"}, "|1.5s|", "|500ms|", "|336h0m0s|", "|1h30m0s|", "|36h0m0s|")
	gives(t, "delay,key\n86.400,", Options{DelayUnit: "s"}, "|1m26.4s|")
	gives(t, `{"delay":86.400}`, Options{DelayUnit: "s", DecimalMark: "comma"}, "|1m26.4s|")
	refuses(t, "delay;key\n1.5;", Options{DelayUnit: "s", DecimalMark: "comma"}, "^line 2: delay .*decimal comma")
}

func TestANumberThatASpreadsheetRoundedIsRefused(t *testing.T) {
	for _, content := range []string{
		"delay,key\n1h,1.23457E+11", "delay;key\n1h;1,23457E+11", "delay,ordering_key\n1h,1e+05", "delay,key\n1h,123456.0",
		"delay,payload\n1h,1.23457E+11", `{"delay":"1h","key":1.23457e+11}`,
	} {
		refuses(t, content, Options{}, "rounded.*--allow-floats")
	}
	gives(t, "delay,key\n1h,1.23457E+11", Options{AllowFloats: true}, "1.23457E+11|1h0m0s|")
	gives(t, "delay,key,payload\n1h,1E11,6.02e+23", Options{}, "1E11|1h0m0s|6.02e+23")
}

func TestARowOfTotalsIsNoMessage(t *testing.T) {
	const content = "key,delay,payload\na,1h,x\nTotal,1h,"
	refuses(t, content, Options{}, "^line 3: .*totals")
	gives(t, content, Options{Format: CSV}, "a|1h0m0s|x", "Total|1h0m0s|")
}

func TestTheBase64OfTheAPIIsNotTakenForText(t *testing.T) {
	const at, binary = `"deliverAt":"2031-03-04T09:30:00Z"`, `"payload":"AP8="`
	for _, content := range []string{
		`{"messages":[{"id":"1:0",` + binary + `,` + at + `}]}`, `{"message":{"id":"1:0",` + binary + `},"waiting":true}`,
		`{"id":"1:0",` + binary + `,` + at + `}`, `{"payload":"aGk=",` + at + `}`,
	} {
		refuses(t, content, Options{}, "^line 1: .*--payload-encoding base64")
	}
	gives(t, `{"id":"1:0",`+binary+`,`+at+`}`, Options{PayloadEncoding: "base64"}, "|2031-03-04T09:30:00Z|\x00\xff")
	gives(t, `{"id":"7","payload":"test",`+at+`}`, Options{}, "|2031-03-04T09:30:00Z|test")
}

func TestASortedSetIsReadAsRedisCLIPrintsIt(t *testing.T) {
	const at = "|2031-03-04T09:30:0"
	for _, name := range []string{"zrange.txt", "zrange.csv", "zrange-resp3.csv", "zrange-terminal.txt", "zrange-terminal-resp3.txt"} {
		for _, content := range []string{sample(t, name), "\ufeff" + strings.ReplaceAll(sample(t, name)+"\n\n", "\n", "\r\n")} {
			gives(t, content, Options{}, at+`0Z|{"order":17}`, at+"0.123Z|", at+`0.5Z|café, "x" \ y`, at+"1Z|42")
		}
	}
	gives(t, `"two\nlines","1930383000","\x00\xff","1930383001"`, Options{}, at+"0Z|two\nlines", at+"1Z|\x00\xff")
	gives(t, "[{}]\n1930383000\n", Options{Columns: Columns{Key: "member"}}, "[{}]"+at+"0Z|[{}]")
	gives(t, "1930383009\n1930383000\n", Options{Format: Redis}, at+"0Z|1930383009")
	gives(t, "\n", Options{Format: Redis})
	gives(t, "{}\n1930383000 \n  \n", Options{}, at+"0Z|{}")

	refuses(t, "1930383009\n1930383000\n", Options{}, "--format redis")
	refuses(t, "a\n1930383000\ntwo\nlines\n1930383001\n", Options{}, "^line 4: .*no score.*--csv")
	refuses(t, "a\n1930383000\n\xff\n1930383001\n", Options{}, "^line 3: .*--csv")
	refuses(t, "a\n1930383000\nb\n", Options{}, "^line 3: .*no score")
	refuses(t, `"a","1930383000","b`, Options{}, "^line 1: .*member 2")
	refuses(t, "\"a\",\"1930383000\"\n\"b\",\"1930383000\"\n", Options{}, "^line 2: .*--header")
	refuses(t, "a\n5\n", Options{Format: Redis}, `^line 1: deliver_at "5"`)
	refuses(t, "a\n1930383000\n", Options{Columns: Columns{Key: "id"}}, `no column "id"`)
}

func TestASortedSetOnOneLineMayBeLongerThanARow(t *testing.T) {
	pair := `"` + strings.Repeat("x", 1<<20) + `","1930383000"`
	if got, err := readAll(strings.Repeat(pair+",", 33)+pair, Options{Format: Redis}); err != nil || len(got) != 34 {
		t.Errorf("%d rows, %v", len(got), err)
	}
}
