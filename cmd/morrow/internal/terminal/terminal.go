// Package terminal makes any bytes safe to show: none of them reaches a
// terminal as a control code, or reorders the text around it.
package terminal

import (
	"fmt"
	"strconv"
	"strings"
	"unicode"
	"unicode/utf8"
)

// Acts reports whether a terminal may do something with r other than show it.
func Acts(r rune) bool {
	return unicode.IsControl(r) || r >= 0x600 && unicode.In(r, unicode.Bidi_Control, unicode.Zl, unicode.Zp)
}

// Line writes such characters, and bytes that are not UTF-8, as Go's escapes.
func Line(text string) string {
	var safe strings.Builder
	for len(text) > 0 {
		r, size := utf8.DecodeRuneInString(text)
		if Acts(r) || r == utf8.RuneError && size == 1 {
			safe.WriteString(strings.Trim(strconv.QuoteToASCII(text[:size]), `"`))
		} else {
			safe.WriteString(text[:size])
		}
		text = text[size:]
	}
	return safe.String()
}

// JSON escapes what encoders leave in the strings of a compact document. Its meaning stays.
func JSON(document []byte) []byte {
	safe := make([]byte, 0, len(document))
	for _, r := range string(document) {
		if Acts(r) && r != '\n' {
			safe = fmt.Appendf(safe, `\u%04x`, r)
		} else {
			safe = utf8.AppendRune(safe, r)
		}
	}
	return safe
}
