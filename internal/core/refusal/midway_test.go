package refusal

import (
	"testing"

	morrowv1 "github.com/morrow/morrow/proto/morrow/v1"
)

func TestACallThatIsCutShortNeverClaimsToHaveChangedNothing(t *testing.T) {
	for reason, want := range map[morrowv1.Reason]morrowv1.Reason{
		morrowv1.Reason_REASON_NO_LEADER:      morrowv1.Reason_REASON_LEADERSHIP_LOST,
		morrowv1.Reason_REASON_OVERLOADED:     morrowv1.Reason_REASON_LEADERSHIP_LOST,
		morrowv1.Reason_REASON_LEDGER_DAMAGED: morrowv1.Reason_REASON_LEDGER_DAMAGED,
	} {
		if got := Reason(Midway(New(reason, "", "refused"))); got != want {
			t.Errorf("%v became %v, want %v", reason, got, want)
		}
	}
	if err := Midway(nil); err != nil {
		t.Errorf("success became %v", err)
	}
}
