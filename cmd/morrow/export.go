package main

import (
	"io"
	"path/filepath"
	"slices"
	"strings"

	"github.com/RoaringBitmap/roaring/v2"

	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
	"github.com/morrow/morrow/internal/core/record"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type exportCommand struct {
	rangeFlags
	File   string `arg:"" optional:"" default:"-" help:"The file to write or overwrite (default: standard output)."`
	Format string `enum:",csv,jsonl" default:"" placeholder:"csv|jsonl" help:"The default is csv for a file named *.csv, and otherwise jsonl."`
}

func (*exportCommand) Help() string {
	return `It takes no lease, and import reads the file back as the same messages.

  morrow export orders orders.csv
  morrow export orders --from now | morrow import orders - --server other:7420`
}

func (c *exportCommand) Run(s *session) error {
	extension := strings.ToLower(filepath.Ext(c.File))
	if c.Format == "" && slices.Contains([]string{".tsv", ".tab", ".xls", ".xlsx", ".ods"}, extension) {
		return misuse("export writes CSV or JSON Lines, not %s: name the file *.csv or *.jsonl, or give --format", extension)
	}
	request, err := c.request(2000)
	if err != nil {
		return err
	}
	topic, err := c.fetch(s)
	if err != nil {
		return err
	}
	newWriter := timerfile.NewJSONWriter
	if c.Format == "csv" || c.Format == "" && extension == ".csv" {
		newWriter = timerfile.NewCSVWriter
	}
	result := struct {
		File string `json:"file"`
		Rows int64  `json:"rows"`
	}{File: c.File}
	err = writeFile(c.File, func(to io.Writer) (err error) {
		written := func(int64) {}
		if c.File != "-" {
			bar := progress("Exporting", topic.Held)
			defer bar.Close()
			written = func(rows int64) { _ = bar.Set64(min(rows, topic.Held)) }
		}
		result.Rows, err = copyMessages(s, request, newWriter(to, topic.Config.GetCallerIds()), written)
		return err
	})
	if err != nil || c.File == "-" {
		return err
	}
	return s.report(result, func(p page) { p.line("Wrote %s to %s.", count(result.Rows, "message"), c.File) })
}

func copyMessages(s *session, request *morrowv1.PeekRequest, to timerfile.Writer, written func(int64)) (rows int64, err error) {
	// Peek lists a message once for each time at which it is owed, and again if it is put off meanwhile.
	seen := map[uint64]*roaring.Bitmap{}
	for {
		response, err := call(s, s.queue.Peek, request)
		if err != nil {
			return rows, err
		}
		for _, m := range response.Messages {
			id, parsed := record.ParseID(m.Id)
			if seen[id.Ledger] == nil {
				seen[id.Ledger] = roaring.New()
			}
			if parsed && !seen[id.Ledger].CheckedAdd(id.Entry) {
				continue
			}
			if err := to.Write(m); err != nil {
				return rows, err
			}
			rows++
		}
		written(rows)
		if request.PageToken = response.NextPageToken; request.PageToken == "" {
			return rows, to.Flush()
		}
	}
}
