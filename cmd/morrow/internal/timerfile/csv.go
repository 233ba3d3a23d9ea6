package timerfile

import (
	"bytes"
	"encoding/csv"
	"errors"
	"fmt"
	"io"
	"slices"
	"strings"

	"github.com/morrow/morrow/internal/base/human"
)

// maxTitleLines bounds the search for a header.
const maxTitleLines = 50

// table reads the rows below a header.
type table struct {
	options      Options
	lines        *lines
	csv          *csv.Reader
	header       []string
	quotedHeader bool
	// width counts the empty cells at the end of the header too.
	width  int
	layout layout
	// above is how many lines the CSV reader has not seen.
	above int
}

func openTable(lines *lines, columns *columnSet, options Options) (t *table, err error) {
	if len(options.Header) > 0 {
		t, err = headless(lines, options)
	} else {
		t, err = findHeader(lines, columns)
	}
	if err != nil {
		return nil, err
	}
	t.options = options
	if t.layout, err = columns.layout(t.header); err == nil {
		err = columns.checkRenamed()
	}
	if err != nil {
		return nil, &Error{lines.number, err}
	}
	return t, nil
}

func findHeader(lines *lines, columns *columnSet) (*table, error) {
	first, firstNumber := lines.current, lines.number
	for range maxTitleLines {
		line, err := lines.nextFilled()
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		for _, separator := range ",;\t|" {
			if t := headed(lines, columns, line, separator); t != nil {
				return t, nil
			}
		}
	}
	return nil, Refuse(firstNumber, "neither %.80q nor a line below it is a header with deliver_at or delay and another column: name the column with %s or %s; "+
		"for a table with no header give one such as --header key,deliver_at,payload, and for ZRANGE ... WITHSCORES --format redis",
		first, deliverAt.flag(), delay.flag())
}

func newCSVReader(from io.Reader, separator rune, padded bool) *csv.Reader {
	r := csv.NewReader(from)
	r.Comma, r.FieldsPerRecord, r.ReuseRecord, r.TrimLeadingSpace = separator, -1, true, padded
	// Databases write {"order":17} between tabs with no quotes around it. Between
	// commas, a bare quote is the only sign that a payload has been cut at one.
	r.LazyQuotes = separator == '\t'
	return r
}

// headed returns a table if the line, cut at the separator, names a time and something else.
func headed(lines *lines, columns *columnSet, line string, separator rune) *table {
	// A space may open a payload, unless the header shows that it is padding.
	padded := separator != '\t' && strings.Contains(line, string(separator)+" ")
	names, err := newCSVReader(strings.NewReader(line), separator, padded).Read()
	width := len(names)
	names = withoutEmptyEnd(names)
	timed := slices.ContainsFunc(names, func(name string) bool {
		f, known := columns.fields[fold(name)]
		return known && (f == deliverAt || f == delay || f == repeat)
	})
	if err != nil || !timed || len(names) < 2 {
		return nil
	}
	return &table{
		lines: lines, csv: newCSVReader(lines, separator, padded), above: lines.number,
		header: names, width: width, quotedHeader: strings.Contains(line, `"`),
	}
}

// headless takes a tab, or else the first separator that cuts the first row into as many cells as there are names.
func headless(lines *lines, options Options) (*table, error) {
	separators := ",;|"
	if strings.Contains(lines.current, "\t") {
		separators = "\t"
	}
	for _, separator := range separators {
		r := newCSVReader(strings.NewReader(lines.current), separator, false)
		r.LazyQuotes = true // the row may go on below
		values, _ := r.Read()
		if options.Format == Copy {
			values, _ = splitCopy(lines.current, byte(separator))
		}
		if len(values) == len(options.Header) {
			return &table{lines: lines, csv: newCSVReader(lines, separator, false), above: lines.number - 1, header: options.Header, width: len(values)}, nil
		}
	}
	return nil, Refuse(lines.number, "%.80q does not have the %d cells that --header names", lines.current, len(options.Header))
}

func withoutEmptyEnd(values []string) []string {
	for len(values) > 0 && strings.TrimSpace(values[len(values)-1]) == "" {
		values = values[:len(values)-1]
	}
	return values
}

func (t *table) next() (int, cells, error) {
	for {
		line, values, err := t.record()
		if err != nil {
			return 0, cells{}, err
		}
		filled := withoutEmptyEnd(values)
		if len(filled) == 0 || slices.Equal(filled, t.header) {
			continue
		}
		// An extra cell, even an empty one, may come of a separator in the payload. So may
		// the last cell of any row, if rows could leave cells out.
		if len(values) > t.width || len(filled) > len(t.header) {
			return 0, cells{}, Refuse(line, "has %d cells, and the header %d: a cell with %q in it needs quotes around it", len(values), len(t.header), t.csv.Comma)
		}
		if len(values) < len(t.header) {
			return 0, cells{}, Refuse(line, "has only %d of the header's %d cells, and starts with %.40q", len(values), len(t.header), values[0])
		}
		c := t.layout.pick(values)
		if err := t.settle(&c); err != nil {
			return 0, cells{}, &Error{line, err}
		}
		return line, c, nil
	}
}

// settle turns cells as they are written into what they mean.
func (t *table) settle(c *cells) (err error) {
	if t.options.Format == "" {
		if err := t.refuseCopyText(c); err != nil {
			return err
		}
		if c[delay] != "" && c[payload]+c[payloadBase64] == "" && slices.Contains([]string{"total", "grandtotal", "sum"}, fold(c[key])) {
			return fmt.Errorf("looks like a spreadsheet's row of totals, with the key %q and no payload: delete it, or give --format csv if it is a message", c[key])
		}
	}
	for f := range c {
		if field(f) != payload {
			c[f] = strings.TrimSpace(c[f])
		}
	}
	mark := t.options.DecimalMark
	// Where a comma marks decimals, programs put something else between cells.
	if mark == "" && t.csv.Comma == ',' && !strings.Contains(c[delay], ",") && strings.Count(c[delay], ".") == 1 {
		mark = "point"
	}
	if c[delay], err = human.PlainNumber(c[delay], mark); err != nil {
		return fmt.Errorf("delay %w", err)
	}
	if err := c.refuseRounded(t.options); err != nil {
		return err
	}
	return c.unescape()
}

func (t *table) record() (line int, values []string, err error) {
	if t.options.Format == Copy {
		return t.copyRecord()
	}
	t.lines.row = t.lines.row[:0]
	values, err = t.csv.Read()
	if bad, ok := errors.AsType[*csv.ParseError](err); ok {
		return 0, nil, badQuote(t.above + bad.StartLine)
	} else if err != nil {
		return 0, nil, err
	}
	line, _ = t.csv.FieldPos(0)
	if t.csv.LazyQuotes && !quotesClose(t.lines.row, values) {
		return 0, nil, badQuote(t.above + line)
	}
	return t.above + line, values, nil
}

// quotesClose reports whether each cell of a tab-separated row that opens with a quote is
// quoted properly. LazyQuotes alone lets such a cell swallow the rows below.
func quotesClose(row []byte, values []string) bool {
	row = bytes.TrimLeft(row, "\n")
	for _, written := range values {
		if bytes.HasPrefix(row, []byte(`"`)) {
			written = `"` + strings.ReplaceAll(written, `"`, `""`) + `"`
		}
		if len(row) <= len(written) || string(row[:len(written)]) != written {
			return false
		}
		row = row[len(written)+1:]
	}
	return true
}

func badQuote(line int) error {
	return Refuse(line, `has a stray or unclosed quote: put quotes around the cell and double those in it, as in "{""a"":1,""b"":2}"; what PostgreSQL's COPY wrote as text needs --format copy`)
}
