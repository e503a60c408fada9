// Package tray is Ghostlan's icon in the desktop's tray, with its menu and notices.
// It runs as the player and is one more client of the daemon, so a room never depends on it.
package tray

import (
	"context"
	"errors"
	"fmt"
	"io"
	"io/fs"
	"os"
	"runtime"
	"time"

	"fyne.io/systray"

	"github.com/ghostlan/ghostlan/internal/control"
)

// The daemon is asked this often, and after each click.
const lookEvery = 2 * time.Second

// systray's init has tied the main goroutine of every command to its thread.
func init() { runtime.UnlockOSThread() }

// Options configure Run.
type Options struct {
	Daemon   *control.Client
	OpenPage func() error
	// Log is for whoever has started the tray in a terminal.
	Log io.Writer
}

var errRunning = errors.New("the tray is already running on this desktop")

// tray belongs to the goroutine of Run.
type tray struct {
	Options
	desktop *desktop
	quit    context.CancelFunc

	scene   scene
	display display
	herald  herald

	// cancelJoin is set while a join that the menu began is under way. What is left to do after it comes on joined.
	cancelJoin context.CancelFunc
	joined     chan func()
}

// Run shows the icon until the player closes it, the desktop's session or ctx ends, or Ghostlan is
// uninstalled. A process can call it once. It returns at once if the desktop has the icon already.
func Run(ctx context.Context, options Options) error {
	ctx, quit := context.WithCancel(ctx)
	defer quit()
	desktop, err := openDesktop(quit)
	if errors.Is(err, errRunning) {
		fmt.Fprintln(options.Log, sentence(err.Error())+".")
		return nil
	} else if err != nil {
		return err
	}
	defer desktop.close()

	program, _ := os.Executable()
	t, began := &tray{Options: options, desktop: desktop, quit: quit, joined: make(chan func(), 1)}, time.Now()
	look := func() {
		status, err := t.Daemon.Status(ctx)
		if _, missing := os.Stat(program); err != nil && program != "" && errors.Is(missing, fs.ErrNotExist) {
			quit()
		}
		t.scene.update(status, err, t.cancelJoin != nil, StartsAtLogin())
		t.display.show(t.scene.badge(), t.scene.headline(), t.menu())
		if lines := t.herald.news(time.Since(began), status); len(lines) > 0 {
			t.tell("Room "+status.Room, lines...)
		}
	}
	if err := desktop.appear(ctx, options.Log, look); err != nil {
		return err
	}
	for ticks := time.Tick(lookEvery); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
			continue
		case <-ticks:
		case <-systray.TrayOpenedCh:
		case finish := <-t.joined:
			finish()
		case clicked := <-t.display.clicks:
			if do := clicked.row.do; do != nil {
				do(ctx)
			}
		}
		look()
	}
	return nil
}
