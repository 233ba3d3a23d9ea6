package settings

import (
	"maps"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"

	logv1 "github.com/morrow/morrow/proto/morrow/log/v1"
)

const maxLabels, maxLabelBytes = 100, 32 << 10

// Label returns the value of one of a topic's labels, or nothing.
func Label(s *logv1.TopicSettings, name string) string {
	i, found := slices.BinarySearchFunc(s.Labels, name, func(l *logv1.Label, name string) int { return strings.Compare(l.Name, name) })
	if !found {
		return ""
	}
	return s.Labels[i].Value
}

func labelMap(labels []*logv1.Label) map[string]string {
	byName := make(map[string]string, len(labels))
	for _, l := range labels {
		byName[l.Name] = l.Value
	}
	return byName
}

// WithoutLabels returns new settings that lack the named labels.
func WithoutLabels(current *logv1.TopicSettings, names []string) *logv1.TopicSettings {
	s := proto.CloneOf(current)
	s.Labels = slices.DeleteFunc(s.Labels, func(l *logv1.Label) bool { return slices.Contains(names, l.Name) })
	return s
}

func (p *patch) labels(into *[]*logv1.Label, given map[string]string) {
	all, size := labelMap(*into), 0
	maps.Copy(all, given)
	if len(all) > maxLabels {
		p.refuse("labels", "would be %d, and the limit is %d", len(all), maxLabels)
		return
	}
	*into = nil
	for _, name := range slices.Sorted(maps.Keys(all)) {
		*into, size = append(*into, &logv1.Label{Name: name, Value: all[name]}), size+len(name)+len(all[name])
	}
	if _, nameless := all[""]; nameless {
		p.refuse("labels", "one has an empty name")
	} else if size > maxLabelBytes {
		p.refuse("labels", "would have %d bytes, and the limit is %d", size, maxLabelBytes)
	}
}
