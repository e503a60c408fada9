package vnet

import (
	"context"
	"errors"
	"math"
	"os"

	"golang.org/x/sys/unix"
)

func watchLinks(ctx context.Context, note func()) error {
	fd, err := unix.Socket(unix.AF_NETLINK, unix.SOCK_RAW|unix.SOCK_CLOEXEC|unix.SOCK_NONBLOCK, unix.NETLINK_ROUTE)
	if err != nil {
		return err
	}
	events := os.NewFile(uintptr(fd), "netlink")
	defer events.Close()
	const groups = unix.RTMGRP_LINK | unix.RTMGRP_IPV4_IFADDR | unix.RTMGRP_IPV4_ROUTE | unix.RTMGRP_IPV6_IFADDR | unix.RTMGRP_IPV6_ROUTE
	if err := unix.Bind(fd, &unix.SockaddrNetlink{Family: unix.AF_NETLINK, Groups: groups}); err != nil {
		return err
	}
	return readEvents(ctx, events, unix.ENOBUFS, note)
}

// watchSleep sets a timer that never runs out. The kernel cancels it whenever
// the wall clock jumps against the monotonic one, which stands still in sleep.
func watchSleep(ctx context.Context, note func()) error {
	fd, err := unix.TimerfdCreate(unix.CLOCK_REALTIME, unix.TFD_CLOEXEC|unix.TFD_NONBLOCK)
	if err != nil {
		return err
	}
	timer := os.NewFile(uintptr(fd), "timerfd")
	defer timer.Close()
	never := unix.ItimerSpec{Value: unix.Timespec{Sec: math.MaxInt}}
	if err := unix.TimerfdSettime(fd, unix.TFD_TIMER_ABSTIME|unix.TFD_TIMER_CANCEL_ON_SET, &never, nil); err != nil {
		return err
	}
	return readEvents(ctx, timer, unix.ECANCELED, note)
}

// readEvents takes whatever it can read, and the error alsoEvent, for an event.
func readEvents(ctx context.Context, source *os.File, alsoEvent error, note func()) error {
	defer context.AfterFunc(ctx, func() { _ = source.Close() })()
	for event := make([]byte, 8); ; note() { // that one came is all we need to know
		switch _, err := source.Read(event); {
		case ctx.Err() != nil:
			return nil
		case err != nil && !errors.Is(err, alsoEvent):
			return err
		}
	}
}
