package sdk

import (
	"encoding/json"
	"fmt"
	"regexp"
	"strings"
	"testing"
)

// variables are a scenario's values by their names, which start with $.
type variables map[string]string

var variable = regexp.MustCompile(`\$[a-z]+`)

func (v variables) fill(with object) object {
	return decode[object](variable.ReplaceAllFunc(must(json.Marshal(with)), func(name []byte) []byte { return []byte(v[string(name)]) }))
}

// matchResult takes any result if nothing is wanted, and an error only if one is.
func (v variables) matchResult(want, got any) error {
	wanted, _ := want.(object)
	result, _ := got.(object)
	if result["error"] != wanted["error"] || want != nil && !v.match(want, got) {
		return fmt.Errorf("got %s\nwant %s", must(json.Marshal(got)), must(json.Marshal(want)))
	}
	return nil
}

// match lets an object have more fields than its pattern, in which null stands for a missing one. A list that ends
// in "..." may be longer. A text after ~ is a regular expression. A variable takes the first text that it meets.
func (v variables) match(want, got any) bool {
	switch want := want.(type) {
	case object:
		fields, ok := got.(object)
		for name, each := range want {
			ok = ok && v.match(each, fields[name])
		}
		return ok
	case []any:
		items, ok := got.([]any)
		if last := len(want) - 1; last >= 0 && want[last] == "..." {
			want, items = want[:last], items[:min(last, len(items))]
		}
		ok = ok && len(items) == len(want)
		for i, each := range want {
			ok = ok && v.match(each, items[i])
		}
		return ok
	case string:
		text, ok := got.(string)
		if expression, is := strings.CutPrefix(want, "~"); is {
			return ok && regexp.MustCompile(expression).MatchString(text)
		}
		if !strings.HasPrefix(want, "$") {
			return ok && text == want
		}
		if v[want] == "" {
			v[want] = text
		}
		return text != "" && v[want] == text
	}
	return want == got
}

func TestAPatternRefusesWhatDiffers(t *testing.T) {
	for _, pair := range []string{
		`[{"a":1}, {}]`, `[{"a":null}, {"a":1}]`, `[[], [1]]`, `[[], null]`, `[[1,"..."], []]`, `[["$x","$x"], ["a","b"]]`,
		`["$x", null]`, `["~^1", "01"]`, `[null, {"error":"refused"}]`, `[{"code":"a"}, {"error":"unknown","code":"a"}]`,
	} {
		if both := decode[[]any]([]byte(pair)); (variables{}).matchResult(both[0], both[1]) == nil {
			t.Error("it matches:", pair)
		}
	}
}
