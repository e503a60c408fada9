package hostsfile

import (
	"errors"
	"io/fs"
	"os"
	"strconv"
	"strings"

	"golang.org/x/sys/unix"
)

const (
	// ErrDiskFull is the system's error for a full disk.
	ErrDiskFull = unix.ENOSPC
	// PermissionFix is what to do when the file may not be written.
	PermissionFix = "let the daemon write that file, or use systemd-resolved"

	nativeLineBreak = "\n"
)

// addressForms gives each name an IPv6 line too, or glibc would ask DNS for one.
var addressForms = []string{"", sixStart}

func systemPath() string { return "/etc/hosts" }

// lock keeps other daemons out until the file is closed.
func lock(file *os.File) error {
	if errors.Is(unix.Flock(int(file.Fd()), unix.LOCK_EX|unix.LOCK_NB), unix.EWOULDBLOCK) {
		return ErrBusy
	}
	// A file system without locks still has checkUnchanged.
	return nil
}

func self() Owner {
	if owner, err := ownerOf("self"); err == nil {
		return owner
	}
	return Owner(strconv.Itoa(os.Getpid()) + ".0")
}

// running compares start times too, because process ids are reused.
func running(owner Owner) bool {
	id, _, _ := strings.Cut(string(owner), ".")
	current, err := ownerOf(id)
	return err == nil && current == owner
}

func ownerOf(process string) (Owner, error) {
	stat, err := os.ReadFile("/proc/" + process + "/stat")
	if err != nil {
		return "", err
	}
	// The line reads "ID (NAME) STATE ...", and NAME may hold anything.
	const stateField, startField = 0, 19
	text := string(stat)
	id, _, _ := strings.Cut(text, " ")
	fields := strings.Fields(text[strings.LastIndexByte(text, ')')+1:])
	if len(fields) <= startField || fields[stateField] == "Z" {
		return "", fs.ErrNotExist
	}
	return Owner(id + "." + fields[startField]), nil
}
