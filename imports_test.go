package ghostlan

import (
	"go/parser"
	"go/token"
	"io/fs"
	"path"
	"path/filepath"
	"slices"
	"strings"
	"testing"
)

const module = "github.com/ghostlan/ghostlan/"

// layers lists the parts from the top down. Everything else is a leaf.
var layers = [][]string{
	{"test", "installers/windows"},
	{"cmd", "internal/app/manuals"},
	{"internal/app/cli"},
	{"internal/app/relaycmd"},
	{"internal/app/ui", "internal/app/tray"},
	{"internal/daemon", "internal/app/doctor", "internal/app/service"},
	{"internal/app/entry"},
	{"internal/room/."}, // that package alone: those inside it are leaves
	{"internal/control", "internal/fleet"},
	{"config", "relayclient", "tunnel", "vnet"},
}

// place returns the part that holds a package, and how far down it is.
func place(pkg string) (part string, depth int) {
	for depth, parts := range layers {
		if i := slices.IndexFunc(parts, func(part string) bool { return pkg+"/." == part || strings.HasPrefix(pkg+"/", part+"/") }); i >= 0 {
			return parts[i], depth
		}
	}
	return "leaves", len(layers)
}

// The files are parsed, not built, so that every platform's are checked.
func TestImportsRunOneWay(t *testing.T) {
	checked := 0
	err := filepath.WalkDir(".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, ".go") || strings.HasSuffix(name, "_test.go") {
			return err
		}
		file, err := parser.ParseFile(token.NewFileSet(), name, nil, parser.ImportsOnly)
		if err != nil {
			return err
		}
		part, depth := place(path.Dir(filepath.ToSlash(name)))
		for _, spec := range file.Imports {
			imported := strings.Trim(spec.Path.Value, `"`)
			if pkg, ours := strings.CutPrefix(imported, module); ours {
				checked++
				if otherPart, otherDepth := place(pkg); otherPart != part && otherDepth <= depth {
					t.Errorf("%s imports %s, which is not below it", name, pkg)
				}
			} else if imported == "C" && part != "test" {
				t.Errorf("%s uses cgo", name)
			}
		}
		return nil
	})
	if err != nil || checked == 0 {
		t.Fatalf("checked %d imports: %v", checked, err)
	}
}
