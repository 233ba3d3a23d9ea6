package timerfile

import (
	"bytes"
	"errors"
	"fmt"
	"regexp"
	"strconv"
	"strings"
)

// The text format of PostgreSQL's COPY has backslashes in place of quotes.
const (
	copyNull = `\N`
	copyEnd  = `\.`
)

var (
	copyEscape = regexp.MustCompile(`\\(?:[0-7]{1,3}|x[0-9a-fA-F]{1,2}|.)`)
	// copyWritten matches a cell that has escapes, and only such as COPY writes.
	copyWritten = regexp.MustCompile(`^[^\\]*(\\[\\bfnrtv][^\\]*)+$`)
	copyLetters = map[byte]string{'b': "\b", 'f': "\f", 'n': "\n", 'r': "\r", 't': "\t", 'v': "\v"}
)

func unescapeCopy(cell string) string {
	if cell == copyNull {
		return ""
	}
	if !strings.Contains(cell, `\`) {
		return cell
	}
	return copyEscape.ReplaceAllStringFunc(cell, func(escape string) string {
		digits, base := escape[1:], 8
		if escape[1] == 'x' {
			digits, base = escape[2:], 16
		}
		if code, err := strconv.ParseUint(digits, base, 16); err == nil {
			return string([]byte{byte(code)})
		}
		if control, ok := copyLetters[escape[1]]; ok {
			return control
		}
		return escape[1:]
	})
}

func splitCopy(line string, separator byte) (values []string, err error) {
	start := 0
	for i := 0; i < len(line); i++ {
		switch line[i] {
		case '\\':
			if i++; i == len(line) {
				return nil, errors.New("ends in a backslash, which PostgreSQL's COPY does not write")
			}
		case separator:
			values, start = append(values, unescapeCopy(line[start:i])), i+1
		}
	}
	return append(values, unescapeCopy(line[start:])), nil
}

func (t *table) copyRecord() (line int, values []string, err error) {
	text, err := t.lines.nextFilled()
	if err == nil && text == copyEnd {
		if _, err = t.lines.nextFilled(); err == nil {
			err = Refuse(t.lines.number, "follows the %s that ends the data", copyEnd)
		}
	}
	if err != nil {
		return 0, nil, err
	}
	if values, err = splitCopy(text, byte(t.csv.Comma)); err != nil {
		return 0, nil, &Error{t.lines.number, err}
	}
	return t.lines.number, values, nil
}

// refuseCopyText refuses a row that would read otherwise as COPY text, which it may well be.
func (t *table) refuseCopyText(c *cells) error {
	mayDiffer := (t.csv.Comma == '\t' || t.csv.Comma == '|') && !t.quotedHeader && bytes.ContainsAny(t.lines.row, `\"`)
	for f, cell := range c {
		if cell == "" || cell != copyNull && !mayDiffer {
			continue
		}
		written, suspect := cell, cell == copyNull
		if !suspect {
			if quoted := `"` + cell + `"`; !t.wrote(quoted) {
				suspect = copyWritten.MatchString(cell) && t.wrote(cell)
			} else if !strings.ContainsAny(cell, "\"\t\n,;|") { // or CSV would need the quotes
				written, suspect = quoted, true
			}
		}
		if suspect {
			return fmt.Errorf("%v %#.60q may be in the text format of PostgreSQL's COPY, which has escapes, %s for null and no quoting: "+
				"give --format copy if it is, or --format csv if not", field(f), written, copyNull)
		}
	}
	return nil
}

// wrote reports whether the current row has a cell that is written exactly so.
func (t *table) wrote(cell string) bool {
	separator := string(t.csv.Comma)
	return strings.Contains(separator+strings.Trim(string(t.lines.row), "\n")+separator, separator+cell+separator)
}
