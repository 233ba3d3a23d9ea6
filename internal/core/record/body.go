package record

import (
	"encoding/binary"
	"maps"
	"slices"

	"github.com/zeebo/xxh3"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// Body is what the caller gave, packed once and then only copied:
//
//	[0x80 0x00 | extras] | key | ordering key | properties | payload
//
// The part in brackets is format 2's, and is left out if there are no extras. No key's size
// is written as those two bytes. All that follow but the payload are preceded by their size.
// Properties are names and values in turn, sorted by name, each preceded by its size. A
// malformed body reads as empty fields.
type Body []byte

// Content is a Body unpacked.
type Content struct {
	Key         string
	OrderingKey string
	Properties  map[string]string
	Payload     []byte
	Extras      *logv1.Extras // nil for none
}

// Append packs c at the end of dst. Equal contents give equal bytes.
func (c *Content) Append(dst []byte) []byte {
	dst = appendString(appendExtras(dst, c.Extras), c.Key)
	dst = appendString(dst, c.OrderingKey)
	size := 0
	for name, value := range c.Properties {
		size += varintSize(uint64(len(name))) + len(name) + varintSize(uint64(len(value))) + len(value)
	}
	dst = binary.AppendUvarint(dst, uint64(size))
	if size > 0 {
		for _, name := range slices.Sorted(maps.Keys(c.Properties)) {
			dst = appendString(appendString(dst, name), c.Properties[name])
		}
	}
	return append(dst, c.Payload...)
}

func appendString(dst []byte, s string) []byte {
	return append(binary.AppendUvarint(dst, uint64(len(s))), s...)
}

// Unpack returns the content. Its payload and extras share b's memory.
func (b Body) Unpack() Content {
	key, rest, _ := cut(b.plain())
	orderingKey, rest, _ := cut(rest)
	properties, payload, _ := cut(rest)
	c := Content{Key: string(key), OrderingKey: string(orderingKey), Payload: payload, Extras: b.Extras()}
	if len(properties) > 0 {
		c.Properties = map[string]string{}
	}
	for len(properties) > 0 {
		var name, value []byte
		name, properties, _ = cut(properties)
		value, properties, _ = cut(properties)
		c.Properties[string(name)] = string(value)
	}
	return c
}

// Key is empty if the message has none.
func (b Body) Key() []byte {
	key, _, _ := cut(b.plain())
	return key
}

// Lane is the hash of the ordering key, or 0 if the message has none.
func (b Body) Lane() uint64 {
	_, rest, _ := cut(b.plain())
	orderingKey, _, _ := cut(rest)
	if len(orderingKey) == 0 {
		return 0
	}
	return HashKey(orderingKey) | 1
}

// Payload shares b's memory.
func (b Body) Payload() []byte {
	_, rest, _ := cut(b.plain())
	_, rest, _ = cut(rest)
	_, payload, _ := cut(rest)
	return payload
}

// HashKey is stored in ledgers, so it is part of their format. Keys that share
// a hash are told apart by reading their records.
func HashKey(key []byte) uint64 { return xxh3.Hash(key) }
