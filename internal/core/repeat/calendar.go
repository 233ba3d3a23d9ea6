package repeat

import "time"

// local is what a zone's clocks show, as the Unix milliseconds at which UTC shows the same.
type local int64

// month counts months from January of the year 0.
type month int

// split gives the date from 1, and the time of day in milliseconds.
func (l local) split() (m month, date int, timeOfDay int64) {
	year, ofYear, date := time.UnixMilli(int64(l)).UTC().Date()
	return month(year*12 + int(ofYear) - 1), date, (int64(l)%day + day) % day
}

// at undoes split.
func (m month) at(date int, timeOfDay int64) local {
	return local(m.date(date).UnixMilli() + timeOfDay)
}

func (m month) date(date int) time.Time {
	return time.Date(int(m/12), time.Month(m.ofYear()), date, 0, 0, 0, 0, time.UTC)
}

// ofYear is 1 for January.
func (m month) ofYear() int { return int(m%12) + 1 }

func (m month) days() int { return (m + 1).date(0).Day() }
