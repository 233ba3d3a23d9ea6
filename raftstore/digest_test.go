package raftstore

import (
	"testing"
	"time"

	"github.com/morrow/morrow/internal/core/state"
)

func TestDigestsTakeABoundedShareOfTheTimeAndOnePauseDoesNotPutThemOff(t *testing.T) {
	var pace digestPace
	for _, took := range []time.Duration{time.Millisecond, time.Hour, time.Millisecond} {
		if pace.note(took); pace.period() != minDigestPeriod {
			t.Errorf("after %v the period is %v", took, pace.period())
		}
	}
	for took := time.Millisecond; took < time.Minute; took *= 3 {
		pace.note(took)
		pace.note(took)
		periods := pace.period() / minDigestPeriod
		if pace.rest() < 50*took || pace.period() < pace.rest()+took || periods&(periods-1) != 0 {
			t.Errorf("digests of %v get a rest of %v and a period of %v", took, pace.rest(), pace.period())
		}
	}
}

func TestAReplicaWithALongerPeriodHashesOnlyWhereTheOthersDo(t *testing.T) {
	indexes := func(period time.Duration) map[uint64]bool {
		d, chosen := &digests{captured: make(chan capturedState, 1)}, map[uint64]bool{}
		for index := range uint64(1000) {
			d.period.Store(int64(period))
			// The clock steps back now and then.
			if d.offer(state.New(), index, int64(index*70+index%97*5)*int64(time.Millisecond)); len(d.captured) > 0 {
				chosen[(<-d.captured).index] = true
			}
		}
		return chosen
	}
	often, seldom := indexes(minDigestPeriod), indexes(8*minDigestPeriod)
	for index := range seldom {
		if !often[index] {
			t.Errorf("only one hashes at %d", index)
		}
	}
	if len(seldom) < 4 || len(often) > 50 {
		t.Errorf("in 70 s they hash %d and %d times", len(often), len(seldom))
	}
}
