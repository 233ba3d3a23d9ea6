package timerfile

import (
	"encoding/json"
	"fmt"
	"regexp"
	"slices"
	"strings"
)

const arrayElement = `(?:"(?:[^"\\]|\\.)*"|[^,"{}\\]+)`

var (
	postgresArray   = regexp.MustCompile(`^\{(` + arrayElement + `(,` + arrayElement + `)*)?\}$`)
	postgresElement = regexp.MustCompile(arrayElement)
	postgresEscape  = regexp.MustCompile(`\\(.)`)
)

// readTags takes a JSON array, a PostgreSQL array, or a list as people type it. Like a node, it drops repeats.
func readTags(cell string) (all []string, err error) {
	cell = strings.TrimSpace(cell)
	var listed []string
	var values []json.RawMessage
	switch {
	case cell == "":
	case !strings.ContainsAny(cell[:1], `[{"`):
		for _, tag := range strings.FieldsFunc(cell, func(r rune) bool { return strings.ContainsRune(",;|\n", r) }) {
			if tag = strings.TrimSpace(tag); tag != "" {
				listed = append(listed, tag)
			}
		}
	case json.Unmarshal([]byte(cell), &values) == nil && !slices.ContainsFunc(values, isNested):
		for _, value := range values {
			listed = append(listed, jsonText(value))
		}
	case postgresArray.MatchString(cell):
		for _, element := range postgresElement.FindAllString(cell, -1) {
			listed = append(listed, postgresText(element))
		}
	default:
		return nil, fmt.Errorf(`%.60q is not a list such as ["customer-9","trial"] or customer-9,trial`, cell)
	}
	seen := map[string]bool{}
	for _, tag := range listed {
		if tag == "" {
			return nil, fmt.Errorf("%.60q has one that is empty or null", cell)
		}
		if !seen[tag] {
			all, seen[tag] = append(all, tag), true
		}
	}
	return all, nil
}

func isNested(value json.RawMessage) bool { return value[0] == '[' || value[0] == '{' }

func postgresText(element string) string {
	switch element = strings.TrimSpace(element); {
	case element == "NULL":
		return ""
	case strings.HasPrefix(element, `"`):
		return postgresEscape.ReplaceAllString(element[1:len(element)-1], "$1")
	}
	return element
}
