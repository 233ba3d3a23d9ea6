package frozen

import (
	"cmp"
	"fmt"
	"reflect"
	"slices"
	"strings"

	"github.com/alecthomas/kong"
)

// Flags lists what a script can rely on in a command and all below it.
func Flags(command *kong.Node) (facts []string) {
	path := command.Name
	for above := command.Parent; above != nil; above = above.Parent {
		path = above.Name + " " + path
	}
	var required []string
	for i, argument := range command.Positional {
		name := fmt.Sprint("argument ", i+1)
		facts = append(facts, valueFacts(path+" "+name, argument)...)
		if argument.Required {
			required = append(required, name)
		}
	}
	for _, flag := range command.Flags {
		facts = append(facts, flagFacts(path+" --"+flag.Name, flag)...)
		if flag.Required {
			required = append(required, "--"+flag.Name)
		}
	}
	// On one line, so that a further requirement is a change and not an addition.
	slices.Sort(required)
	facts = append(facts, path+" requires "+cmp.Or(strings.Join(required, ", "), "nothing"))
	for _, alias := range command.Aliases {
		facts = append(facts, path+" alias "+alias)
	}
	if command.DefaultCmd != nil {
		facts = append(facts, path+" defaults to "+command.DefaultCmd.Name)
	}
	for _, child := range command.Children {
		facts = append(facts, Flags(child)...)
	}
	return facts
}

func flagFacts(name string, flag *kong.Flag) []string {
	facts := valueFacts(name, flag.Value)
	if flag.Short != 0 {
		facts = append(facts, name+" alias -"+string(flag.Short))
	}
	for _, alias := range flag.Aliases {
		facts = append(facts, name+" alias --"+alias)
	}
	if flag.Tag.Negatable != "" {
		facts = append(facts, name+" negatable")
	}
	for _, variable := range flag.Envs {
		if variable != "-" {
			facts = append(facts, name+" reads $"+variable)
		}
	}
	return facts
}

func valueFacts(name string, value *kong.Value) []string {
	kind := valueKind(value.Target.Type())
	if value.Flag != nil && value.IsSlice() && value.Tag.Sep > 0 {
		kind += fmt.Sprintf(" split at %q", value.Tag.Sep)
	}
	if value.Default != "" {
		kind += ", default " + value.Default
	}
	facts := []string{name + " is " + kind}
	for choice := range value.EnumMap() {
		if choice != "" {
			facts = append(facts, name+" accepts "+choice)
		}
	}
	return facts
}

func valueKind(t reflect.Type) string {
	switch t.Kind() {
	case reflect.Pointer:
		return valueKind(t.Elem())
	case reflect.Slice:
		return "list of " + valueKind(t.Elem())
	case reflect.Map:
		return "map of " + valueKind(t.Elem())
	case reflect.Bool, reflect.String:
		return t.Kind().String()
	default:
		return strings.ToLower(t.Name())
	}
}
