package portmap

import (
	"context"
	"encoding/binary"
	"fmt"
	"net"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

// NAT-PMP (RFC 6886). The calls of jackpal/go-nat-pmp cannot be cancelled, and
// a disconnect must not wait for one. Nor does it read announcements.
//
//	request  0(1) op(1)                        then, to map: 0(2) port(2) outside(2) seconds(4)
//	answer   0(1) op+128(1) result(2) uptime(4) then address(4), or port(2) outside(2) seconds(4)
const (
	natpmpName         = "NAT-PMP"
	natpmpPort         = 5351
	natpmpAnnouncePort = 5350

	opAddress = 0
	opMapUDP  = 1
	opAnswer  = 128

	resultBadVersion = 1
	resultForbidden  = 2
	resultOffline    = 3
	resultFull       = 4
)

type natpmpAnswer struct {
	op            byte
	result        uint16
	address       netip.Addr
	port, outside uint16
	lease         time.Duration
}

// parseNATPMP lets a failure end after its result.
func parseNATPMP(datagram []byte) (answer natpmpAnswer, ok bool) {
	be := binary.BigEndian
	if len(datagram) < 4 || datagram[0] != 0 || datagram[1] < opAnswer {
		return answer, false
	}
	answer.op, answer.result = datagram[1]-opAnswer, be.Uint16(datagram[2:])
	switch {
	case answer.result != 0:
	case answer.op == opAddress && len(datagram) >= 12:
		answer.address = netip.AddrFrom4([4]byte(datagram[8:]))
	case answer.op == opMapUDP && len(datagram) >= 16:
		answer.port, answer.outside = be.Uint16(datagram[8:]), be.Uint16(datagram[10:])
		answer.lease = time.Duration(be.Uint32(datagram[12:])) * time.Second
	default:
		return answer, false
	}
	return answer, true
}

func (a natpmpAnswer) refusal() error {
	switch a.result {
	case 0:
		return nil
	case resultForbidden:
		return errForbidden
	case resultFull:
		return errFull
	default:
		return refusal(fmt.Sprintf("error %d", a.result))
	}
}

type natpmpFinder struct{ port uint16 }

// find gives PCP a head start on a router that speaks both. A router answers in
// order, so asking by PCP first tells which kind it is, without any wait.
func (f natpmpFinder) find(ctx context.Context, route localnet.Route) (protocol, error) {
	n := &natpmp{local: route.Local, gateway: netip.AddrPortFrom(route.Gateway, f.port)}
	both := false
	if ask(ctx, n.local, n.gateway, false, func(datagram []byte) bool {
		_, isPCP := parsePCP(datagram)
		both = both || isPCP
		answer, ok := parseNATPMP(datagram)
		return ok && answer.op == opAddress && answer.result != resultBadVersion
	}, pcpRequest(opAnnounce, 0, n.local), []byte{0, opAddress}) != nil {
		return nil, errSilent
	}
	if both {
		select {
		case <-ctx.Done():
		case <-time.After(pcpHeadStart):
		}
	}
	return n, nil
}

type natpmp struct {
	local   netip.Addr
	gateway netip.AddrPort
	port    uint16 // that add was called for
}

func (*natpmp) name() string { return natpmpName }

func (n *natpmp) outside(ctx context.Context) (netip.Addr, error) {
	answer, err := n.call(ctx, []byte{0, opAddress})
	if err != nil || answer.result == resultOffline {
		return netip.Addr{}, err
	}
	return answer.address, answer.refusal()
}

// add leaves it to the router to find another port.
func (n *natpmp) add(ctx context.Context, port, wanted uint16) (uint16, time.Duration, error) {
	n.port = port
	answer, err := n.setLease(ctx, wanted, leaseTime)
	if err == nil && (answer.outside == 0 || answer.lease == 0) {
		err = errGarbled
	}
	return answer.outside, answer.lease, err
}

func (n *natpmp) remove(ctx context.Context) error {
	_, err := n.setLease(ctx, 0, 0)
	return err
}

func (n *natpmp) setLease(ctx context.Context, outside uint16, lease time.Duration) (natpmpAnswer, error) {
	be := binary.BigEndian
	request := be.AppendUint16(be.AppendUint16([]byte{0, opMapUDP, 0, 0}, n.port), outside)
	answer, err := n.call(ctx, be.AppendUint32(request, uint32(lease.Seconds())))
	if err != nil {
		return answer, err
	}
	return answer, answer.refusal()
}

func (n *natpmp) call(ctx context.Context, request []byte) (answer natpmpAnswer, err error) {
	err = ask(ctx, n.local, n.gateway, false, func(datagram []byte) (ok bool) {
		answer, ok = parseNATPMP(datagram)
		return ok && answer.op == request[1] && (answer.result != 0 || answer.op == opAddress || answer.port == n.port)
	}, request)
	return answer, err
}

// listenForRestarts hears what a router tells all hosts when it has started, or
// has another address. Without it, the next renewal finds out.
func listenForRestarts(ctx context.Context, route localnet.Route, heard func()) {
	network, group := "udp4", net.IPv4allsys
	if route.Local.Is6() {
		network, group = "udp6", net.IPv6linklocalallnodes
	}
	conn, err := net.ListenMulticastUDP(network, nil, &net.UDPAddr{IP: group, Port: natpmpAnnouncePort})
	if err != nil {
		return
	}
	defer conn.Close()
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	for buffer := make([]byte, maxDatagram); ; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		if isFrom(from, route.Gateway) && isAnnouncement(buffer[:n]) {
			heard()
		}
	}
}

func isAnnouncement(datagram []byte) bool {
	if answer, ok := parsePCP(datagram); ok {
		return answer.op == opAnnounce
	}
	answer, ok := parseNATPMP(datagram)
	return ok && answer.op == opAddress
}
