package repeat

import (
	"fmt"
	"math"
	"regexp"
	"time"
	_ "time/tzdata" // containers and some servers have no zone files
)

const maxZoneBytes = 64

// zoneName leaves out paths, and what else lies among a machine's zone files: localtime, right/UTC.
var zoneName = regexp.MustCompile(`^[A-Z][\w+-]*(/[A-Z][\w+-]*)*$`)

// zone converts between real and local time. No zone is a day or more from UTC.
type zone struct{ location *time.Location }

func loadZone(name string, load func(string) (*time.Location, error)) (zone, error) {
	if name == "" {
		return zone{time.UTC}, nil
	}
	if len(name) > maxZoneBytes {
		return zone{}, fmt.Errorf("has %d bytes, and may have %d", len(name), maxZoneBytes)
	}
	if zoneName.MatchString(name) && name != "Local" && name != "Factory" {
		if location, err := load(name); err == nil {
			return zone{location}, nil
		}
	}
	return zone{}, fmt.Errorf("is %q, which is not the IANA name of a zone, such as Europe/Berlin or UTC", name)
}

// period gives the offset from UTC at a time, and a later time before which it does not change.
func (z zone) period(at int64) (offset, end int64) {
	t := time.UnixMilli(at).In(z.location)
	_, seconds := t.Zone()
	offset = int64(seconds) * second
	_, until := t.ZoneBounds()
	if until.IsZero() {
		return offset, math.MaxInt64
	}
	if end = until.UnixMilli(); end <= at {
		// Past a zone's last listed change, ZoneBounds ends each year after 365 days, even a leap year.
		end += day
	}
	return offset, end
}

// latestShown is the latest local time that the clocks have shown up to a time. It stands still
// while they repeat an hour.
func (z zone) latestShown(at int64) local {
	latest := local(math.MinInt64)
	for from := at - 2*day; from <= at; {
		offset, end := z.period(from)
		latest = max(latest, local(min(end-1, at)+offset))
		from = end
	}
	return latest
}

// firstReaching is the first time at which the clocks show l or later.
func (z zone) firstReaching(l local) int64 {
	for from := int64(l) - day; ; {
		offset, end := z.period(from)
		if at := int64(l) - offset; at < end {
			return max(at, from)
		}
		from = end
	}
}
