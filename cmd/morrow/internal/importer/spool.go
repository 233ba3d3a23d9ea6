package importer

import (
	"bufio"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"math"
	"os"

	"google.golang.org/protobuf/encoding/protodelim"

	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// scratch is a temporary file with no name, so that nothing is left of it after a kill.
type scratch struct {
	file   *os.File
	writer *bufio.Writer
}

func newScratch() (scratch, error) {
	file, err := os.CreateTemp("", "morrow-import-")
	if err != nil {
		return scratch{}, fmt.Errorf("cannot make a temporary file (set TMPDIR to another folder): %w", err)
	}
	return scratch{file, bufio.NewWriter(file)}, os.Remove(file.Name())
}

func (s scratch) flush() error { return s.writer.Flush() }

func (s scratch) reader() *bufio.Reader {
	return bufio.NewReader(io.NewSectionReader(s.file, 0, math.MaxInt64))
}

// spool holds rows, each as its line number and its message.
type spool struct{ scratch }

func newSpool() (*spool, error) {
	s, err := newScratch()
	return &spool{s}, err
}

func (s *spool) add(row timerfile.Row) error {
	if _, err := s.writer.Write(binary.AppendUvarint(nil, uint64(row.Line))); err != nil {
		return err
	}
	_, err := protodelim.MarshalTo(s.writer, row.Message)
	return err
}

// A batch is the unit of doubt after a crash, so it is kept well below what a call may hold.
const (
	batchRows  = 1000
	batchBytes = 1 << 20
)

// readBatch returns no rows at the end.
func readBatch(from *bufio.Reader, most int64) (rows []timerfile.Row, err error) {
	for size := 0; int64(len(rows)) < most && size < batchBytes; {
		line, err := binary.ReadUvarint(from)
		if errors.Is(err, io.EOF) {
			break
		} else if err != nil {
			return nil, err
		}
		message := &morrowv1.NewMessage{}
		if err := (protodelim.UnmarshalOptions{MaxSize: -1}).UnmarshalFrom(from, message); err != nil {
			return nil, err
		}
		rows, size = append(rows, timerfile.Row{Line: int(line), Message: message}), size+message.SizeVT()
	}
	return rows, nil
}
