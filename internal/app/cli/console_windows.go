package cli

import (
	"os"
	"path/filepath"
	"strings"

	"github.com/spf13/cobra"
	"golang.org/x/sys/windows"
)

const doubleClickHelp = `Open Ghostlan from the Start menu. Or right-click the Start button, choose Terminal or PowerShell, and run:

  ghostlan ui                 opens Ghostlan in the browser
  ghostlan host               makes a room and prints an invite for your friends
  ghostlan connect INVITE     joins a friend's room
  ghostlan --help             shows the rest

If it is not installed yet, run the setup program. Or open a terminal as administrator
in this folder, and run:

  .\ghostlan service install

`

func init() {
	// The classic console prints escape sequences as they are, until told otherwise.
	for _, console := range []windows.Handle{windows.Stdout, windows.Stderr} {
		var mode uint32
		if windows.GetConsoleMode(console, &mode) == nil {
			_ = windows.SetConsoleMode(console, mode|windows.ENABLE_PROCESSED_OUTPUT|windows.ENABLE_VIRTUAL_TERMINAL_PROCESSING)
		}
	}
	// Cobra shows this, and waits for Enter, in place of any command that Explorer
	// starts. One with arguments is from a shortcut, and is meant to run.
	cobra.MousetrapHelpText, cobra.MousetrapDisplayDuration = "", 0
	switch {
	case len(os.Args) > 1:
	case strings.EqualFold(filepath.Base(os.Args[0]), "ghostlanw.exe"): // it has no console to show help in
		os.Args = append(os.Args, "ui", "--detach")
	default:
		cobra.MousetrapHelpText = doubleClickHelp
	}
}
