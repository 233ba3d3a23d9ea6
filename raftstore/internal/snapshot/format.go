// Package snapshot keeps a node's one Raft snapshot. The file refers to ledgers
// and never holds them:
//
//	"MORROWSN" | format (4) | size (4), SnapshotHeader | body | XXH3 of all before (8)
//	body = size (4), Manifest | the state
//
// Numbers are big-endian.
package snapshot

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"

	"github.com/hashicorp/raft"
	"github.com/zeebo/xxh3"
	"google.golang.org/protobuf/proto"

	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/state"
	ledgerv1 "github.com/morrow/morrow/proto/morrow/ledger/v1"
	peerv1 "github.com/morrow/morrow/proto/morrow/peer/v1"
)

const (
	magic       = "MORROWSN"
	prefixBytes = int64(len(magic)) + 4
	sumBytes    = 8
)

// File is an open snapshot whose checksum holds. Reading it gives the body.
type File struct {
	Format   format.Version
	Header   peerv1.SnapshotHeader
	Manifest ledgerv1.Manifest
	// Size is that of the whole file.
	Size int64

	file    *os.File
	body    *io.SectionReader
	release func()
}

// Read opens and verifies a snapshot.
func Read(path string) (*File, error) {
	file, err := os.Open(path)
	if err != nil {
		return nil, err
	}
	return verify(file)
}

// verify takes over the file.
func verify(file *os.File) (*File, error) {
	f := &File{file: file, release: func() {}}
	err := f.parse()
	if err == nil {
		return f, nil
	}
	_ = file.Close()
	if errors.Is(err, format.ErrNewer) {
		return nil, fmt.Errorf("the snapshot %s: %w", file.Name(), err)
	}
	return nil, fmt.Errorf("the snapshot %s is damaged: %w", file.Name(), err)
}

func (f *File) parse() error {
	info, err := f.file.Stat()
	if err != nil {
		return err
	}
	f.Size = info.Size()
	end := f.Size - sumBytes
	if end < prefixBytes {
		return errors.New("it is cut off")
	}
	var prefix [prefixBytes]byte
	var sum [sumBytes]byte
	hash := xxh3.New()
	_, readPrefix := f.file.ReadAt(prefix[:], 0)
	_, readSum := f.file.ReadAt(sum[:], end)
	_, readAll := io.Copy(hash, io.NewSectionReader(f.file, 0, end))
	if err := errors.Join(readPrefix, readSum, readAll); err != nil {
		return err
	}
	// The checksum comes first: a flipped bit in a bitmap can end the process that parses it.
	if hash.Sum64() != binary.BigEndian.Uint64(sum[:]) || string(prefix[:len(magic)]) != magic {
		return errors.New("it fails its checksum")
	}
	if f.Format = format.Version(binary.BigEndian.Uint32(prefix[len(magic):])); f.Format > format.Latest {
		return fmt.Errorf("it has format %d, and this release reads up to %d: %w", f.Format, format.Latest, format.ErrNewer)
	}
	rest := io.NewSectionReader(f.file, prefixBytes, end-prefixBytes)
	if err := readMessage(rest, &f.Header); err != nil {
		return err
	}
	start := prefixBytes + 4 + int64(f.Header.SizeVT())
	f.body = io.NewSectionReader(f.file, start, end-start)
	return readMessage(rest, &f.Manifest)
}

func (f *File) Read(p []byte) (int, error) { return f.body.Read(p) }

// BodySize is the number of bytes that Read gives.
func (f *File) BodySize() int64 { return f.body.Size() }

// Whole reads the file from its start, for a transfer.
func (f *File) Whole() io.Reader { return io.NewSectionReader(f.file, 0, f.Size) }

// Close lets go of the file and of its ledgers. It may be repeated.
func (f *File) Close() error {
	f.release()
	f.release = func() {}
	_ = f.file.Close() // only read from
	return nil
}

func (f *File) meta() *raft.SnapshotMeta {
	return &raft.SnapshotMeta{
		Version:            raft.SnapshotVersionMax,
		ID:                 id,
		Index:              f.Header.Index,
		Term:               f.Header.Term,
		Configuration:      raft.DecodeConfiguration(f.Header.Configuration),
		ConfigurationIndex: f.Header.ConfigurationIndex,
		Size:               f.BodySize(),
	}
}

// WriteBody writes what a snapshot holds besides Raft's own facts.
func WriteBody(w io.Writer, manifest *ledgerv1.Manifest, image *state.Snapshot) error {
	if err := writeMessage(w, manifest); err != nil {
		return err
	}
	return image.Encode(w)
}

// ReadBody reads a body whose checksum has been verified.
func ReadBody(r io.Reader) (*ledgerv1.Manifest, *state.State, error) {
	buffered := bufio.NewReaderSize(r, 256<<10)
	manifest := new(ledgerv1.Manifest)
	if err := readMessage(buffered, manifest); err != nil {
		return nil, nil, err
	}
	restored, err := state.Restore(buffered)
	return manifest, restored, err
}

func writeMessage(w io.Writer, m interface{ MarshalVT() ([]byte, error) }) error {
	encoded, err := m.MarshalVT()
	if err != nil {
		return err
	}
	_, err = w.Write(append(binary.BigEndian.AppendUint32(nil, uint32(len(encoded))), encoded...))
	return err
}

type message interface {
	proto.Message
	UnmarshalVT([]byte) error
}

func readMessage(r io.Reader, m message) error {
	var size uint32
	if err := binary.Read(r, binary.BigEndian, &size); err != nil {
		return err
	}
	encoded, err := io.ReadAll(io.LimitReader(r, int64(size)))
	if err != nil {
		return err
	}
	if len(encoded) != int(size) {
		return io.ErrUnexpectedEOF
	}
	if err := format.CheckFields(m, encoded); err != nil {
		return err
	}
	return m.UnmarshalVT(encoded)
}
