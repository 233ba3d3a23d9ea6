package nodecmd

import (
	"fmt"
	"math"
	"strconv"
	"time"

	"github.com/dustin/go-humanize"

	"github.com/morrow/morrow/internal/base/human"
)

// size is a flag in bytes.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes == 0 || bytes > math.MaxInt64>>8 {
		return fmt.Errorf("%q is not a size above 0, such as 256MiB or 2GB", text)
	}
	if _, err := strconv.Atoi(string(text)); err == nil {
		return fmt.Errorf("%q has no unit, such as MiB or GB", text)
	}
	*s = size(bytes)
	return nil
}

// span is a flag that is a length of time.
type span time.Duration

func (s *span) UnmarshalText(text []byte) error {
	length, err := human.ParseSpan(string(text))
	*s = span(length)
	return err
}
