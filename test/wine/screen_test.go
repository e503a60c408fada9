//go:build wine && linux

package wine

import (
	"bufio"
	"os"
	"os/exec"
	"strings"
	"testing"
)

// screen is the DISPLAY of an X server that only this network namespace reaches.
type screen string

func newScreen(t *testing.T) screen {
	server := exec.Command("Xvfb", "-displayfd", "1", "-nolisten", "unix", "-noreset", "-screen", "0", "800x600x24")
	output, err := server.StdoutPipe()
	must(t, err)
	must(t, server.Start())
	t.Cleanup(func() { _, _ = server.Process.Kill(), server.Wait() })
	number, err := bufio.NewReader(output).ReadString('\n')
	must(t, err)
	return screen("DISPLAY=:" + strings.TrimSpace(number))
}

func (s screen) command(name string, arguments ...string) *exec.Cmd {
	command := exec.Command(name, arguments...)
	command.Env = append(os.Environ(), string(s))
	return command
}

// clickThrough runs a setup program as a double click does, and presses Enter until its window is gone.
// A failure leaves only Cancel, so that it never goes.
func (s screen) clickThrough(t *testing.T, program string) {
	t.Helper()
	setup := s.command(os.Getenv("WINE"), program)
	must(t, setup.Start())
	find := []string{"search", "--onlyvisible", "--name", "^Ghostlan (Setup|Uninstall)"}
	eventually(t, "the first page shows", func() bool { return s.command("xdotool", find...).Run() == nil })
	eventually(t, "the last page is closed", func() bool {
		_ = s.command("xdotool", append(find, "windowfocus", "key", "--window", "0", "Return")...).Run() // it may just have gone
		return s.command("xdotool", find...).Run() != nil
	})
	must(t, setup.Wait())
}
