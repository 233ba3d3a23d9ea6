package result

import (
	"bytes"
	"encoding/xml"
	"path/filepath"
	"testing"
)

func TestQuantilesInterpolate(t *testing.T) {
	values := []float64{40, 10, 30, 20}
	for q, want := range map[float64]float64{0: 10, 0.5: 25, 0.75: 32.5, 1: 40} {
		if got := Quantile(values, q); got != want {
			t.Errorf("quantile %v is %v, want %v", q, got, want)
		}
	}
}

func TestRatiosCompareMediansAndNeedBoth(t *testing.T) {
	s := New()
	for _, value := range []float64{900, 6, 3} {
		s.Add("ours", "", value)
	}
	s.Add("theirs", "", 2)
	if f := s.Figures["ours"]; f.Min != 3 || f.Max != 900 || !s.Compare("r", "ours", "theirs") || s.Ratios["r"] != 3 {
		t.Errorf("got %+v", s)
	}
	if s.Compare("x", "ours", "absent") || s.Compare("x", "absent", "theirs") {
		t.Errorf("a ratio came from one figure: %v", s.Ratios)
	}
}

func TestSeparateRunsMergeIntoOneChart(t *testing.T) {
	path := filepath.Join(t.TempDir(), "results.json")
	first, second := New(), New()
	first.Add("schedule/redis/rate", "", 111_111)
	first.Add("drain/redis/rate", "", 222_222)
	second.Add("drain/redis/rate", "", 333_333)
	if _, err := first.MergeInto(path); err != nil {
		t.Fatal(err)
	}
	whole, err := second.MergeInto(path)
	if err != nil {
		t.Fatal(err)
	}
	svg, err := whole.Chart()
	if err != nil {
		t.Fatal(err)
	}
	if err := xml.Unmarshal(svg, &struct{}{}); err != nil {
		t.Error(err)
	}
	for label, want := range map[string]bool{"111,111": true, "222,222": false, "333,333": true} {
		if bytes.Contains(svg, []byte(label)) != want {
			t.Errorf("the chart shows %s: %v", label, !want)
		}
	}
}
