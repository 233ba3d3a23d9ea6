package main

import (
	"cmp"
	"fmt"
	"slices"
	"strings"

	"google.golang.org/protobuf/proto"
	"google.golang.org/protobuf/reflect/protoreflect"
	"google.golang.org/protobuf/types/known/durationpb"

	"github.com/morrow/morrow/internal/base/human"
)

// A setting's flag is named as its field in the API, with hyphens.

type resetFlag struct {
	Reset []string `placeholder:"SETTING" help:"Put settings back to their default, named as their flags are, such as max-delay."`
}

func (f resetFlag) fields() (fields []string) {
	for _, flag := range f.Reset {
		field := strings.ReplaceAll(strings.TrimPrefix(flag, "--"), "-", "_")
		fields = append(fields, strings.Replace(field, "push_", "push.", 1))
	}
	return fields
}

// settings shows a config with the names and values that its flags take.
func (p page) settings(config proto.Message) {
	message := config.ProtoReflect()
	fields := message.Descriptor().Fields()
	for i := range fields.Len() {
		field := fields.Get(i)
		if field.Name() == "push" {
			continue // it has rows of its own
		}
		var values []string
		if value := message.Get(field); field.IsList() {
			for j := range value.List().Len() {
				values = append(values, settingText(field, value.List().Get(j)))
			}
		} else if field.IsMap() {
			for name, text := range value.Map().Range {
				values = append(values, name.String()+"="+text.String())
			}
			slices.Sort(values)
		} else if message.Has(field) {
			values = append(values, settingText(field, value))
		}
		p.row(strings.ReplaceAll(string(field.Name()), "_", "-"), strings.Join(values, ","))
	}
}

func settingText(field protoreflect.FieldDescriptor, value protoreflect.Value) string {
	switch field.Kind() {
	case protoreflect.MessageKind:
		return spanText(value.Message().Interface().(*durationpb.Duration))
	case protoreflect.EnumKind:
		// The zero value shows which prefix the names share.
		values := field.Enum().Values()
		prefix := strings.TrimSuffix(string(values.Get(0).Name()), "UNSPECIFIED")
		name := strings.TrimPrefix(string(cmp.Or(values.ByNumber(value.Enum()), values.Get(0)).Name()), prefix)
		return strings.ReplaceAll(strings.ToLower(name), "_", "-")
	default:
		return fmt.Sprint(value.Interface())
	}
}

func spanText(d *durationpb.Duration) string { return human.Span(d.AsDuration()) }
