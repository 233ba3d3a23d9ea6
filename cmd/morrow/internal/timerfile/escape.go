package timerfile

import (
	"fmt"
	"net/url"
	"slices"
	"strings"
	"unicode"
	"unicode/utf8"

	"github.com/morrow/morrow/cmd/morrow/internal/terminal"
)

// A CSV cell that could be a formula, or would not be read back as it is, is
// percent-encoded, and a cell of the row lists those that are. The usual
// apostrophe would not do: on reading, it cannot be told from a user's own.

func textFields() []field { return []field{key, payload, orderingKey, properties, tags, repeat} }

func (c *cells) escape() {
	var listed []string
	for _, f := range textFields() {
		if text, needed := percentEncode(c[f]); needed {
			c[f], listed = text, append(listed, f.String())
		}
	}
	c[escaped] = strings.Join(listed, " ")
}

func percentEncode(text string) (encoded string, needed bool) {
	var out strings.Builder
	// A spreadsheet that cuts at semicolons starts a cell after each, whatever the quotes.
	opensCell := true
	ambiguous := text == copyNull || bytea.MatchString(text) || float.MatchString(text)
	for i := 0; i < len(text); {
		r, size := utf8.DecodeRuneInString(text[i:])
		unsafe := i == 0 && ambiguous || opensCell && strings.ContainsRune("=+-@＝＋－＠", r) ||
			terminal.Acts(r) || r == '\ufeff' || r == utf8.RuneError && size == 1 ||
			unicode.IsSpace(r) && (i == 0 || i+size == len(text))
		if needed = needed || unsafe; unsafe || r == '%' {
			for _, b := range []byte(text[i : i+size]) {
				fmt.Fprintf(&out, "%%%02X", b)
			}
		} else {
			out.WriteString(text[i : i+size])
		}
		opensCell = r == ';' || opensCell && (r == '"' || unicode.IsSpace(r))
		i += size
	}
	return out.String(), needed
}

func (c *cells) unescape() error {
	for name := range strings.FieldsSeq(c[escaped]) {
		i := slices.IndexFunc(textFields(), func(f field) bool { return f.String() == name })
		if i < 0 {
			return fmt.Errorf("%v lists %.40q, and may list only %v", escaped, name, textFields())
		}
		f := textFields()[i]
		text, err := url.PathUnescape(c[f])
		if err != nil || f != payload && !utf8.ValidString(text) {
			return fmt.Errorf("%v %.60q is not percent-encoded text, though the column %v says so", f, c[f], escaped)
		}
		c[f] = text
	}
	return nil
}
