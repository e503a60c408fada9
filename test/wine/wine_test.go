//go:build wine && linux

// Package wine tests the Windows build under Wine. `make wine` runs it inside run.sh.
package wine

import (
	"context"
	"errors"
	"os"
	"os/exec"
	"path/filepath"
	"slices"
	"strings"
	"testing"
	"time"
)

const patience = 45 * time.Second

// onC returns where a path on drive C: is.
func onC(path string) string { return filepath.Join(os.Getenv("WINEPREFIX"), "drive_c", path) }

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// try runs a Windows program. Its output goes to a file, since a service that
// it starts would keep a pipe open.
func try(t *testing.T, arguments ...string) (output string, status int) {
	t.Helper()
	if os.Getenv("WINE") == "" {
		t.Fatal("this test needs its own Wine: run `make wine`")
	}
	file, err := os.CreateTemp(t.TempDir(), "output")
	must(t, err)
	defer file.Close()
	ctx, cancel := context.WithTimeout(t.Context(), patience)
	defer cancel()
	command := exec.CommandContext(ctx, os.Getenv("WINE"), arguments...)
	command.Stdout, command.Stderr = file, file
	if err := command.Run(); command.ProcessState == nil {
		t.Fatal(err)
	}
	text, err := os.ReadFile(file.Name())
	must(t, errors.Join(err, ctx.Err()))
	return string(text), command.ProcessState.ExitCode()
}

// expect runs a Windows program, and checks its exit status and that it says something.
func expect(t *testing.T, wantStatus int, wantText string, arguments ...string) string {
	t.Helper()
	output, status := try(t, arguments...)
	if status != wantStatus || !strings.Contains(output, wantText) {
		log, _ := os.ReadFile(onC("ProgramData/ghostlan/logs/ghostlan.log"))
		t.Fatalf("%.200q gave %d, not %d and %.200q:\n%.2000s\nThe service's log:\n%s", arguments, status, wantStatus, wantText, output, log)
	}
	return output
}

func eventually(t *testing.T, what string, holds func() bool) {
	t.Helper()
	for deadline := time.Now().Add(patience); !holds(); time.Sleep(100 * time.Millisecond) {
		if time.Now().After(deadline) {
			t.Fatalf("waited in vain until %s", what)
		}
	}
}

func must(t *testing.T, err error) {
	t.Helper()
	if err != nil {
		t.Fatal(err)
	}
}

// isRunning looks for a whole command line among the processes of run.sh's namespace.
func isRunning(arguments ...string) bool {
	files, _ := filepath.Glob("/proc/[0-9]*/cmdline")
	return slices.ContainsFunc(files, func(file string) bool {
		line, _ := os.ReadFile(file) // it may have ended
		return strings.TrimRight(string(line), "\x00") == strings.Join(arguments, "\x00")
	})
}
