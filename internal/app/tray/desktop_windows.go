package tray

import (
	"context"
	"encoding/binary"
	"errors"
	"fmt"
	"io"
	"os"
	"runtime"
	"strings"
	"time"
	"unsafe"

	"fyne.io/systray"
	"golang.org/x/sys/windows"

	"github.com/ghostlan/ghostlan/internal/fault"
)

const (
	// mnemonic underlines the next letter of a label, unless it is doubled.
	mnemonic = "&"
	iconSize = 32

	// ownName is held by the one tray of a session.
	ownName = `Local\GhostlanTray`
	// At login the taskbar can refuse icons for a while, and systray does not try again.
	taskbarPatience = 2 * time.Minute
	// systray has no notices, so they go to its icon, which it makes with this class of window and this number.
	systrayClass, systrayIcon = "SystrayClass", 100
)

var (
	user32         = windows.NewLazySystemDLL("user32.dll")
	createWindowEx = user32.NewProc("CreateWindowExW")
	findWindowEx   = user32.NewProc("FindWindowExW")
	notifyIcon     = windows.NewLazySystemDLL("shell32.dll").NewProc("Shell_NotifyIconW")
)

// notifyIconData is NOTIFYICONDATAW.
type notifyIconData struct {
	size               uint32
	window             uintptr
	id, flags, message uint32
	icon               uintptr
	tip                [128]uint16
	state, stateMask   uint32
	info               [256]uint16
	version            uint32
	infoTitle          [64]uint16
	infoFlags          uint32
	guid               windows.GUID
	balloonIcon        uintptr
}

const (
	nimAdd, nimModify, nimDelete = 0, 1, 2
	nifState, nifInfo            = 0x08, 0x10
	nisHidden                    = 0x01
)

func (data notifyIconData) send(message uintptr) error {
	data.size = uint32(unsafe.Sizeof(data))
	if done, _, _ := notifyIcon.Call(message, uintptr(unsafe.Pointer(&data))); done == 0 {
		return errors.New("the taskbar refused")
	}
	return nil
}

type desktop struct {
	mutex windows.Handle
	ended func()
	// window is systray's, once there is one.
	window uintptr
}

func iconFile(png []byte) []byte {
	entry := icoEntry{Width: iconSize, Height: iconSize, Planes: 1, Depth: 32, Size: uint32(len(png))}
	entry.Offset = uint32(len(icoHeader) + binary.Size(entry))
	file, _ := binary.Append([]byte(icoHeader), binary.LittleEndian, entry) // its size is fixed
	return append(file, png...)
}

// openDesktop calls ended at the end of the session.
func openDesktop(ended func()) (*desktop, error) {
	mutex, err := windows.CreateMutex(nil, false, windows.StringToUTF16Ptr(ownName))
	// One that runs as administrator denies access to its mutex.
	if errors.Is(err, windows.ERROR_ALREADY_EXISTS) || errors.Is(err, windows.ERROR_ACCESS_DENIED) {
		return nil, errRunning
	}
	// Otherwise Windows stretches the menu's pixels on a sharp screen.
	if aware := user32.NewProc("SetProcessDPIAware"); aware.Find() == nil {
		_, _, _ = aware.Call()
	}
	return &desktop{mutex: mutex, ended: ended}, err
}

func (d *desktop) close() {
	if d.window != 0 {
		systray.Quit() // or the icon stays until the pointer passes over it
	}
	_ = windows.CloseHandle(d.mutex)
}

// appear leaves a thread to serve the icon's window. systray adds the icon again if Explorer restarts.
func (d *desktop) appear(ctx context.Context, _ io.Writer, draw func()) error {
	ready := make(chan struct{})
	waiting, cancel := context.WithTimeout(ctx, taskbarPatience)
	defer cancel()
	go func() {
		runtime.LockOSThread()
		if awaitTaskbar(waiting) {
			systray.Run(func() { close(ready) }, d.ended)
		}
	}()
	select {
	case <-ready:
		d.window = systraysWindow()
		draw()
		return nil
	case <-waiting.Done():
		if ctx.Err() != nil {
			return nil
		}
		return fault.New(fault.Unsupported, "the taskbar takes no icon").Fix("run this at your desktop, or use `ghostlan ui`")
	}
}

// awaitTaskbar tries it with a hidden icon.
func awaitTaskbar(ctx context.Context) bool {
	probe := notifyIconData{window: unseenWindow(), flags: nifState, state: nisHidden, stateMask: nisHidden}
	for ctx.Err() == nil {
		// An icon whose adding has timed out may be there all the same, and would fail every later try.
		err := probe.send(nimAdd)
		if _ = probe.send(nimDelete); err == nil {
			return true
		}
		time.Sleep(time.Second)
	}
	return false
}

// unseenWindow lasts as long as the calling thread.
func unseenWindow() uintptr {
	const messageOnly = ^uintptr(2) // HWND_MESSAGE
	window, _, _ := createWindowEx.Call(0, uintptr(unsafe.Pointer(windows.StringToUTF16Ptr("STATIC"))), 0, 0, 0, 0, 0, 0, messageOnly, 0, 0, 0)
	return window
}

// systraysWindow passes over those of other programs that use the library.
func systraysWindow() (window uintptr) {
	for {
		window, _, _ = findWindowEx.Call(0, window, uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(systrayClass))), 0)
		var process uint32
		if _, _ = windows.GetWindowThreadProcessId(windows.HWND(window), &process); window == 0 || int(process) == os.Getpid() {
			return window
		}
	}
}

// notify makes a balloon, which Windows 10 and 11 show as their own notices. It takes plain text, and has no markup.
func (d *desktop) notify(title string, lines []string) error {
	const noSound = 0x10 // NIIF_NOSOUND
	data := notifyIconData{window: d.window, id: systrayIcon, flags: nifInfo, infoFlags: noSound}
	// The last of each stays zero.
	copy(data.infoTitle[:len(data.infoTitle)-1], windows.StringToUTF16(title))
	copy(data.info[:len(data.info)-1], windows.StringToUTF16(strings.Join(lines, "\n")))
	return data.send(nimModify)
}

func (d *desktop) copy(_ context.Context, text string) error {
	if err := setClipboard(d.window, text); err != nil {
		return fmt.Errorf("the clipboard is in use (%w): try again", err)
	}
	return nil
}
