package result

import (
	"bytes"
	"errors"
	"fmt"

	"github.com/wcharczuk/go-chart/v2"
	"github.com/wcharczuk/go-chart/v2/drawing"
)

const panelWidth, panelHeight = 760, 250

// Chart draws the systems' median rates as SVG, with a panel for each scenario that compares them.
func (s *Set) Chart() ([]byte, error) {
	var panels bytes.Buffer
	height := 0
	for _, panel := range []struct{ scenario, title string }{
		{"schedule", "Schedule, batches of 500"},
		{"drain", "Poll and Ack, batches of 500"},
		{"single", "Schedule, 64 callers with one message each"},
	} {
		bars, tallest := s.bars(panel.scenario)
		if len(bars) == 0 {
			continue
		}
		fmt.Fprintf(&panels, `<svg y="%d" width="%d" height="%d">`, height, panelWidth, panelHeight)
		err := chart.BarChart{
			Title: panel.title + ": messages a second, every write synced", TitleStyle: chart.Style{FontSize: 12},
			Width: panelWidth, Height: panelHeight, BarWidth: 90, BarSpacing: 55, Bars: bars,
			Background: chart.Style{Padding: chart.Box{Top: 40, Left: 15, Right: 15, Bottom: 50}},
			YAxis:      chart.YAxis{Style: chart.Hidden(), Range: &chart.ContinuousRange{Max: tallest}},
		}.Render(chart.SVG, &panels)
		if err != nil {
			return nil, err
		}
		panels.WriteString("</svg>\n")
		height += panelHeight
	}
	if height == 0 {
		return nil, errors.New("the chart needs results of schedule, drain or single")
	}
	return fmt.Appendf(nil, `<svg xmlns="http://www.w3.org/2000/svg" width="%d" height="%d" viewBox="0 0 %[1]d %[2]d">%s</svg>`+"\n", panelWidth, height, &panels), nil
}

func (s *Set) bars(scenario string) (bars []chart.Value, tallest float64) {
	const ours, theirs = "2563eb", "9ca3af"
	for _, bar := range []struct{ system, label, color string }{
		{"morrow1", "Morrow, 1 node", ours},
		{"morrow3", "Morrow, 3 nodes", ours},
		{"redis", "Redis, 1 node", theirs},
		{"postgres", "PostgreSQL, 1 node", theirs},
		{"nats", "NATS, 3 nodes", theirs},
	} {
		if rate, ok := s.Figures[scenario+"/"+bar.system+"/rate"]; ok {
			color := drawing.ColorFromHex(bar.color)
			bars = append(bars, chart.Value{Value: rate.Median, Label: bar.label + "\n" + Format(rate.Median), Style: chart.Style{FillColor: color, StrokeColor: color}})
			tallest = max(tallest, rate.Median)
		}
	}
	return bars, tallest
}
