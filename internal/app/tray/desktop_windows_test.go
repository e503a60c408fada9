package tray

import (
	"os"
	"path/filepath"
	"runtime"
	"testing"
	"unsafe"

	"golang.org/x/sys/windows"
)

func TestTextReachesTheClipboard(t *testing.T) {
	const text, unicodeText = "ghostlan://room/Zoë🙂", 13
	runtime.LockOSThread() // the window ends with the thread
	if err := setClipboard(unseenWindow(), text); err != nil {
		t.Fatal(err)
	}
	if opened, _, err := openClipboard.Call(0); opened == 0 {
		t.Fatal(err)
	}
	defer func() { _, _, _ = closeClipboard.Call() }()
	memory, _, _ := user32.NewProc("GetClipboardData").Call(unicodeText)
	place, _, err := globalLock.Call(memory)
	if place == 0 {
		t.Fatal(err)
	}
	got := windows.StringToUTF16(text)
	clear(got)
	_, _, _ = moveMemory.Call(uintptr(unsafe.Pointer(&got[0])), place, uintptr(2*len(got)))
	if _, _, _ = globalUnlock.Call(memory); windows.UTF16ToString(got) != text {
		t.Errorf("it holds %q", windows.UTF16ToString(got))
	}
}

// This is how systray loads it.
func TestWindowsReadsTheIconFile(t *testing.T) {
	const anIcon, fromFile = 1, 0x10
	path := filepath.Join(t.TempDir(), "icon")
	if err := os.WriteFile(path, iconFile(badgeConnected.draw(iconSize)), 0o600); err != nil {
		t.Fatal(err)
	}
	if icon, _, err := user32.NewProc("LoadImageW").Call(0, uintptr(unsafe.Pointer(windows.StringToUTF16Ptr(path))), anIcon, 0, 0, fromFile); icon == 0 {
		t.Error(err)
	}
}

// Windows tells the structure's versions apart by their size.
func TestTheNoticeHasTheSizeThatWindowsKnows(t *testing.T) {
	if size := unsafe.Sizeof(notifyIconData{}); size != 976 {
		t.Errorf("it has %d bytes", size)
	}
}
