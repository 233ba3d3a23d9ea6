package main

import (
	"bufio"
	"bytes"
	"cmp"
	"encoding/json"
	"fmt"
	"os"
	"strconv"
	"strings"
	"text/tabwriter"

	"google.golang.org/protobuf/encoding/protojson"
	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/cmd/morrow/internal/terminal"
	"github.com/morrow/morrow/internal/base/human"
	"github.com/morrow/morrow/internal/core/names"
)

// page is output for people. Whatever is put on it is made safe for a terminal.
type page struct{ table *tabwriter.Writer }

// none stands in a cell that has no value.
const none = "-"

// row's cells line up with those of the rows next to it.
func (p page) row(cells ...string) {
	texts := make([]string, len(cells))
	for i, cell := range cells {
		texts[i] = terminal.Line(cmp.Or(cell, none))
	}
	fmt.Fprintln(p.table, strings.Join(texts, "\t"))
}

func (p page) line(format string, args ...any) { p.row(fmt.Sprintf(format, args...)) }

func number[N int32 | uint32 | int64](n N) string { return strconv.FormatInt(int64(n), 10) }

// ordinal is a number that counts from 1, and so is 0 if there is none.
func ordinal(n int32) string {
	if n == 0 {
		return none
	}
	return number(n)
}

func timeText(t *timestamppb.Timestamp) string {
	if t == nil {
		return none
	}
	return human.Time(t.AsTime())
}

// apiJSON spells a message as the JSON API does.
var apiJSON = protojson.MarshalOptions{EmitDefaultValues: true}

// show prints a response, either as JSON or as forPeople lays it out.
func (s *session) show(response proto.Message, forPeople func(page)) error {
	if !s.json {
		return showPage(forPeople)
	}
	document, err := apiJSON.Marshal(response)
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
