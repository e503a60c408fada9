package clock

import (
	"syscall"
	"time"
	"unsafe"

	"golang.org/x/sys/windows"
)

// Neither call can fail, on any Windows since XP.
var (
	kernel32     = windows.NewLazySystemDLL("kernel32.dll")
	queryCounter = kernel32.NewProc("QueryPerformanceCounter").Addr()
	frequency    = query(kernel32.NewProc("QueryPerformanceFrequency").Addr())

	startTime, startCount = time.Now(), query(queryCounter)
)

// Now is time.Now, corrected by the performance counter. Go reads the interrupt time,
// which stands still between the timer's ticks: for 15.6 ms, and at best for 0.5 ms.
func Now() time.Time {
	now := time.Now()
	if now == now.Round(0) { //nolint:staticcheck // only virtual time has no monotonic reading, and it is exact
		return now
	}
	return now.Add(duration(query(queryCounter)-startCount, frequency) - now.Sub(startTime))
}

func query(procedure uintptr) (value int64) {
	_, _, _ = syscall.SyscallN(procedure, uintptr(unsafe.Pointer(&value)))
	return value
}

// duration takes whole seconds first, or it would overflow after a quarter of an hour.
func duration(counts, perSecond int64) time.Duration {
	return time.Duration(counts/perSecond)*time.Second + time.Duration(counts%perSecond*int64(time.Second)/perSecond)
}
