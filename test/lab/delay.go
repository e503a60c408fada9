//go:build lab && linux

package lab

import (
	"bytes"
	"fmt"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/test/outages"
)

// framesInFlight bounds each direction; more are dropped, as by a full queue.
const framesInFlight = 4096

// delay holds frames back between two TAP devices, since not every kernel has netem.
type delay struct {
	oneWay atomic.Int64
	// down reports whether the line is in an outage.
	down atomic.Pointer[func() bool]
}

// SetOutages drops everything, in both directions, at the times of a schedule that starts now.
func (l *Line) SetOutages(schedule outages.Schedule) {
	l.host.lab.t.Helper()
	if l.delay == nil {
		l.delay = l.spliceDelay()
	}
	start := time.Now()
	l.delay.down.Store(new(func() bool { return schedule.Left(time.Since(start)) > 0 }))
}

// SetDelay holds each packet back this long in each direction, so a round trip
// grows by twice as much. Packets in flight at the first call may be lost.
func (l *Line) SetDelay(oneWay time.Duration) {
	l.host.lab.t.Helper()
	if l.delay == nil {
		l.delay = l.spliceDelay()
	}
	l.delay.oneWay.Store(int64(oneWay))
}

// spliceDelay turns port-bridge into port-splice-near=far-bridge.
func (l *Line) spliceDelay() *delay {
	l.host.lab.t.Helper()
	splice, nearName, farName := l.port+"splice", l.port+"near", l.port+"far"
	near, far := l.router.openTAP(nearName), l.router.openTAP(farName)
	d := &delay{}
	var carriers sync.WaitGroup
	carriers.Go(func() { d.carry(near, far) })
	carriers.Go(func() { d.carry(far, near) })
	l.host.lab.t.Cleanup(func() {
		_ = near.Close()
		_ = far.Close()
		carriers.Wait()
	})
	l.router.ip("link add "+splice+" type bridge mcast_snooping 0",
		"link set "+splice+" arp off up",
		"link set "+nearName+" master "+splice+" up",
		"link set "+farName+" master "+bridge+" up",
		"link set "+l.port+" master "+splice)
	for _, port := range []string{nearName, farName, l.port} {
		l.router.waitUntilForwarding(port)
	}
	return d
}

func (d *delay) carry(from, to *os.File) {
	type held struct {
		frame []byte
		due   time.Time
	}
	queue := make(chan held, framesInFlight)
	go func() {
		defer close(queue)
		buffer := make([]byte, 1<<16)
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if down := d.down.Load(); down != nil && (*down)() {
				continue
			}
			select {
			case queue <- held{bytes.Clone(buffer[:n]), time.Now().Add(time.Duration(d.oneWay.Load()))}:
			default:
			}
		}
	}()
	for next := range queue {
		time.Sleep(time.Until(next.due))
		_, _ = to.Write(next.frame)
	}
}

func (h *Host) openTAP(name string) *os.File {
	h.lab.t.Helper()
	var tap *os.File
	h.Do(func() error {
		request, err := unix.NewIfreq(name)
		if err != nil {
			return err
		}
		request.SetUint16(unix.IFF_TAP | unix.IFF_NO_PI)
		fd, err := unix.Open(tunPath, unix.O_RDWR|unix.O_CLOEXEC|unix.O_NONBLOCK, 0)
		if err != nil {
			return fmt.Errorf("open %s: %w", tunPath, err)
		}
		if err := unix.IoctlIfreq(fd, unix.TUNSETIFF, request); err != nil {
			_ = unix.Close(fd)
			return fmt.Errorf("make %s: %w", name, err)
		}
		tap = os.NewFile(uintptr(fd), name)
		return nil
	})
	return tap
}
