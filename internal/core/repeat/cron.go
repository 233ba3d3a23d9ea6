package repeat

import "math/bits"

// set has a bit for each value of a cron field.
type set uint64

func (s set) has(value int) bool { return s>>value&1 != 0 }

// from is the least value at or above the one given.
func (s set) from(value int) (int, bool) {
	rest := uint64(s) >> value
	return value + bits.TrailingZeros64(rest), rest != 0
}

// lastDate stands for L among the dates.
const lastDate = 0

// cron matches local times. It matches some day in every 40 years, or parseCron refuses it.
type cron struct {
	seconds, minutes, hours, dates, months, weekdays set

	eitherDay bool // a day needs its date or its weekday, and not both
	realTime  bool // the hour field is *
}

// match is the first match at or after a local time.
func (c *cron) match(from local) local {
	m, date, timeOfDay := (from + local(second-1)).split()
	for secondOfDay := int(timeOfDay / second); ; m, date, secondOfDay = m+1, 1, 0 {
		if !c.months.has(m.ofYear()) {
			continue
		}
		dates := c.datesIn(m)
		if dates.has(date) {
			if at, ok := c.timeFrom(secondOfDay); ok {
				return m.at(date, at)
			}
		}
		if later, ok := dates.from(date + 1); ok {
			at, _ := c.timeFrom(0)
			return m.at(later, at)
		}
	}
}

func (c *cron) datesIn(m month) set {
	days := m.days()
	dates := c.dates
	if dates.has(lastDate) {
		dates |= 1 << days
	}
	const sixWeeks = 1 | 1<<7 | 1<<14 | 1<<21 | 1<<28 | 1<<35
	byWeekday := c.weekdays * sixWeeks >> m.date(1).Weekday() << 1
	if c.eitherDay {
		dates |= byWeekday
	} else {
		dates &= byWeekday
	}
	return dates & ((1<<days - 1) << 1)
}

// timeFrom is the first matching time of day, in milliseconds, at or after a second of the day.
func (c *cron) timeFrom(secondOfDay int) (int64, bool) {
	h, m, s := secondOfDay/3600, secondOfDay/60%60, secondOfDay%60
	for ; h < 24; h, m, s = h+1, 0, 0 {
		if !c.hours.has(h) {
			continue
		}
		for minute, ok := c.minutes.from(m); ok; minute, ok = c.minutes.from(minute + 1) {
			if minute > m {
				s = 0
			}
			if at, ok := c.seconds.from(s); ok {
				return int64(h*3600+minute*60+at) * second, true
			}
		}
	}
	return 0, false
}
