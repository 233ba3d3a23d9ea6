package timerfile

import (
	"cmp"
	"fmt"
	"io"

	"golang.org/x/text/encoding"
	"golang.org/x/text/encoding/htmlindex"
	"golang.org/x/text/encoding/unicode"
	"golang.org/x/text/transform"
)

// Encoding is that of a file with no byte-order mark. The zero value is UTF-8.
type Encoding struct {
	// other is nil for UTF-8, whose decoder would replace bad bytes in silence.
	other encoding.Encoding
}

// UnmarshalText takes a name such as windows-1252.
func (e *Encoding) UnmarshalText(name []byte) error {
	named, err := htmlindex.Get(string(name))
	if err != nil {
		return fmt.Errorf("%q is not known; try windows-1252, utf-16le or shift_jis", name)
	}
	if e.other = named; named == unicode.UTF8 {
		e.other = nil
	}
	return nil
}

func (e Encoding) decode(from io.Reader) io.Reader {
	return transform.NewReader(from, unicode.BOMOverride(cmp.Or(e.other, encoding.Nop).NewDecoder()))
}
