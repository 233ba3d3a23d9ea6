package main

import (
	"fmt"
	"math"

	"github.com/dustin/go-humanize"
)

// size is a flag in bytes.
type size int64

func (s *size) UnmarshalText(text []byte) error {
	bytes, err := humanize.ParseBytes(string(text))
	if err != nil || bytes == 0 || bytes > math.MaxInt64>>8 {
		return fmt.Errorf("%q is not a size above 0, such as 256MiB or 2GB", text)
	}
	*s = size(bytes)
	return nil
}
