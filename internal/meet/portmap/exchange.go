package portmap

import (
	"context"
	"errors"
	"net"
	"net/netip"
	"os"
	"time"
)

// maxDatagram holds any answer by SSDP, PCP or NAT-PMP.
const maxDatagram = 2048

// isFrom ignores zones, which may name one adapter in two ways.
func isFrom(from netip.AddrPort, gateway netip.Addr) bool {
	return from.Addr().Unmap().WithZone("") == gateway.WithZone("")
}

// ask sends from the address that the mapping is for: the router goes by that. once forbids a repeat.
func ask(ctx context.Context, local netip.Addr, gateway netip.AddrPort, once bool, accept func(answer []byte) bool, requests ...[]byte) error {
	conn, err := net.DialUDP("udp", &net.UDPAddr{IP: local.AsSlice()}, net.UDPAddrFromAddrPort(gateway))
	if err != nil {
		return err
	}
	return exchange(ctx, conn, gateway.Addr(), func() {
		for _, request := range requests {
			_, _ = conn.Write(request)
		}
		if once {
			requests = nil
		}
	}, accept)
}

// exchange calls send until the gateway gives an answer that accept likes, for
// at most searchTime. It closes conn. The error for no answer is errSilent.
func exchange(ctx context.Context, conn *net.UDPConn, gateway netip.Addr, send func(), accept func(answer []byte) bool) error {
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	buffer := make([]byte, maxDatagram)
	for wait, left := firstResend, searchTime; left > 0; wait, left = 2*wait, left-wait {
		send()
		_ = conn.SetReadDeadline(time.Now().Add(min(wait, left)))
		for {
			n, from, err := conn.ReadFromUDPAddrPort(buffer)
			if errors.Is(err, os.ErrDeadlineExceeded) {
				break
			} else if err != nil { // a closed port, or the end of ctx
				return errSilent
			}
			if isFrom(from, gateway) && accept(buffer[:n]) {
				return nil
			}
		}
	}
	return errSilent
}
