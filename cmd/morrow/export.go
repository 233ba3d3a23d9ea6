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
	return `It takes no lease, and import reads the file back as the same messages. A series goes on from where it was.

  morrow export orders orders.csv
  morrow export orders | morrow import orders - --server other:7420`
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
	var tally exported
	err = writeFile(c.File, func(to io.Writer) (err error) {
		written := func(int64) {}
		if c.File != "-" {
			bar := progress("Exporting", topic.Held)
			defer bar.Close()
			written = func(rows int64) { _ = bar.Set64(min(rows, topic.Held)) }
		}
		tally, err = copyMessages(s, request, newWriter(to, topic.Config.GetCallerIds()), written)
		return err
	})
	if err != nil {
		return err
	}
	if tally.detached > 0 {
		note("%s had gone out of a series. Such a one is written with no rule, and with its key in the property %s.", count(tally.detached, "occurrence"), seriesKey)
	}
	if noteEarlier(s, request); c.File == "-" {
		return nil
	}
	result := struct {
		File string `json:"file"`
		Rows int64  `json:"rows"`
	}{c.File, tally.rows}
	return s.report(result, func(p page) { p.line("Wrote %s to %s.", count(result.Rows, "message"), c.File) })
}

// noteEarlier keeps --from now from being taken for all that is still to be delivered.
func noteEarlier(s *session, r *morrowv1.PeekRequest) {
	if r.From == nil {
		return
	}
	earlier, err := call(s, s.queue.Peek, &morrowv1.PeekRequest{Topic: r.Topic, Subscription: r.Subscription, Tag: r.Tag, To: r.From, PageSize: 1})
	if err == nil && len(earlier.Messages) > 0 {
		note("Held messages that are due before --from are left out, the first from %s. To move a topic, give no --from.", timeText(earlier.Messages[0].DeliverAt))
	}
}

type exported struct{ rows, detached int64 }

const seriesKey, seriesOccurrence = "morrow.series.key", "morrow.series.occurrence"

// detach makes a plain message of an occurrence that has gone out. An import would have it
// wait, and only one message can wait under a key, which must stay the series'.
func detach(m *morrowv1.Message) {
	if m.Properties == nil {
		m.Properties = map[string]string{}
	}
	m.Properties[seriesKey], m.Properties[seriesOccurrence] = m.Key, number(m.Occurrence)
	m.Key, m.Repeat = "", nil
}

func copyMessages(s *session, request *morrowv1.PeekRequest, to timerfile.Writer, written func(int64)) (tally exported, err error) {
	// Peek lists a message once for each time at which it is owed, and again if it is put off meanwhile.
	seen := map[uint64]*roaring.Bitmap{}
	for {
		response, err := call(s, s.queue.Peek, request)
		if err != nil {
			return tally, err
		}
		for _, m := range response.Messages {
			id, parsed := record.ParseID(m.Id)
			if seen[id.Ledger] == nil {
				seen[id.Ledger] = roaring.New()
			}
			if parsed && !seen[id.Ledger].CheckedAdd(id.Entry) {
				continue
			}
			if m.Repeat != nil && m.Resume == nil {
				detach(m)
				tally.detached++
			}
			if err := to.Write(m); err != nil {
				return tally, err
			}
			tally.rows++
		}
		written(tally.rows)
		if request.PageToken = response.NextPageToken; request.PageToken == "" {
			return tally, to.Flush()
		}
	}
}
