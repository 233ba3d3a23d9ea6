package ledger

import (
	"slices"
	"testing"

	"github.com/morrow/morrow/internal/core/record"
)

// checkWalk takes v in two walks, which meet inside a segment if the middle record lies there.
func checkWalk(t *testing.T, v View, sorted []record.Record, want []Span) {
	t.Helper()
	var middle record.Position
	if len(sorted) > 0 {
		middle = sorted[len(sorted)/2].Position
	}
	var spans []Span
	visit := func(s *Segment) error {
		spans = append(spans, s.Span)
		slots, err := s.Slots()
		must(t, err)
		outline, err := s.Outline()
		must(t, err)
		for i, r := range sorted[:s.Records] {
			if slots[i] != r.Slot || outline[i] != (Entry{r.Due, r.Size()}) {
				t.Fatalf("%T lists %v as %d, %v", v, r.Position, slots[i], outline[i])
			}
		}
		sorted = sorted[s.Records:]
		return nil
	}
	must(t, v.Walk(record.Position{}, middle, visit))
	must(t, v.Walk(middle, record.End, visit))
	if !slices.Equal(spans, want) {
		t.Errorf("%T has other segments than the model", v)
	}
}
