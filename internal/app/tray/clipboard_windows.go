package tray

import (
	"runtime"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

var (
	openClipboard    = user32.NewProc("OpenClipboard")
	emptyClipboard   = user32.NewProc("EmptyClipboard")
	setClipboardData = user32.NewProc("SetClipboardData")
	closeClipboard   = user32.NewProc("CloseClipboard")

	kernel32     = windows.NewLazySystemDLL("kernel32.dll")
	globalAlloc  = kernel32.NewProc("GlobalAlloc")
	globalFree   = kernel32.NewProc("GlobalFree")
	globalLock   = kernel32.NewProc("GlobalLock")
	globalUnlock = kernel32.NewProc("GlobalUnlock")
	moveMemory   = kernel32.NewProc("RtlMoveMemory")
)

// setClipboard needs a window to be the owner, or Windows refuses the data.
func setClipboard(owner uintptr, text string) error {
	const unicodeText, moveable, tries = 13, 0x02, 20
	wide, err := windows.UTF16FromString(text)
	if err != nil {
		return err
	}
	// The clipboard is open to one thread, and others hold it for moments.
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	for try := 1; ; try++ {
		if opened, _, err := openClipboard.Call(owner); opened != 0 {
			break
		} else if try == tries {
			return err
		}
		time.Sleep(50 * time.Millisecond)
	}
	defer func() { _, _, _ = closeClipboard.Call() }()
	if emptied, _, err := emptyClipboard.Call(); emptied == 0 {
		return err
	}
	size := uintptr(2 * len(wide))
	memory, _, err := globalAlloc.Call(moveable, size)
	if memory == 0 {
		return err
	}
	place, _, err := globalLock.Call(memory)
	if place != 0 {
		_, _, _ = moveMemory.Call(place, uintptr(unsafe.Pointer(&wide[0])), size)
		_, _, _ = globalUnlock.Call(memory)
		var taken uintptr
		if taken, _, err = setClipboardData.Call(unicodeText, memory); taken != 0 {
			return nil // the memory is now the system's
		}
	}
	_, _, _ = globalFree.Call(memory)
	return err
}
