package room

import (
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/relayclient"
)

// probeID is the address, which unlike a session id is authenticated.
func (*private) probeID(_ relayclient.Status, member members.Member) (uint32, error) {
	return uint32(subnet.Number(member.Address)), nil
}

func (p *private) sendProbe(datagram []byte) {
	if probe, err := ghost.DecodeProbe(datagram[ghost.HeaderSize:]); err == nil {
		p.tunnel.SendProbe(subnet.Host(uint8(probe.Peer)), datagram)
	}
}

// receiveProbe stamps a member's probe with its sender, as a relay would.
func (p *private) receiveProbe(from netip.Addr, datagram []byte) {
	_, payload, _ := ghost.Split(datagram) // a bad one has no payload to decode
	if probe, err := ghost.DecodeProbe(payload); err == nil && probe.Kind != ghost.ProbeUnreachable {
		probe.Peer = uint32(subnet.Number(from))
		probe.Put(datagram)
		p.room.prober.Handle(payload)
	}
}
