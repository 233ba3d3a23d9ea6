package main

import (
	"errors"
	"fmt"
	"reflect"
	"regexp"

	"github.com/alecthomas/kong"
)

// checkValues makes every flag and argument refuse what an unset shell variable leaves behind,
// which would otherwise mean "all" or "not given". It reads these tags: `mayBeEmpty`,
// `positive` for a number or span, and `once` for a flag whose last value must not hide the others.
func checkValues(parser *kong.Kong) error {
	return kong.Visit(parser.Model, func(node kong.Visitable, next kong.Next) error {
		if value, ok := node.(*kong.Value); ok && !value.IsBool() {
			value.Mapper = checkedMapper{value.Mapper}
		}
		return next(nil)
	})
}

type checkedMapper struct{ kong.Mapper }

var errEmpty = errors.New("the value is empty")

func (m checkedMapper) Decode(ctx *kong.DecodeContext, target reflect.Value) error {
	// Kong decodes defaults and variables straight into the field, and the command line into a copy.
	typed := !target.Addr().Equal(ctx.Value.Target.Addr())
	if typed {
		if err := checkToken(ctx.Value, ctx.Scan.Peek()); err != nil {
			return err
		}
		if ctx.Value.Tag.Has("once") && !target.IsZero() {
			return errors.New("it can be given only once")
		}
	}
	switch err := m.Mapper.Decode(ctx, target); {
	case err != nil:
		return err
	case typed && target.Kind() == reflect.Slice && target.Len() == 0:
		return errEmpty
	case ctx.Value.Tag.Has("positive") && target.Int() <= 0:
		return errors.New("the value must be more than 0")
	}
	return nil
}

// flagLike leaves out -, -1 and -7d.
var flagLike = regexp.MustCompile(`^-[-a-zA-Z]`)

func checkToken(value *kong.Value, token kong.Token) error {
	switch text := token.String(); {
	case token.IsEOL():
		return errors.New("the value is missing")
	case token.Value == "" && !value.Tag.Has("mayBeEmpty"):
		return errEmpty
	case token.Type == kong.UntypedToken && value.Flag != nil && flagLike.MatchString(text):
		return fmt.Errorf("the value is missing before %.40q; join a value that starts so to its flag with =", text)
	}
	return nil
}
