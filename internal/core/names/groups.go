package names

import (
	"math"
	"strconv"
)

const (
	// Catalogue is the number of the Raft group that holds members and definitions, and no messages.
	Catalogue = math.MaxUint32
	// MaxGroups bounds the data groups, which are numbered from 0.
	MaxGroups = 512
)

// Group names a group in a message.
func Group(number uint32) string {
	if number == Catalogue {
		return "the catalogue"
	}
	return "group " + GroupLabel(number)
}

// GroupLabel names a group in a path, a log or a metric.
func GroupLabel(number uint32) string {
	if number == Catalogue {
		return "catalogue"
	}
	return strconv.FormatUint(uint64(number), 10)
}

// ParseGroup reads a GroupLabel.
func ParseGroup(label string) (number uint32, ok bool) {
	if label == GroupLabel(Catalogue) {
		return Catalogue, true
	}
	n, err := strconv.ParseUint(label, 10, 32)
	return uint32(n), err == nil && n < MaxGroups
}
