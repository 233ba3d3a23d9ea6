package baseline

import (
	"go/types"
	"strings"
)

// spell writes a type without what may change freely: the names of parameters, and aliases.
func (a *goAPI) spell(t types.Type) string {
	switch t := types.Unalias(t).(type) {
	case *types.Pointer:
		return "*" + a.spell(t.Elem())
	case *types.Slice:
		return "[]" + a.spell(t.Elem())
	case *types.Map:
		return "map[" + a.spell(t.Key()) + "]" + a.spell(t.Elem())
	case *types.Signature:
		return "func" + a.spellSignature(t)
	case *types.Interface:
		if t.Empty() {
			return "any"
		}
	}
	return types.TypeString(types.Unalias(t), func(pkg *types.Package) string {
		if pkg == a.pkg {
			return ""
		}
		return strings.TrimPrefix(pkg.Path(), module)
	})
}

func (a *goAPI) spellSignature(s *types.Signature) string {
	params, results := a.spellAll(s.Params()), a.spellAll(s.Results())
	if last := len(params) - 1; s.Variadic() {
		params[last] = "..." + strings.TrimPrefix(params[last], "[]")
	}
	text := a.spellTypeParams(s.TypeParams()) + "(" + strings.Join(params, ", ") + ")"
	switch len(results) {
	case 0:
		return text
	case 1:
		return text + " " + results[0]
	default:
		return text + " (" + strings.Join(results, ", ") + ")"
	}
}

func (a *goAPI) spellAll(tuple *types.Tuple) (spelled []string) {
	for each := range tuple.Variables() {
		spelled = append(spelled, a.spell(each.Type()))
	}
	return spelled
}

func (a *goAPI) spellTypeParams(list *types.TypeParamList) string {
	if list.Len() == 0 {
		return ""
	}
	var params []string
	for param := range list.TypeParams() {
		params = append(params, param.Obj().Name()+" "+a.spell(param.Constraint()))
	}
	return "[" + strings.Join(params, ", ") + "]"
}
