package main

import (
	"cmp"
	"context"
	"io"
	"os"
	"time"

	"connectrpc.com/connect"
	"github.com/schollz/progressbar/v3"

	"github.com/morrow/morrow/internal/storage/backup"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type backupCommand struct {
	File string `arg:"" help:"The file to write or overwrite, or - for standard output."`
}

func (*backupCommand) Help() string {
	return `The cluster goes on working. The file appears only once it is whole and its checksums hold. morrow-node restore reads it.

  morrow backup morrow.backup`
}

func (c *backupCommand) Run(s *session) error {
	if c.File == "-" && isTerminal(os.Stdout) {
		return misuse("a backup is binary: name a file, or redirect standard output")
	}
	// --timeout bounds each silence, not the whole stream.
	ctx, cancel := context.WithCancelCause(s.ctx)
	defer cancel(nil)
	silence := time.AfterFunc(s.timeout, func() { cancel(fail(exitUnavailable, "the backup stalled for %v, the --timeout", s.timeout)) })
	defer silence.Stop()

	var chunks chunkReader
	err := writeFile(c.File, func(to io.Writer) error {
		stream, err := s.admin.Backup(ctx, &morrowv1.BackupRequest{})
		if err != nil {
			return err
		}
		defer stream.Close()
		bar := progress("Backing up", -1, progressbar.OptionShowBytes(true))
		defer bar.Close()
		chunks = chunkReader{stream: stream, received: func() { silence.Reset(s.timeout) }}
		copied := &keptError{Writer: io.MultiWriter(to, bar)}
		err = backup.Read(io.TeeReader(&chunks, copied), func(uint64, io.Reader) error { return nil })
		// A failed call or write explains more than the cut-off backup that it causes.
		return cmp.Or(stream.Err(), copied.err, err)
	})
	if err != nil && s.ctx.Err() == nil && ctx.Err() != nil {
		return context.Cause(ctx)
	}
	if err != nil || c.File == "-" {
		return err
	}
	result := struct {
		File  string `json:"file"`
		Bytes int64  `json:"bytes"`
	}{c.File, chunks.total}
	return s.report(result, func(p page) { p.line("Wrote %s, %s.", c.File, size(chunks.total)) })
}

type chunkReader struct {
	stream   *connect.ServerStreamForClient[morrowv1.BackupResponse]
	received func()
	rest     []byte
	total    int64
}

func (r *chunkReader) Read(p []byte) (int, error) {
	for len(r.rest) == 0 {
		if !r.stream.Receive() {
			return 0, io.EOF
		}
		r.rest = r.stream.Msg().Chunk
		r.received()
	}
	n := copy(p, r.rest)
	r.rest, r.total = r.rest[n:], r.total+int64(n)
	return n, nil
}

type keptError struct {
	io.Writer
	err error
}

func (w *keptError) Write(p []byte) (int, error) {
	n, err := w.Writer.Write(p)
	w.err = cmp.Or(w.err, err)
	return n, err
}
