package cli

import (
	"bytes"
	"cmp"
	"context"
	"fmt"
	"io"
	"os"
	"strings"
	"time"

	"github.com/spf13/cobra"
	"golang.org/x/term"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// Pings are measured once a second, so looking more often shows nothing new.
const watchInterval = time.Second

func newStatusCommand() *cobra.Command {
	var watch bool
	cmd := &cobra.Command{
		Use:     "status",
		Short:   "Show the room, its members and their ping",
		Example: "  ghostlan status\n  ghostlan status --watch\n  ghostlan status --json",
		Args:    cobra.NoArgs,
		RunE: func(cmd *cobra.Command, _ []string) error {
			ctx, stop := interruptible(cmd)
			defer stop()
			status, err := daemonClient().Status(ctx)
			if err == nil && watch {
				return watchStatus(ctx, cmd, status)
			}
			return report(cmd, status, err, func(out io.Writer) { printStatus(out, status) })
		},
	}
	cmd.Flags().BoolVarP(&watch, "watch", "w", false, "update every second until Ctrl-C")
	jsonFlag(cmd)
	return cmd
}

// watchStatus outlasts a restart of the daemon.
func watchStatus(ctx context.Context, cmd *cobra.Command, status control.Status) error {
	screen := screen{out: cmd.OutOrStdout()}
	defer screen.release()
	for err := error(nil); ctx.Err() == nil; status, err = daemonClient().Status(ctx) {
		var frame bytes.Buffer
		var writeErr error
		switch {
		case err != nil && wantsJSON(cmd):
			writeErr = printJSON(cmd, control.Failure{Error: fault.From(err)})
		case wantsJSON(cmd):
			writeErr = printJSON(cmd, status)
		case err != nil:
			writeErr = screen.draw(sentence(err.Error()) + "\n")
		default:
			printStatus(&frame, status)
			printEvents(&frame, status.Events)
			writeErr = screen.draw(frame.String())
		}
		if writeErr != nil {
			return writeErr
		}
		select {
		case <-ctx.Done():
		case <-time.After(watchInterval):
		}
	}
	return nil
}

// screen redraws in place on a terminal, and appends anywhere else. It takes
// the alternate screen, where neither a key nor a resize leaves stale rows.
type screen struct {
	out   io.Writer
	taken bool
}

const (
	enterScreen, leaveScreen   = "\x1b[?1049h", "\x1b[?1049l"
	home, clearRow, clearBelow = "\x1b[H", "\x1b[K", "\x1b[J"
)

func (s *screen) draw(frame string) error {
	text := frame + "\n"
	if file, ok := s.out.(*os.File); ok {
		if width, height, err := term.GetSize(int(file.Fd())); err == nil && width > 1 && height > 1 {
			text = home + strings.Join(fitRows(frame, width-1, height-1), clearRow+"\n") + clearRow + "\n" + clearBelow
			if !s.taken {
				s.taken, text = true, enterScreen+text
			}
		}
	}
	_, err := io.WriteString(s.out, text)
	return err
}

func (s *screen) release() {
	if s.taken {
		fmt.Fprint(s.out, leaveScreen)
	}
}

// fitRows wraps at spaces, and leaves out the rows that would scroll the top away.
func fitRows(frame string, width, height int) (rows []string) {
	for line := range strings.Lines(frame) {
		runes := []rune(strings.TrimSuffix(line, "\n"))
		for len(runes) > width {
			end := width
			for end > 0 && runes[end] != ' ' {
				end--
			}
			end = cmp.Or(end, width)
			rows, runes = append(rows, string(runes[:end])), []rune(strings.TrimLeft(string(runes[end:]), " "))
		}
		rows = append(rows, string(runes))
	}
	return rows[:min(len(rows), height)]
}
