package seeded

import (
	"io/fs"
	"os"
	"path"
	"strings"
	"testing"
)

func TestEveryPropertyTestIsSeeded(t *testing.T) {
	root := os.DirFS("../..")
	usesRapid, isSeeded := map[string]bool{}, map[string]bool{"test/seeded": true}
	err := fs.WalkDir(root, ".", func(name string, _ fs.DirEntry, err error) error {
		if err != nil || !strings.HasSuffix(name, "_test.go") {
			return err
		}
		source, err := fs.ReadFile(root, name)
		if strings.Contains(string(source), `"pgregory.net/rapid"`) {
			usesRapid[path.Dir(name)] = true
		}
		if strings.Contains(string(source), `/test/seeded"`) {
			isSeeded[path.Dir(name)] = true
		}
		return err
	})
	if err != nil || len(usesRapid) < 2 {
		t.Fatalf("found %v: %v", usesRapid, err)
	}
	for dir := range usesRapid {
		if !isSeeded[dir] {
			t.Errorf("%s uses rapid, and must import test/seeded", dir)
		}
	}
}
