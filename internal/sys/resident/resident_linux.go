// Package resident keeps the parts of the program that only other commands use out of the daemon's memory.
package resident

import (
	"fmt"
	"os"
	"strings"

	"golang.org/x/sys/unix"
)

// Trim unmaps the program's code and constants. Every package's init has touched some, and the kernel maps their
// neighbours too. What is used again comes back from the page cache, and the rest is the first that the kernel can reuse.
func Trim() {
	mappings, _ := os.ReadFile("/proc/self/smaps")
	var start, end uintptr
	for line := range strings.Lines(string(mappings)) {
		switch fields := strings.Fields(line); {
		case len(fields) >= 5 && !strings.HasSuffix(fields[0], ":"):
			const permissions, inode = 1, 4
			if _, err := fmt.Sscanf(fields[0], "%x-%x", &start, &end); err != nil || strings.Contains(fields[permissions], "w") || fields[inode] == "0" {
				end = start
			}
		// A page that was written before it became read-only, as by a loader or a debugger, could not come back.
		case len(fields) == 3 && fields[0] == "Anonymous:" && fields[1] == "0" && end > start:
			_, _, _ = unix.Syscall(unix.SYS_MADVISE, start, end-start, unix.MADV_DONTNEED)
		}
	}
}
