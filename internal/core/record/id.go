package record

import (
	"cmp"
	"strconv"
	"strings"
)

// ID names a message for its whole life.
type ID struct {
	Ledger uint64
	Entry  uint32
}

// Compare orders ids by ledger, then entry.
func (id ID) Compare(other ID) int {
	if id.Ledger != other.Ledger {
		return cmp.Compare(id.Ledger, other.Ledger)
	}
	return cmp.Compare(id.Entry, other.Entry)
}

// Append writes the id as ledger:entry at the end of dst.
func (id ID) Append(dst []byte) []byte {
	dst = append(strconv.AppendUint(dst, id.Ledger, 10), ':')
	return strconv.AppendUint(dst, uint64(id.Entry), 10)
}

func (id ID) String() string { return string(id.Append(nil)) }

// ParseID reads ledger:entry, with a 63-bit ledger and a 32-bit entry. It
// ignores a third number, which in Pulsar's ids is the partition.
func ParseID(s string) (ID, bool) {
	first, rest, _ := strings.Cut(s, ":")
	second, third, partitioned := strings.Cut(rest, ":")
	ledger, err := strconv.ParseUint(first, 10, 63)
	if err != nil {
		return ID{}, false
	}
	entry, err := strconv.ParseUint(second, 10, 32)
	if err != nil {
		return ID{}, false
	}
	if partitioned {
		if _, err := strconv.ParseInt(third, 10, 32); err != nil {
			return ID{}, false
		}
	}
	return ID{Ledger: ledger, Entry: uint32(entry)}, true
}
