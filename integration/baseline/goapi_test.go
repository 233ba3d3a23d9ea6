package baseline

import (
	"fmt"
	"go/importer"
	"go/token"
	"go/types"
	"io"
	"os"
	"strings"
	"testing"

	// So that a change to them voids cached results.
	_ "github.com/morrow/morrow/client/morrowactor"
	_ "github.com/morrow/morrow/client/morrowtest"
	"github.com/morrow/morrow/integration/baseline/frozen"
)

const module = "github.com/morrow/morrow/"

func TestFrozenGoAPI(t *testing.T) {
	t.Parallel()
	for list, pattern := range map[string]string{"go-client.txt": "./client/...", "go-proto.txt": "./proto/morrow/v1/..."} {
		var facts []string
		for _, pkg := range loadPackages(t, pattern) {
			// A new call adds a method to the generated interfaces.
			api := goAPI{pkg: pkg, interfacesGrow: list == "go-proto.txt"}
			facts = append(facts, api.list()...)
		}
		frozen.Check(t, "testdata/"+list, facts)
	}
}

// loadPackages reads the compiler's own account of the packages that other modules can import.
func loadPackages(t *testing.T, pattern string) (packages []*types.Package) {
	exports := map[string]string{}
	var paths []string
	for line := range strings.Lines(string(goTool(t, "list", "-export", "-deps", "-f", "{{.ImportPath}}\t{{.DepOnly}}\t{{.Export}}", pattern))) {
		fields := strings.Split(strings.TrimSuffix(line, "\n"), "\t")
		exports[fields[0]] = fields[2]
		if fields[1] == "false" && !strings.Contains(fields[0]+"/", "/internal/") {
			paths = append(paths, fields[0])
		}
	}
	imports := importer.ForCompiler(token.NewFileSet(), "gc", func(path string) (io.ReadCloser, error) { return os.Open(exports[path]) })
	for _, path := range paths {
		pkg, err := imports.Import(path)
		check(t, err)
		packages = append(packages, pkg)
	}
	return packages
}

// goAPI lists a package's exports, one to a line, in the manner of Go's own api files.
type goAPI struct {
	pkg            *types.Package
	interfacesGrow bool
	facts          []string
}

func (a *goAPI) add(parts ...string) {
	a.facts = append(a.facts, strings.TrimPrefix(a.pkg.Path(), module)+": "+strings.Join(parts, " "))
}

func (a *goAPI) list() []string {
	a.add("package", a.pkg.Name())
	for _, name := range a.pkg.Scope().Names() {
		if !token.IsExported(name) {
			continue
		}
		switch object := a.pkg.Scope().Lookup(name).(type) {
		case *types.Const:
			a.add("const", name, a.spell(object.Type()), "=", object.Val().ExactString())
		case *types.Var:
			a.add("var", name, a.spell(object.Type()))
		case *types.Func:
			a.add("func", name+a.spellSignature(object.Signature()))
		case *types.TypeName:
			if named, ok := object.Type().(*types.Named); ok {
				a.addType(name+a.spellTypeParams(named.TypeParams()), named)
			} else {
				a.add("type", name, "=", a.spell(object.Type()))
			}
		}
	}
	return a.facts
}

func (a *goAPI) addType(name string, named *types.Named) {
	switch underlying := named.Underlying().(type) {
	case *types.Struct:
		a.add("type", name, "struct")
		if types.Comparable(named) {
			a.add("type", name, "is comparable")
		}
		a.addFields(name, underlying)
	case *types.Interface:
		a.addInterface(name, underlying)
	default:
		a.add("type", name, a.spell(underlying))
	}
	// A value's methods are listed for the pointer too, so that a receiver may turn into a value and not back.
	for receiver, of := range map[string]types.Type{name: named, "*" + name: types.NewPointer(named)} {
		for method := range types.NewMethodSet(of).Methods() {
			if method.Obj().Exported() {
				a.add("method", "("+receiver+")", method.Obj().Name()+a.spellSignature(method.Type().(*types.Signature)))
			}
		}
	}
}

func (a *goAPI) addFields(name string, of *types.Struct) {
	for field := range of.Fields() {
		if field.Exported() {
			a.add("field", name+"."+field.Name(), a.spell(field.Type()))
		}
		if inner, ok := field.Type().Underlying().(*types.Struct); ok && field.Embedded() {
			a.addFields(name, inner)
		}
	}
}

// addInterface names all methods on one line if others may implement them, since a further one would break those.
func (a *goAPI) addInterface(name string, of *types.Interface) {
	var methods []string
	closed := a.interfacesGrow
	for method := range of.Methods() {
		methods, closed = append(methods, method.Name()), closed || !method.Exported()
	}
	if closed {
		a.add("type", name, "interface")
	} else {
		a.add("type", name, fmt.Sprintf("interface {%s}", strings.Join(methods, ", ")))
	}
}
