package timerfile

import (
	"encoding/csv"
	"errors"
	"io"
	"slices"
	"strings"
)

// maxTitleLines bounds the search for a header.
const maxTitleLines = 50

// table reads the rows below a header.
type table struct {
	lines  *lines
	csv    *csv.Reader
	header []string
	layout layout
	// above is how many lines the CSV reader has not seen.
	above int
}

func openTable(lines *lines, columns *columnSet) (*table, error) {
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
				if t.layout, err = columns.layout(t.header); err == nil {
					err = columns.checkRenamed()
				}
				if err != nil {
					return nil, &Error{lines.number, err}
				}
				return t, nil
			}
		}
	}
	if strings.HasPrefix(strings.TrimSpace(first), "[") {
		return nil, Refuse(firstNumber, "starts a JSON array; `jq -c '.[]'` makes JSON Lines of it")
	}
	return nil, Refuse(firstNumber, "neither %.80q nor a line below it is a header with deliver_at or delay and another column: name the column with %s or %s",
		first, deliverAt.flag(), delay.flag())
}

// headed returns a table if the line, cut at the separator, names a time and something else.
func headed(lines *lines, columns *columnSet, line string, separator rune) *table {
	newReader := func(from io.Reader) *csv.Reader {
		r := csv.NewReader(from)
		r.Comma, r.FieldsPerRecord, r.ReuseRecord = separator, -1, true
		// A space may open a payload, unless the header shows that it is padding.
		r.TrimLeadingSpace = separator != '\t' && strings.Contains(line, string(separator)+" ")
		return r
	}
	names, err := newReader(strings.NewReader(line)).Read()
	names = withoutEmptyEnd(names)
	timed := slices.ContainsFunc(names, func(name string) bool {
		f, known := columns.fields[fold(name)]
		return known && (f == deliverAt || f == delay)
	})
	if err != nil || !timed || len(names) < 2 {
		return nil
	}
	return &table{lines: lines, csv: newReader(lines), header: names, above: lines.number}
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
		if len(filled) > len(t.header) {
			return 0, cells{}, Refuse(line, "has %d cells, and the header %d: a cell with %q in it needs quotes around it", len(filled), len(t.header), t.csv.Comma)
		}
		if len(values) < slices.Max(t.layout[:]) {
			return 0, cells{}, Refuse(line, "has only %d of the header's %d cells, and starts with %.40q", len(values), len(t.header), values[0])
		}
		c := t.layout.pick(values)
		for f := range c {
			if field(f) != payload {
				c[f] = strings.TrimSpace(c[f])
			}
		}
		if err := c.unescape(); err != nil {
			return 0, cells{}, &Error{line, err}
		}
		return line, c, nil
	}
}

func (t *table) record() (line int, values []string, err error) {
	t.lines.rowBytes = 0
	values, err = t.csv.Read()
	if err == nil {
		line, _ = t.csv.FieldPos(0)
		return t.above + line, values, nil
	}
	bad, ok := errors.AsType[*csv.ParseError](err)
	if !ok {
		return 0, nil, err
	}
	// People and databases write {"order":17} with no quotes around it. LazyQuotes would
	// take that too, but would also let one open quote swallow the rows below.
	if line = t.above + bad.StartLine; errors.Is(err, csv.ErrBareQuote) && bad.Line == bad.StartLine {
		values = strings.Split(t.lines.current, string(t.csv.Comma))
		for i := range values {
			if t.csv.TrimLeadingSpace {
				values[i] = strings.TrimLeft(values[i], " ")
			}
		}
		if !slices.ContainsFunc(values, func(v string) bool { return strings.HasPrefix(v, `"`) }) {
			return line, values, nil
		}
	}
	return 0, nil, Refuse(line, `has a stray or unclosed quote: put quotes around the cell and double those in it, as in "{""a"":1,""b"":2}"`)
}
