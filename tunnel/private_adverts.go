package tunnel

import (
	"encoding/binary"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/adverts"
	"github.com/ghostlan/ghostlan/tunnel/internal/guard"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
	"github.com/ghostlan/ghostlan/tunnel/internal/secure"
)

// This file takes mDNS and SSDP round the guard, which would block them, and through a filter of their own.

// advertProtocol returns 0 for a packet of any other protocol, or of one that the player has allowed whole.
func (p *Private) advertProtocol(now time.Duration, packet *ipv4.Packet, outbound bool) uint16 {
	if protocol := p.adverts.Protocol(now, packet, outbound); protocol != 0 && !p.guard.Named(protocol) {
		return protocol
	}
	return 0
}

// needsNoVetting reports whether broadcasts to a port are allowed, or have been filtered already.
func (p *Private) needsNoVetting(port uint16) bool {
	return port == adverts.MDNS || port == adverts.SSDP || p.guard.Named(port)
}

func (p *Private) vetBroadcast(now time.Duration, from, to uint16, payload []byte) (drop string) {
	if p.needsNoVetting(to) {
		return ""
	}
	return p.guard.Broadcast(now, from, to, payload)
}

func (p *Private) filterAdvert(m *adverts.Message, packet *ipv4.Packet) (payload, reply []byte, drop string) {
	if packet.Partial || packet.TTL == 0 {
		return nil, nil, adverts.StaysHome
	}
	m.FromPort, m.ToPort = packet.Ports()
	m.Payload, m.To, m.Six, m.Wait = packet.Body[ipv4.UDPHeaderSize:], packet.To, packet.Six, guard.Undecided
	return p.adverts.Pass(m)
}

func (p *Private) sendAdvert(now time.Duration, protocol uint16, raw []byte, packet *ipv4.Packet, self netip.Addr, captured bool) dropReason {
	toAll := captured || subnet.IsGroup(packet.To)
	if packet.More {
		p.withheld = int(packet.ID) + 1
	}
	if !captured && packet.From != self && !slices.Contains(p.guard.Homes(), packet.From) {
		return dropForeignSource
	}
	payload, _, drop := p.filterAdvert(&adverts.Message{
		Now: now, Protocol: protocol, From: self, Self: self, Homes: p.guard.Homes(),
		Vet: func(port Port) string { return p.guard.Advertises(now, port) },
	}, packet)
	switch drop {
	case "":
	case guard.Undecided:
		return p.heldOut.add(0, raw, captured)
	case adverts.Unreadable:
		// What a program sends to one member's port is for that member to allow or block.
		if from, to := packet.Ports(); !toAll && to == protocol && from != protocol {
			return p.sendToOne(now, raw, packet, self)
		}
		return dropStaysHome
	case "not_a_game":
		return dropStaysHome
	default:
		return dropReason(drop)
	}
	raw = ipv4.AppendUDP(nil, raw, packet, payload)
	made, _ := ipv4.View(raw)
	if !toAll {
		if made.From != self {
			ipv4.Readdress(raw, &made, self, netip.Addr{})
		}
		return p.queue(now, raw, &made)
	}
	if drop := p.discovery.Outbound(now, raw, self, captured); drop != "" {
		return dropReason(drop)
	}
	p.observeSent(now, &made, true, "")
	p.sender.QueueAll(now, secure.KindPacket, raw, p.housemates(p.discovery.SentAtHome(now, &made))...)
	return ""
}

// admitAdvert delivers what is left of a member's message. It returns "" if the guard is to refuse the packet.
func (p *Private) admitAdvert(now time.Duration, protocol uint16, raw []byte, packet *ipv4.Packet, self netip.Addr) dropReason {
	payload, reply, drop := p.filterAdvert(&adverts.Message{
		Now: now, Protocol: protocol, From: packet.From, Self: self,
		Vet: func(port Port) string { return p.guard.Serves(now, port) },
	}, packet)
	if _, port := packet.Ports(); drop == adverts.Unreadable && port == protocol {
		return ""
	}
	var buffer []byte
	if drop == "" {
		buffer = slices.Clip(ipv4.AppendUDP(make([]byte, deviceOffset), raw, packet, payload))
		made, _ := ipv4.View(buffer[deviceOffset:])
		drop = p.aim(now, buffer[deviceOffset:], &made, self)
	}
	if drop == guard.Undecided {
		return p.heldIn.add(subnet.Number(packet.From), raw, false)
	} else if drop != "" {
		return dropReason(drop)
	}
	p.packets = append(p.packets, buffer)
	p.observeReceived(now, packet, packet.To != self, "")
	if reply != nil {
		p.sendAside(packet.From, secure.KindPacket, paths.Game, answerTo(raw, packet, self, reply))
	}
	return held // its replacement is on its way
}

// answerTo makes the packet of an mDNS answer. Programs share mDNS's own port, and all hear only what goes to the group.
func answerTo(query []byte, packet *ipv4.Packet, self netip.Addr, payload []byte) []byte {
	raw := ipv4.AppendUDP(nil, query, packet, payload)
	made, _ := ipv4.View(raw)
	port, _ := packet.Ports()
	from, to := self, packet.From
	if packet.Six {
		const sourceAt = 8
		from, to = subnet.LinkLocal(self), netip.AddrFrom16([16]byte(query[sourceAt:]))
	}
	if port == adverts.MDNS && packet.To != self {
		to = packet.To
	}
	binary.BigEndian.PutUint32(made.Body, adverts.MDNS<<16|uint32(port))
	ipv4.Readdress(raw, &made, from, to)
	ipv4.SealUDP(raw, &made)
	return raw
}
