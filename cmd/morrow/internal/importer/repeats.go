package importer

import (
	"encoding/binary"
	"io"

	"github.com/zeebo/xxh3"

	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
)

type nameKind byte

const (
	keyName nameKind = iota
	idName
)

// An entry is a name's kind, its 128-bit hash, and its line.
const (
	nameBytes  = 1 + 16
	entryBytes = nameBytes + 8
)

// repeats finds a key or id that two rows share. It deals their hashes out to
// files, and has only one file's in memory at a time.
type repeats struct {
	parts [128]scratch
}

func (r *repeats) add(kind nameKind, name string, line int) (err error) {
	if name == "" {
		return nil
	}
	hash := xxh3.HashString128(name).Bytes()
	part := &r.parts[int(hash[0])%len(r.parts)]
	if part.file == nil {
		if *part, err = newScratch(); err != nil {
			return err
		}
	}
	entry := append(append(part.writer.AvailableBuffer(), byte(kind)), hash[:]...)
	_, err = part.writer.Write(binary.BigEndian.AppendUint64(entry, uint64(line)))
	return err
}

// first refuses the earliest line that repeats another.
func (r *repeats) first() error {
	var kind nameKind
	var original, repeat int
	lines := map[[nameBytes]byte]int{}
	for _, part := range r.parts {
		if part.file == nil {
			continue
		}
		if err := part.flush(); err != nil {
			return err
		}
		clear(lines)
		var entry [entryBytes]byte
		for from := part.reader(); ; {
			if _, err := io.ReadFull(from, entry[:]); err == io.EOF {
				break
			} else if err != nil {
				return err
			}
			name, line := [nameBytes]byte(entry[:]), int(binary.BigEndian.Uint64(entry[nameBytes:]))
			if earlier, seen := lines[name]; seen {
				if repeat == 0 || line < repeat {
					kind, original, repeat = nameKind(entry[0]), earlier, line
				}
				break
			}
			lines[name] = line
		}
	}
	switch {
	case repeat == 0:
		return nil
	case kind == idName:
		return timerfile.Refuse(repeat, "has the same tracker_id as line %d", original)
	}
	return timerfile.Refuse(repeat, "has the same key as line %d, and only one message can wait under a key: "+
		"--allow-duplicate-keys keeps the first, or with --replace the last; --key-column=- keeps all, with no keys", original)
}

func (r *repeats) close() {
	for _, part := range r.parts {
		if part.file != nil {
			_ = part.file.Close()
		}
	}
}
