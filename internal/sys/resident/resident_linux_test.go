package resident

import (
	"fmt"
	"os"
	"path/filepath"
	"regexp"
	"testing"

	"golang.org/x/sys/unix"
)

func TestTrimUnmapsOnlyWhatCanComeBack(t *testing.T) {
	must := func(err error) {
		if err != nil {
			t.Fatal(err)
		}
	}
	mapped := func(protection int) []byte {
		path := filepath.Join(t.TempDir(), "program")
		must(os.WriteFile(path, []byte("a"), 0o600))
		file, err := os.Open(path)
		must(err)
		defer file.Close()
		page, err := unix.Mmap(int(file.Fd()), 0, 1, protection, unix.MAP_PRIVATE|unix.MAP_POPULATE)
		must(err)
		return page
	}
	clean, patched := mapped(unix.PROT_READ), mapped(unix.PROT_READ|unix.PROT_WRITE)
	patched[0] = 'b'
	must(unix.Mprotect(patched, unix.PROT_READ))
	Trim()
	mappings, err := os.ReadFile("/proc/self/smaps")
	must(err)
	kB := regexp.MustCompile(fmt.Sprintf(`(?ms)^%s-.*?^Rss: +(\d+)`, fmt.Sprintf("%p", clean)[2:])).FindSubmatch(mappings)
	if kB == nil || string(kB[1]) != "0" || clean[0] != 'a' || patched[0] != 'b' {
		t.Errorf("the pages hold %q and %q, and the first has %q", clean, patched, kB)
	}
}
