// Package result keeps the figures of runs, and shows them as JSON, a table and a chart.
package result

import (
	"encoding/json"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"maps"
	"math"
	"os"
	"slices"
	"text/tabwriter"

	"github.com/dustin/go-humanize"
)

// Figure is one quantity, measured once or more.
type Figure struct {
	Unit    string    `json:"unit"`
	Median  float64   `json:"median"`
	Min     float64   `json:"min"`
	Max     float64   `json:"max"`
	Samples []float64 `json:"samples"`
}

// Set is what one or more runs found.
type Set struct {
	// Setup names the machine and the systems' versions.
	Setup map[string]string `json:"setup"`
	// Ratios each compare two medians of one run.
	Ratios map[string]float64 `json:"ratios"`
	// Figures are named scenario/system/quantity.
	Figures map[string]Figure `json:"figures"`
}

// New is an empty Set.
func New() *Set {
	return &Set{Setup: map[string]string{}, Ratios: map[string]float64{}, Figures: map[string]Figure{}}
}

// Add adds a sample to a figure.
func (s *Set) Add(name, unit string, value float64) {
	samples := slices.Concat(s.Figures[name].Samples, []float64{value})
	s.Figures[name] = Figure{unit, Quantile(samples, 0.5), slices.Min(samples), slices.Max(samples), samples}
}

// Compare sets a ratio, and reports whether it had the figures to do so.
func (s *Set) Compare(name, figure, against string) bool {
	above, ok := s.Figures[figure]
	below := s.Figures[against].Median
	if !ok || below == 0 {
		return false
	}
	s.Ratios[name] = above.Median / below
	return true
}

// Quantile interpolates between the two nearest of at least one value.
func Quantile(values []float64, q float64) float64 {
	sorted := slices.Sorted(slices.Values(values))
	whole, part := math.Modf(q * float64(len(sorted)-1))
	low, high := sorted[int(whole)], sorted[min(int(whole)+1, len(sorted)-1)]
	return low + part*(high-low)
}

// MergeInto replaces in a file what this set has, keeps the rest, and returns the whole.
func (s *Set) MergeInto(path string) (*Set, error) {
	whole := New()
	data, err := os.ReadFile(path)
	if err == nil {
		err = json.Unmarshal(data, whole)
	}
	if err != nil && !errors.Is(err, fs.ErrNotExist) {
		return nil, fmt.Errorf("reading %s: %w", path, err)
	}
	maps.Copy(whole.Setup, s.Setup)
	maps.Copy(whole.Ratios, s.Ratios)
	maps.Copy(whole.Figures, s.Figures)
	if data, err = json.MarshalIndent(whole, "", "  "); err != nil {
		return nil, err
	}
	return whole, os.WriteFile(path, append(data, '\n'), 0o644)
}

// WriteTable writes the set for people.
func (s *Set) WriteTable(w io.Writer) error {
	table := tabwriter.NewWriter(w, 0, 0, 2, ' ', 0)
	for _, name := range slices.Sorted(maps.Keys(s.Setup)) {
		fmt.Fprintf(table, "%s\t%s\n", name, s.Setup[name])
	}
	fmt.Fprint(table, "\nFIGURE\tMEDIAN\tMIN\tMAX\tSAMPLES\tUNIT\n")
	for _, name := range slices.Sorted(maps.Keys(s.Figures)) {
		f := s.Figures[name]
		fmt.Fprintf(table, "%s\t%s\t%s\t%s\t%d\t%s\n", name, Format(f.Median), Format(f.Min), Format(f.Max), len(f.Samples), f.Unit)
	}
	fmt.Fprint(table, "\nRATIO\tVALUE\n")
	for _, name := range slices.Sorted(maps.Keys(s.Ratios)) {
		fmt.Fprintf(table, "%s\t%s\n", name, Format(s.Ratios[name]))
	}
	s.writeAgainstRedis(table)
	return table.Flush()
}

// Format keeps three digits, or all before the point.
func Format(value float64) string {
	if math.Abs(value) >= 100 {
		return humanize.Comma(int64(math.Round(value)))
	}
	return fmt.Sprintf("%.3g", value)
}
