package vnet

import (
	"context"
	"runtime"
	"sync"
	"unsafe"

	"golang.org/x/sys/windows"
	"golang.zx2c4.com/wireguard/windows/tunnel/winipcfg"
)

const (
	deviceNotifyCallback = 2
	// PBT_APMRESUMEAUTOMATIC, which comes on every resume, with or without a user.
	powerResumed = 0x12
)

var (
	powrprof              = windows.NewLazySystemDLL("powrprof.dll")
	registerPowerEvents   = powrprof.NewProc("PowerRegisterSuspendResumeNotification")
	unregisterPowerEvents = powrprof.NewProc("PowerUnregisterSuspendResumeNotification")

	// A callback is never freed, so all watchers share one. Its first argument is an event to set.
	powerCallback = sync.OnceValue(func() uintptr {
		return windows.NewCallback(func(resumed windows.Handle, kind uint32, _ uintptr) uintptr {
			if kind == powerResumed {
				_ = windows.SetEvent(resumed)
			}
			return 0
		})
	})
)

func watchLinks(ctx context.Context, note func()) error {
	adapters, err := winipcfg.RegisterInterfaceChangeCallback(func(winipcfg.MibNotificationType, *winipcfg.MibIPInterfaceRow) { note() })
	if err != nil {
		return err
	}
	defer unregister(adapters)
	addresses, err := winipcfg.RegisterUnicastAddressChangeCallback(func(winipcfg.MibNotificationType, *winipcfg.MibUnicastIPAddressRow) { note() })
	if err != nil {
		return err
	}
	defer unregister(addresses)
	routes, err := winipcfg.RegisterRouteChangeCallback(func(winipcfg.MibNotificationType, *winipcfg.MibIPforwardRow2) { note() })
	if err != nil {
		return err
	}
	defer unregister(routes)
	<-ctx.Done()
	return nil
}

func unregister(callback winipcfg.ChangeCallback) { _ = callback.Unregister() }

// watchSleep needs neither a window nor the service manager.
func watchSleep(ctx context.Context, note func()) error {
	if err := registerPowerEvents.Find(); err != nil {
		return err
	}
	resumed, err := windows.CreateEvent(nil, 0, 0, nil)
	if err != nil {
		return err
	}
	defer windows.CloseHandle(resumed) //nolint:errcheck // it is ours
	subscription := &struct{ callback, context uintptr }{powerCallback(), uintptr(resumed)}
	defer runtime.KeepAlive(subscription)
	var registration uintptr
	if code, _, _ := registerPowerEvents.Call(deviceNotifyCallback, uintptr(unsafe.Pointer(subscription)), uintptr(unsafe.Pointer(&registration))); code != 0 {
		return windows.Errno(code)
	}
	defer func() { _, _, _ = unregisterPowerEvents.Call(registration) }()

	var waiter sync.WaitGroup
	defer waiter.Wait()
	waiter.Go(func() {
		for {
			if _, err := windows.WaitForSingleObject(resumed, windows.INFINITE); err != nil || ctx.Err() != nil {
				return
			}
			note()
		}
	})
	<-ctx.Done()
	return windows.SetEvent(resumed)
}
