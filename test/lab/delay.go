//go:build lab && linux

package lab

import (
	"bytes"
	"fmt"
	"math/rand/v2"
	"os"
	"sync"
	"sync/atomic"
	"time"

	"golang.org/x/sys/unix"
)

// framesInFlight bounds each direction; more are dropped, as by a full queue.
const framesInFlight = 4096

// delay holds frames back between two TAP devices, since not every kernel has netem.
type delay struct {
	oneWay atomic.Int64
	bursts atomic.Pointer[bursts]
}

// bursts is Gilbert's model of loss: a packet is lost while the line is in its bad state.
type bursts struct{ toBad, toGood float64 }

// SetBurstLoss drops this fraction of packets in each direction, in runs of the given mean length.
func (l *Line) SetBurstLoss(fraction, meanRun float64) {
	l.host.lab.t.Helper()
	if l.delay == nil {
		l.delay = l.spliceDelay()
	}
	l.delay.bursts.Store(&bursts{toBad: fraction / (1 - fraction) / meanRun, toGood: 1 / meanRun})
}

func (b *bursts) next(random *rand.Rand, bad bool) bool {
	switch {
	case b == nil:
		return false
	case bad:
		return random.Float64() >= b.toGood
	default:
		return random.Float64() < b.toBad
	}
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
	carriers.Go(func() { d.carry(near, far, 1) })
	carriers.Go(func() { d.carry(far, near, 2) })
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

func (d *delay) carry(from, to *os.File, seed uint64) {
	type held struct {
		frame []byte
		due   time.Time
	}
	queue := make(chan held, framesInFlight)
	go func() {
		defer close(queue)
		buffer := make([]byte, 1<<16)
		random, bad := rand.New(rand.NewPCG(seed, 0)), false
		for {
			n, err := from.Read(buffer)
			if err != nil {
				return
			}
			if bad = d.bursts.Load().next(random, bad); bad {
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
