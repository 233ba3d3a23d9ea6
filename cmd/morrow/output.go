package main

import (
	"bufio"
	"bytes"
	"encoding/json"
	"fmt"
	"os"
	"strings"
	"text/tabwriter"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/durationpb"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/human"
	"github.com/morrow/morrow/internal/names"
	"github.com/morrow/morrow/internal/terminal"
)

// page is output for people. Whatever is put on it is made safe for a terminal.
type page struct{ table *tabwriter.Writer }

// row's cells line up with those of the rows next to it.
func (p page) row(cells ...any) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = terminal.Line(cellText(cell))
	}
	fmt.Fprintln(p.table, strings.Join(texts, "\t"))
}

func (p page) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

func cellText(cell any) string {
	const none = "-"
	switch v := cell.(type) {
	case *timestamppb.Timestamp:
		if v != nil {
			return human.Time(v.AsTime())
		}
	case *durationpb.Duration:
		if v != nil {
			return human.Span(v.AsDuration())
		}
	case []byte:
		return cellText(string(v))
	default:
		if text := fmt.Sprint(v); text != "" {
			return text
		}
	}
	return none
}

// show prints a response, either as JSON or as forPeople lays it out.
func (s *session) show(response proto.Message, forPeople func(page)) error {
	if !s.json {
		return showPage(forPeople)
	}
	document, err := protojson.MarshalOptions{EmitDefaultValues: true}.Marshal(response)
	if err != nil {
		return err
	}
	return showJSON(document)
}

// report is show for a result that is no response of the API.
func (s *session) report(result any, forPeople func(page)) error {
	if !s.json {
		return showPage(forPeople)
	}
	document, err := json.Marshal(result)
	if err != nil {
		return err
	}
	return showJSON(document)
}

func showPage(layOut func(page)) error {
	out := bufio.NewWriter(os.Stdout)
	table := tabwriter.NewWriter(out, 0, 0, 2, ' ', 0)
	layOut(page{table})
	if err := table.Flush(); err != nil {
		return err
	}
	return out.Flush()
}

func showJSON(document []byte) error {
	var line bytes.Buffer
	// protojson varies its spaces from build to build.
	if err := json.Compact(&line, document); err != nil {
		return err
	}
	_, err := os.Stdout.Write(append(terminal.JSON(line.Bytes()), '\n'))
	return err
}

// note tells a person something that is no part of the result.
func note(format string, args ...any) {
	fmt.Fprintln(os.Stderr, terminal.Line(fmt.Sprintf(format, args...)))
}

// word makes CANCEL_OUTCOME_NOT_FOUND into "not found".
func word(value fmt.Stringer, prefix string) string {
	return strings.ToLower(strings.ReplaceAll(strings.TrimPrefix(value.String(), prefix), "_", " "))
}

func shortName(topic string) string { return strings.TrimPrefix(topic, names.DefaultNamespace+"/") }

func count[N int | int64](n N, noun string) string {
	if n != 1 {
		noun += "s"
	}
	return fmt.Sprintf("%d %s", n, noun)
}
