package main

import (
	"fmt"
	"strings"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/morrow/morrow/internal/base/human"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// repeatFlags give the rule of a series. Its zone is that of the command's other times.
type repeatFlags struct {
	Cron   string  `group:"Repeating" xor:"rule" placeholder:"RULE" help:"Repeat by a cron rule, such as '30 6 * * MON-FRI', in --time-zone or else UTC."`
	Every  *span   `group:"Repeating" xor:"rule" placeholder:"SPAN" help:"Repeat after each such span, counted from the first due time."`
	Months int32   `group:"Repeating" xor:"rule" positive:"" placeholder:"N" help:"Repeat after this many calendar months, in --time-zone or else UTC."`
	Until  *string `group:"Repeating" placeholder:"TIME" help:"No occurrence is due after this time."`
	Count  int32   `group:"Repeating" positive:"" placeholder:"N" help:"End after this many occurrences."`
	Missed string  `group:"Repeating" enum:",skip,all" default:"" placeholder:"skip|all" help:"What becomes of times that pass while an occurrence is late (default: skip)."`
}

// rule is nil if the flags give none.
func (f repeatFlags) rule(times timeFlags) (*morrowv1.Repeat, error) {
	if f.Cron == "" && f.Every == nil && f.Months == 0 {
		if f != (repeatFlags{}) {
			return nil, misuse("--until, --count and --missed need --cron, --every or --months")
		}
		return nil, nil
	}
	until, err := times.instant("--until", f.Until)
	rule := &morrowv1.Repeat{
		Cron: f.Cron, Every: f.Every.proto(), Months: f.Months, Until: until, Count: f.Count,
		Missed: morrowv1.Missed(morrowv1.Missed_value["MISSED_"+strings.ToUpper(f.Missed)]),
	}
	switch {
	case f.Every == nil:
		rule.TimeZone = times.Timezone
	case times.Timezone != "" && rule.Every.AsDuration()%(24*time.Hour) == 0:
		note("--every counts elapsed time, so its time of day moves when clocks change. --cron keeps it.")
	}
	return rule, err
}

type previewCommand struct {
	repeatFlags
	From *string `aliases:"at" placeholder:"TIME" help:"The time of the message that would start the series (default: now)."`
	Max  int32   `short:"n" positive:"" default:"10" placeholder:"N" help:"List at most this many times (default: ${default})."`
	timeFlags
}

func (*previewCommand) Help() string {
	return "It schedules nothing.\n\n  morrow preview --cron '30 6 * * MON-FRI' --time-zone America/New_York"
}

func (c *previewCommand) Run(s *session) error {
	rule, err := c.rule(c.timeFlags)
	if err != nil {
		return err
	}
	if rule == nil {
		return misuse("give --cron, --every or --months")
	}
	from, err := c.instant("--from", c.From)
	if err != nil {
		return err
	}
	response, err := call(s, s.queue.PreviewRepeat, &morrowv1.PreviewRepeatRequest{Repeat: rule, From: from, Count: c.Max})
	if err != nil {
		return err
	}
	return s.show(response, func(p page) { p.localTimes(response.Times, c.timeFlags) })
}

// firstTimes shows when a series that was just scheduled is due. The series stands even if that fails.
func (p page) firstTimes(s *session, rule *morrowv1.Repeat, first *timestamppb.Timestamp, zone timeFlags) {
	const shown = 5
	response, err := call(s, s.queue.PreviewRepeat, &morrowv1.PreviewRepeatRequest{Repeat: rule, From: first, Count: shown + 1})
	switch times := response.GetTimes(); {
	case err != nil:
		note("The series is scheduled, but its times cannot be shown: %v.", err)
	case len(times) > 1 && times[1].AsTime().Before(time.Now()) && rule.Missed != morrowv1.Missed_MISSED_ALL:
		p.line("It repeats %s. The first occurrence is due at once, and the other times that have passed are skipped.", ruleText(rule))
	default:
		if rule.Every == nil && rule.TimeZone == "" {
			note("With no --time-zone, days and hours are those of UTC.")
		}
		p.line("It repeats %s:", ruleText(rule))
		if p.localTimes(times[:min(len(times), shown)], zone); len(times) > shown {
			p.line("and so on.")
		}
	}
}

func (p page) localTimes(all []*timestamppb.Timestamp, flags timeFlags) {
	zone := time.UTC
	if times, err := flags.times(); err == nil && times.Zone != nil {
		zone = times.Zone
	}
	for _, t := range all {
		p.row(t.AsTime().In(zone).Format("Mon 2006-01-02 15:04:05 -07:00"))
	}
}

// ruleText reads on from "repeats".
func ruleText(r *morrowv1.Repeat) string {
	var text string
	switch {
	case r.Cron != "":
		text = fmt.Sprintf("by cron '%s'", r.Cron)
	case r.Every != nil:
		text = "every " + human.Span(r.Every.AsDuration())
	default:
		text = "every " + count(int64(r.Months), "month")
	}
	if r.TimeZone != "" {
		text += " in " + r.TimeZone
	}
	if r.Count > 0 {
		text += ", " + count(int64(r.Count), "time")
	}
	if r.Until != nil {
		text += ", until " + timeText(r.Until)
	}
	if r.Missed == morrowv1.Missed_MISSED_ALL {
		text += ", missed times too"
	}
	return text
}
