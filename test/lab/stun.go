//go:build lab && linux

package lab

import (
	"net/netip"
	"sync/atomic"

	"github.com/pion/stun/v3"
)

// STUN is a stand-in STUN server, built on another codec than the product's.
type STUN struct {
	address  netip.AddrPort
	requests atomic.Int64
}

// StartSTUN runs a server on the host's IPv4 address.
func (h *Host) StartSTUN() *STUN {
	h.lab.t.Helper()
	s := &STUN{address: netip.AddrPortFrom(h.ipv4, stun.DefaultPort)}
	go h.ListenUDPOn(s.address).answer(func(request Datagram) []byte {
		message := &stun.Message{Raw: request.Payload}
		if message.Decode() != nil || message.Type != stun.BindingRequest {
			return nil
		}
		s.requests.Add(1)
		seen := stun.XORMappedAddress{IP: request.From.Addr().AsSlice(), Port: int(request.From.Port())}
		return stun.MustBuild(message, stun.BindingSuccess, stun.NewSoftware("lab"), &seen, stun.Fingerprint).Raw
	})
	return s
}

// Address is a value for --stun.
func (s *STUN) Address() string { return s.address.String() }

// Requests counts the binding requests so far.
func (s *STUN) Requests() int64 { return s.requests.Load() }

// answer sends each datagram's reply, if it has one, until the socket is closed.
func (s *Socket) answer(reply func(Datagram) []byte) {
	for buffer := make([]byte, 2048); ; {
		n, from, err := s.ReadFromUDPAddrPort(buffer)
		if err != nil {
			return
		}
		if answer := reply(Datagram{from, buffer[:n]}); answer != nil {
			_, _ = s.WriteToUDPAddrPort(answer, from)
		}
	}
}
