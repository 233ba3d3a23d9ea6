package raftstore

import (
	"encoding/binary"
	"errors"
	"fmt"

	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/encoding/protowire"

	"github.com/morrow/morrow/internal/core/format"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

// The data of a log entry is, with big-endian numbers:
//
//	XXH3 of the rest (8) | format (1) | kind (1) | the proposer's term (8) | logv1.Entry
const (
	frameBytes = 18
	kindOffset = 9

	kindCommands = 0
	// kindSecession has a time and no commands. With it a survivor leaves its lost cluster.
	kindSecession = 1

	// commandsField is the number of Entry.commands.
	commandsField = 3
)

type frame struct {
	kind  byte
	term  uint64
	entry logv1.Entry
}

// encodeCommand gives a command as an element of Entry.commands, ready to be appended.
func encodeCommand(c *logv1.Command) ([]byte, error) {
	size := c.SizeVT()
	b := make([]byte, 0, 1+protowire.SizeBytes(size))
	b = protowire.AppendVarint(protowire.AppendTag(b, commandsField, protowire.BytesType), uint64(size))
	_, err := c.MarshalToSizedBufferVT(b[len(b):cap(b)])
	return b[:cap(b)], err
}

// encodeFrame takes an Entry in encoded parts.
func encodeFrame(version format.Version, kind byte, term uint64, parts ...[]byte) []byte {
	size := frameBytes
	for _, part := range parts {
		size += len(part)
	}
	b := binary.BigEndian.AppendUint64(append(make([]byte, 8, size), byte(version), kind), term)
	for _, part := range parts {
		b = append(b, part...)
	}
	binary.BigEndian.PutUint64(b, xxh3.Hash(b[8:]))
	return b
}

// formatOfFrame checks no checksum. It is 0 for what is too short to be a frame.
func formatOfFrame(data []byte) format.Version {
	if len(data) < frameBytes {
		return 0
	}
	return format.Version(data[8])
}

// decodeFrame returns an entry that shares memory with data.
func decodeFrame(data []byte) (*frame, error) {
	if len(data) < frameBytes || binary.BigEndian.Uint64(data) != xxh3.Hash(data[8:]) {
		return nil, errors.New("it fails its checksum")
	}
	f := &frame{kind: data[kindOffset], term: binary.BigEndian.Uint64(data[10:])}
	if version := formatOfFrame(data); version > format.Latest || f.kind > kindSecession {
		return nil, fmt.Errorf("it has format %d, and this release reads up to %d: %w", version, format.Latest, format.ErrNewer)
	}
	if err := format.CheckFields(&f.entry, data[frameBytes:]); err != nil {
		return nil, err
	}
	return f, f.entry.UnmarshalVTUnsafe(data[frameBytes:])
}
