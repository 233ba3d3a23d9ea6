// Package series is the leader's part in a series: it works out the due times, which
// then travel in the log.
package series

import (
	"fmt"
	"math"
	"strings"
	"sync"
	"time"

	"github.com/morrow/morrow/internal/core/record"
	"github.com/morrow/morrow/internal/core/repeat"
	"github.com/morrow/morrow/internal/core/state"
	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

// zones has each that a rule has named. The zone data bounds it.
var zones sync.Map

func loadZone(name string) (*time.Location, error) {
	if known, ok := zones.Load(name); ok {
		return known.(*time.Location), nil
	}
	location, err := time.LoadLocation(name)
	if err == nil {
		zones.Store(strings.Clone(name), location)
	}
	return location, err
}

// Rules compiles those of one batch, each once. The zero value is ready.
type Rules struct{ compiled map[repeat.Spec]*repeat.Rule }

// Of returns a series' rule. Its error is a *repeat.FieldError.
func (r *Rules) Of(s *logv1.Series) (*repeat.Rule, error) {
	spec := repeat.Spec{Cron: s.Cron, Every: s.Every, Months: s.Months, TimeZone: s.TimeZone}
	if rule := r.compiled[spec]; rule != nil {
		return rule, nil
	}
	if r.compiled == nil {
		r.compiled = map[repeat.Spec]*repeat.Rule{}
	}
	rule, err := repeat.Compile(spec, loadZone)
	r.compiled[spec] = rule
	return rule, err
}

// Next returns the due time of what follows an occurrence, which is due at one time and
// goes out at another. It reports false at the series' end.
func Next(rule *repeat.Rule, s *logv1.Series, due, now int64) (int64, bool) {
	if s.Count > 0 && s.Occurrence >= s.Count || s.Occurrence == math.MaxInt32 {
		return 0, false
	}
	first, after := state.Place(s, due)
	if morrowv1.Missed(s.Missed) != morrowv1.Missed_MISSED_ALL {
		after = max(after, now)
	}
	next, ok := rule.Next(first, after)
	return next, ok && (s.Until == 0 || next <= s.Until)
}

// Successors is for a Lease or Drop of records that may be waiting. It is nil if no series
// goes on. It fails if this node lacks a rule's zone, since a series must not end for that.
func Successors(records []*record.Record, now int64) (successors *logv1.Successors, err error) {
	var rules Rules
	for _, r := range records {
		s := state.LiveSeries(r.Body)
		if s == nil {
			continue
		}
		rule, err := rules.Of(s)
		if err != nil {
			return nil, fmt.Errorf("this node cannot go on with the series of message %s: %w", r.ID, err)
		}
		if next, ok := Next(rule, s, r.Due, now); ok {
			if successors == nil {
				successors = &logv1.Successors{}
			}
			successors.Records, successors.Dues = r.Append(successors.Records), append(successors.Dues, next)
		}
	}
	return successors, nil
}
