package main

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"errors"
	"fmt"
	"io"
	"os"
	"path/filepath"
	"strings"
	"time"

	"github.com/schollz/progressbar/v3"

	"github.com/morrow/morrow/client"
	"github.com/morrow/morrow/cmd/morrow/internal/importer"
	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
	"github.com/morrow/morrow/internal/base/human"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/names"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

type importCommand struct {
	topicArg
	File               string             `arg:"" help:"The file, or - for standard input."`
	DryRun             bool               `help:"Check the file and show what it holds, and schedule nothing."`
	Replace            bool               `help:"Replace messages that wait under the rows' keys, in place of keeping them."`
	AllowDuplicateKeys bool               `help:"Accept rows that share a key. The first stands, or with --replace the last."`
	NoQuotaCheck       bool               `help:"Start even if the rows would not all fit as new messages."`
	Format             timerfile.Format   `enum:",csv,jsonl,copy,redis" default:"" placeholder:"csv|jsonl|copy|redis" help:"The kind of file, where its content leaves that open. copy is the text format of PostgreSQL's COPY, and redis the output of ZRANGE ... WITHSCORES."`
	PayloadEncoding    string             `enum:",text,hex,base64" default:"" placeholder:"text|hex|base64" help:"How the payload column is written. A PostgreSQL bytea is hex."`
	AllowFloats        bool               `help:"Accept keys and payloads such as 1.23457E+11, which look rounded by a spreadsheet."`
	Encoding           timerfile.Encoding `placeholder:"NAME" help:"That of a file with no byte-order mark, such as windows-1252 (default: utf-8)."`
	DelayUnit          string             `group:"Times" enum:",ms,s,m,h,d" default:"" placeholder:"ms|s|m|h|d" help:"The unit of a delay that is a bare number."`
	DecimalMark        string             `group:"Times" enum:",point,comma" default:"" placeholder:"point|comma" help:"That of a table's delays. The other one groups thousands."`
	timeFlags

	Header            []string `group:"Columns" placeholder:"NAME" help:"The columns of a table that has no header, such as key,deliver_at,payload."`
	KeyColumn         string   `group:"Columns" placeholder:"NAME" help:"The column to take for key. In each of these flags, - means none."`
	DeliverAtColumn   string   `group:"Columns" placeholder:"NAME" help:"The column to take for deliver_at."`
	DelayColumn       string   `group:"Columns" placeholder:"NAME" help:"The column to take for delay."`
	PayloadColumn     string   `group:"Columns" placeholder:"NAME" help:"The column to take for payload."`
	OrderingKeyColumn string   `group:"Columns" placeholder:"NAME" help:"The column to take for ordering_key."`
	PropertiesColumn  string   `group:"Columns" placeholder:"NAME" help:"The column to take for properties, a JSON object."`
	TrackerIDColumn   string   `group:"Columns" name:"tracker-id-column" placeholder:"NAME" help:"The column to take for tracker_id, on a tracker topic."`
	TagsColumn        string   `group:"Columns" placeholder:"NAME" help:"The column to take for tags."`
	RepeatColumn      string   `group:"Columns" placeholder:"NAME" help:"The column to take for repeat: a cron rule, or a JSON object."`
	ResumeColumn      string   `group:"Columns" placeholder:"NAME" help:"The column to take for resume, in which export says how far a series has come."`

	Again    bool   `group:"Running again" help:"Schedule every row, even those that an earlier run has."`
	InDoubt  string `group:"Running again" enum:",send,skip" default:"" placeholder:"send|skip" help:"What to do with rows of which no one can tell whether an earlier run scheduled them."`
	StateDir string `group:"Running again" env:"MORROW_STATE_DIR" placeholder:"FOLDER" help:"Where progress is kept (default: ~/.local/state/morrow)."`
}

func (*importCommand) Help() string {
	return `The columns are key, deliver_at or delay, and payload. The whole file is checked before anything is scheduled. ` +
		`If an import is interrupted, run the same command again: it goes on where it stopped.

  morrow import orders timers.csv --dry-run
  morrow import orders timers.csv --deliver-at-column run_at --timezone Europe/Berlin
  redis-cli --csv zrange timers 0 -1 withscores | morrow import orders -`
}

func (c *importCommand) Run(s *session) error {
	job, cluster, err := c.prepare(s)
	if err != nil {
		return err
	}
	file, err := c.check(s, job, cluster)
	if err != nil {
		return fmt.Errorf("%s: %w; nothing was scheduled", c.File, err)
	}
	defer file.Close()
	if file.Rows == 0 {
		note("%s has no rows.", c.File)
	}
	if c.DryRun {
		result, err := job.DryRun(file)
		if err != nil {
			return err
		}
		return c.summarize(s, file, result)
	}
	bar := progress("Scheduling", file.Rows)
	job.Progress = func(rows int64) { _ = bar.Set64(rows) }
	result, err := job.Run(s.ctx, file)
	_ = bar.Close()
	if err == nil {
		return c.summarize(s, file, result)
	}
	if _, conflict := errors.AsType[*importer.Conflict](err); !conflict {
		note("Stopped after %d of %d rows. Run the same command again to go on.", result.Done(), file.Rows)
	}
	return err
}

// prepare learns the topic's limits, so that a file can be checked against them.
func (c *importCommand) prepare(s *session) (job *importer.Import, cluster *morrowv1.GetClusterResponse, err error) {
	job = &importer.Import{
		Queue: s.queue, Admin: s.admin, Timeout: s.timeout, Source: c.File, StateDir: c.StateDir, Now: time.Now,
		Replace: c.Replace, Again: c.Again, IfUnknown: c.InDoubt, NoQuotaCheck: c.NoQuotaCheck,
	}
	if job.Topic, err = names.Topic(c.Topic); err != nil {
		return nil, nil, misuse("the topic %q is not valid: %w", c.Topic, err)
	}
	if c.File != "-" {
		if job.Source, err = filepath.Abs(c.File); err != nil {
			return nil, nil, err
		}
	}
	if job.StateDir == "" {
		home, err := os.UserHomeDir()
		if err != nil && os.Getenv("XDG_STATE_HOME") == "" {
			return nil, nil, misuse("%w: name a folder for the import's progress with --state-dir", err)
		}
		job.StateDir = filepath.Join(cmp.Or(os.Getenv("XDG_STATE_HOME"), filepath.Join(home, ".local", "state")), "morrow")
	}
	if job.Existing, err = c.fetch(s); err != nil && !errors.Is(err, client.ErrTopicNotFound) {
		return nil, nil, err
	}
	cluster, err = call(s, s.admin.GetCluster, &morrowv1.GetClusterRequest{})
	if err != nil && !errors.Is(err, client.ErrPermissionDenied) {
		return nil, nil, err
	}
	quotas, err := call(s, s.admin.ListQuotas, &morrowv1.ListQuotasRequest{})
	job.Cluster, job.Quotas = cluster.GetClusterId(), quotas.GetQuotas()
	return job, cluster, err
}

func (c *importCommand) check(s *session, job *importer.Import, cluster *morrowv1.GetClusterResponse) (*importer.Checked, error) {
	times, err := c.times()
	if err != nil {
		return nil, err
	}
	if len(c.Header) > 0 && (c.Format == timerfile.JSONLines || c.Format == timerfile.Redis) {
		return nil, misuse("--header is for tables, and not for --format %s", c.Format)
	}
	input, err := s.open(c.File)
	if err != nil {
		return nil, err
	}
	defer input.Close()
	total := int64(-1)
	if info, err := os.Stat(c.File); err == nil {
		total = info.Size()
	}
	bar := progress("Checking", total, progressbar.OptionShowBytes(true))
	content := sha256.New()
	rows, err := timerfile.NewReader(io.TeeReader(input, io.MultiWriter(bar, content)), timerfile.Options{
		Times: times, DelayUnit: c.DelayUnit, DecimalMark: c.DecimalMark, Encoding: c.Encoding,
		Format: c.Format, Header: c.Header, PayloadEncoding: c.PayloadEncoding, AllowFloats: c.AllowFloats,
		Columns: timerfile.Columns{
			Key: c.KeyColumn, DeliverAt: c.DeliverAtColumn, Delay: c.DelayColumn, Payload: c.PayloadColumn,
			OrderingKey: c.OrderingKeyColumn, Properties: c.PropertiesColumn, TrackerID: c.TrackerIDColumn,
			Tags: c.TagsColumn, Repeat: c.RepeatColumn, Resume: c.ResumeColumn,
		},
	})
	var file *importer.Checked
	if err == nil {
		rules := importer.Rules{Config: job.Existing.GetConfig(), AllowDuplicateKeys: c.AllowDuplicateKeys, Now: time.Now()}
		if cluster != nil {
			rules.Format = max(format.Version(cluster.Format), format.V1)
		}
		file, err = importer.Check(s.ctx, rows, rules)
	}
	if _ = bar.Close(); err == nil && len(rows.Ignored()) > 0 {
		note("These columns are ignored: %s.", strings.Join(rows.Ignored(), ", "))
	}
	job.Content = hex.EncodeToString(content.Sum(nil))
	return file, err
}

func (c *importCommand) summarize(s *session, file *importer.Checked, result importer.Result) error {
	summary := struct {
		DryRun          bool      `json:"dryRun"`
		Rows            int64     `json:"rows"`
		AlreadyDue      int64     `json:"alreadyDue"`
		FirstDueAt      time.Time `json:"firstDueAt,omitzero"`
		LastDueAt       time.Time `json:"lastDueAt,omitzero"`
		ImportedEarlier int64     `json:"importedEarlier"`
		Scheduled       int64     `json:"scheduled"`
		Replaced        int64     `json:"replaced"`
		Duplicates      int64     `json:"duplicates"`
		Series          int64     `json:"series,omitzero"`
	}{c.DryRun, file.Rows, file.Due, file.First, file.Last, result.Earlier, result.Scheduled, result.Replaced, result.Duplicates, file.Series}
	return s.report(summary, func(p page) {
		if p.row("rows", number(file.Rows)); file.Rows > 0 {
			p.row("first due", human.Time(file.First))
			p.row("last due", human.Time(file.Last))
			p.row("already due", number(file.Due))
		}
		if file.Series > 0 {
			p.row("series", number(file.Series))
		}
		if file.Empty > 0 {
			p.row("with no payload", number(file.Empty))
		}
		if result.Earlier > 0 {
			p.row("imported earlier", fmt.Sprintf("%d (--again schedules them once more)", result.Earlier))
		}
		if c.DryRun {
			p.line("This was a dry run: nothing was scheduled.")
			return
		}
		if p.row("scheduled", number(result.Scheduled)); c.Replace {
			p.row("replaced", number(result.Replaced))
		}
		if result.Duplicates > 0 {
			p.row("duplicates", fmt.Sprintf("%d (a message with the same key or id stands)", result.Duplicates))
		}
	})
}
