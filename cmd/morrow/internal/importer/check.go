// Package importer schedules a file's rows on a topic, each of them once,
// however often it is interrupted and run again.
package importer

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"io"
	"time"

	"github.com/morrow/morrow/cmd/morrow/internal/timerfile"
	"github.com/morrow/morrow/internal/base/human"
	"github.com/morrow/morrow/internal/core/format"
	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/settings"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// implausible says the API's limits on a due time.
const implausible = "which is before the year 2000 or over 100 years ahead"

func (r Rules) plausible(at time.Time) bool {
	return at.Year() >= 2000 && at.Sub(r.Now).Truncate(time.Millisecond) <= settings.MaxAhead
}

// Rules are what a file's rows must keep to.
type Rules struct {
	// Config is the topic's, or nil if there is no topic yet.
	Config *morrowv1.TopicConfig
	// Format is the cluster's, or 0 if that is not known.
	Format             format.Version
	AllowDuplicateKeys bool
	Now                time.Time
}

// Checked is a file in which no row breaks a rule. It is a copy, in a temporary
// file, so that what is scheduled is what was checked, from a pipe too.
type Checked struct {
	// Due are the rows that are due already, Empty those with no payload, and Series those that repeat.
	Rows, Due, Empty, Series int64
	// First and Last are the range of the due times.
	First, Last time.Time

	// digest is of the messages, so a file's spelling does not matter.
	digest string
	spool  *spool
}

// Close frees the copy.
func (c *Checked) Close() error { return c.spool.file.Close() }

// Check reads a file to its end, or to its first fault.
func Check(ctx context.Context, rows *timerfile.Reader, rules Rules) (*Checked, error) {
	spool, err := newSpool()
	if err != nil {
		return nil, err
	}
	c := &Checked{spool: spool}
	if err := c.fill(ctx, rows, rules); err != nil {
		return nil, errors.Join(err, c.Close())
	}
	return c, nil
}

func (c *Checked) fill(ctx context.Context, rows *timerfile.Reader, rules Rules) error {
	if rules.Config == nil {
		rules.Config = &morrowv1.TopicConfig{MaxPayloadBytes: new(settings.DefaultTopic().MaxPayloadBytes)}
	}
	var seen repeats
	defer seen.close()
	digest, zones := newDigest(), zones{}
	for ctx.Err() == nil {
		row, err := rows.Read()
		if errors.Is(err, io.EOF) {
			c.digest = digest.String()
			return cmp.Or(seen.first(), c.spool.flush())
		} else if err != nil {
			return err
		}
		due, err := rules.check(row, zones)
		if err != nil {
			return &timerfile.Error{Line: row.Line, Cause: err}
		}
		if !rules.AllowDuplicateKeys {
			err = seen.add(keyName, row.Message.Key, row.Line)
		}
		if err := cmp.Or(err, seen.add(idName, row.Message.Id, row.Line), c.spool.add(row)); err != nil {
			return err
		}
		digest.add(row.Message)
		if c.Rows++; c.Rows == 1 || due.Before(c.First) {
			c.First = due
		}
		if len(row.Message.Payload) == 0 {
			c.Empty++
		}
		if row.Message.Repeat != nil {
			c.Series++
		}
		if due.After(c.Last) {
			c.Last = due
		}
		if due.Sub(rules.Now) < time.Millisecond {
			c.Due++
		}
	}
	return ctx.Err()
}

func (r Rules) check(row timerfile.Row, zones zones) (due time.Time, err error) {
	m, when := row.Message, row.Due(r.Now)
	due, err = zones.firstDue(m, when)
	return due, cmp.Or(r.checkFormat(m), err, r.checkID(m), r.checkSizes(m), r.checkDue(when), r.checkDue(due), r.checkSeries(m, due))
}

// checkID also brings an id into the form in which a node returns it.
func (r Rules) checkID(m *morrowv1.NewMessage) error {
	id, valid := record.ParseID(m.Id)
	switch tracker := r.Config.GetCallerIds(); {
	case !tracker && m.Id != "":
		return errors.New("has a tracker_id, and the topic is no tracker topic: make one with `morrow topic put TOPIC --caller-ids`, or give --tracker-id-column=-")
	case tracker && m.Id == "":
		return errors.New("has no tracker_id, which a tracker topic needs: name the column with --tracker-id-column")
	case tracker && !valid:
		return fmt.Errorf("tracker_id %.60q is not ledger:entry, such as 28077:20854", m.Id)
	case tracker:
		m.Id = id.String()
	}
	return nil
}

func (r Rules) checkSizes(m *morrowv1.NewMessage) error {
	properties := 0
	for name, value := range m.Properties {
		properties += len(name) + len(value)
	}
	if len(m.Tags) > settings.MaxTags {
		return fmt.Errorf("has %d tags, and the limit is %d", len(m.Tags), settings.MaxTags)
	}
	longestTag := 0
	for _, tag := range m.Tags {
		longestTag = max(longestTag, len(tag))
	}
	within := func(name string, size, most int, remedy string) error {
		if size <= most {
			return nil
		}
		return fmt.Errorf("%s has %d bytes, and the limit is %d%s", name, size, most, remedy)
	}
	return cmp.Or(
		within("payload", len(m.Payload), int(r.Config.GetMaxPayloadBytes()), ": raise it with `morrow topic put TOPIC --max-payload-bytes`"),
		within("key", len(m.Key), settings.MaxKeyBytes, ""),
		within("ordering_key", len(m.OrderingKey), settings.MaxKeyBytes, ""),
		within("properties", properties, settings.MaxPropertyBytes, ""),
		within("a tag", longestTag, settings.MaxTagBytes, ""),
	)
}

func (r Rules) checkDue(due time.Time) error {
	switch ahead, most := due.Sub(r.Now).Truncate(time.Millisecond), r.Config.MaxDelay; {
	case !r.plausible(due):
		return fmt.Errorf("is due at %s, %s", human.Time(due), implausible)
	case most != nil && ahead > most.AsDuration():
		return fmt.Errorf("is due at %s, past the topic's limit of %s ahead: raise it with `morrow topic put TOPIC --max-delay`", human.Time(due), human.Span(most.AsDuration()))
	}
	return nil
}
