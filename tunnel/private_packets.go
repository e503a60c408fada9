package tunnel

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/bulk"
	"github.com/ghostlan/ghostlan/tunnel/internal/guard"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
	"github.com/ghostlan/ghostlan/tunnel/internal/secure"
)

func (p *Private) send(now time.Duration, packets [][]byte, captured bool) {
	self := *p.self.Load()
	if !self.IsValid() {
		return
	}
	for _, raw := range packets {
		packet, ok := ipv4.View(raw)
		if !ok {
			p.drops.add(dropNotIPv4, 0, 1)
		} else if reason := p.sendPacket(now, raw, &packet, self, captured); reason != "" && reason != held {
			p.observeSent(now, &packet, captured || subnet.IsGroup(packet.To), reason)
			_, port := packet.Ports()
			p.drops.add(reason, port, 1)
		}
	}
	p.releaseBulk(now)
	p.sender.Flush()
	if p.guard.Out.Due() {
		wake.Up(p.asking)
	}
}

func (p *Private) sendPacket(now time.Duration, raw []byte, packet *ipv4.Packet, self netip.Addr, captured bool) dropReason {
	toAll := captured || subnet.IsGroup(packet.To)
	switch protocol := p.advertProtocol(now, packet, true); {
	case len(raw) > PrivateMTU:
		if !toAll && !packet.Six {
			p.refuseTooBig(raw, packet, PrivateMTU)
		}
		return dropTooBig
	case protocol != 0:
		return p.sendAdvert(now, protocol, raw, packet, self, captured)
	case packet.Tail && int(packet.ID)+1 == p.withheld:
		if !packet.More {
			p.withheld = 0
		}
		return dropStaysHome
	case toAll:
		if reason := p.discovery.Outbound(now, raw, self, captured); reason == guard.Undecided {
			return p.heldOut.add(0, raw, captured)
		} else if reason != "" {
			return dropReason(reason)
		}
		p.guard.Outbound(now, raw)
		p.observeSent(now, packet, toAll, "")
		heardAtHome := p.housemates(p.discovery.SentAtHome(now, packet))
		for _, raw := range p.respelt(raw, packet, self) {
			if raw != nil {
				p.sender.QueueAll(now, secure.KindPacket, raw, heardAtHome...)
			}
		}
		return ""
	default:
		return p.sendToOne(now, raw, packet, self)
	}
}

func (p *Private) sendToOne(now time.Duration, raw []byte, packet *ipv4.Packet, self netip.Addr) dropReason {
	fromHome := packet.From != self
	switch {
	case fromHome && !slices.Contains(p.guard.Homes(), packet.From):
		return dropForeignSource
	case !subnet.IsMember(packet.To):
		p.observeSent(now, packet, false, "")
		return dropNoSuchMember
	case packet.Protocol == ipv4.UDP || packet.Protocol == ipv4.TCP:
		p.guard.NoteSource(now, packet, fromHome)
	case fromHome:
		p.guard.Outbound(now, raw) // a refusal quotes the home address and cannot cross, but it ends its flow
		return dropForeignSource
	}
	if fromHome {
		ipv4.Readdress(raw, packet, self, netip.Addr{})
	}
	answers := p.guard.Outbound(now, raw)
	if p.observeSent(now, packet, false, ""); !answers {
		return p.queue(now, raw, packet)
	}
	for _, raw := range p.respelt(raw, packet, self) {
		if raw != nil && p.queue(now, raw, packet) != "" {
			return dropNoSuchMember
		}
	}
	return ""
}

func (p *Private) queue(now time.Duration, raw []byte, packet *ipv4.Packet) dropReason {
	traffic := paths.Game
	if packet.Protocol == ipv4.TCP {
		// Each segment is to fit one frame. On a narrower path it later goes in halves.
		packet.ClampMSS(uint16(p.mesh.Whole(packet.To) - packet.BodyOffset - ipv4.TCPHeaderSize))
		if flow := bulk.FlowOf(packet); p.transfers.Holds(now, flow, packet.Size) {
			return p.queueBulk(now, flow, raw, packet.To)
		} else if packet.IsBareAck() {
			traffic = paths.Other // a transfer draws thousands, and the next makes up for it
		}
	}
	return p.seal(now, packet.To, traffic, raw)
}

func (p *Private) seal(now time.Duration, to netip.Addr, traffic paths.Traffic, raw []byte) dropReason {
	if !p.sender.Queue(now, to, secure.KindPacket, traffic, raw) {
		return dropNoSuchMember
	}
	return ""
}

// sendFrame carries a frame that is not IP, to all for the zero Addr.
func (p *Private) sendFrame(to netip.Addr, frame []byte) {
	p.outMu.Lock()
	defer p.outMu.Unlock()
	if !to.IsValid() {
		p.sender.QueueAll(p.now(), secure.KindEthernet, frame)
	} else if !p.sender.Queue(p.now(), to, secure.KindEthernet, paths.Game, frame) {
		p.drops.add(dropNoSuchMember, 0, 1)
	}
	p.sender.Flush()
}

// Deliver opens datagrams from relays and members, and writes their packets to the
// device. Each starts offset bytes into its buffer, which Deliver overwrites, and
// which needs a capacity of 2 kB.
func (p *Private) Deliver(buffers [][]byte, from []Endpoint, offset int) {
	p.inMu.Lock()
	defer p.inMu.Unlock()
	now, self := p.now(), *p.self.Load()
	for i, buffer := range buffers {
		switch frame := offset + secure.DirectHeaderSize; {
		case from[i].IsRelay():
			if game, second, ok := p.unwrap(buffer[offset:], p.mesh.Seat(from[i].Relay)); ok {
				via := from[i].WithSeat(subnet.Number(game.From))
				frame, via.ToSecond = offset+ghost.GameHeaderSize, second
				p.open(now, self, via, buffer[:frame+len(game.Data)], frame)
			}
		case len(buffer) > frame:
			p.open(now, self, from[i], buffer, frame)
		default:
			p.drops.add(dropMalformed, 0, 1)
		}
	}
	p.finishDelivery()
	p.mesh.Flush()
}

func (p *Private) finishDelivery() {
	p.write(p.packets)
	if p.packets = p.packets[:0]; p.guard.In.Due() {
		wake.Up(p.asking)
	}
}

func (p *Private) open(now time.Duration, self netip.Addr, via Endpoint, buffer []byte, frame int) {
	for _, message := range p.mesh.Open(now, via, buffer, frame) {
		p.dispatch(now, self, message)
	}
}

func (p *Private) dispatch(now time.Duration, self netip.Addr, message secure.Message) {
	switch from, body := message.From, message.Buffer[secure.Headroom:]; {
	case message.Kind == secure.KindPacket:
		p.receive(now, message.Buffer, from, self)
	case message.Kind == secure.KindClosed:
		p.hearClosed(now, from, body)
	case message.Kind == secure.KindGames && p.config.Games != nil:
		p.config.Games(from, body)
	case message.Kind == secure.KindProbe && p.config.Probe != nil:
		p.config.Probe(from, body)
	case message.Kind == secure.KindEthernet && p.bridge != nil:
		p.bridge.DeliverFrame(from, body)
	}
}

// receive takes a packet that starts deviceOffset bytes into its buffer.
func (p *Private) receive(now time.Duration, buffer []byte, from, self netip.Addr) {
	if reason, port := p.admit(now, buffer[deviceOffset:], from, self); reason == "" {
		p.packets = append(p.packets, buffer)
	} else if reason != held {
		p.drops.add(reason, port, 1)
	}
}

// admit keeps a member to its own address, and to this PC.
func (p *Private) admit(now time.Duration, raw []byte, from, self netip.Addr) (reason dropReason, port uint16) {
	packet, ok := ipv4.View(raw)
	switch {
	case !ok || len(raw) > PrivateMTU || len(raw) != packet.Size:
		return dropMalformed, 0
	case packet.From != from:
		return dropForgedSource, 0
	case !self.IsValid() || packet.To != self && !subnet.IsGroup(packet.To):
		return dropNotForUs, 0
	case !packet.Six && packet.BodyOffset != ipv4.HeaderSize:
		return dropIPOptions, 0 // a source route would lead on from this PC
	}
	if protocol := p.advertProtocol(now, &packet, false); protocol != 0 {
		if reason = p.admitAdvert(now, protocol, raw, &packet, self); reason != "" {
			return reason, protocol
		}
	}
	blocked, port := p.guard.Inbound(now, raw)
	if blocked == "" {
		_, port = packet.Ports()
		blocked = p.aim(now, raw, &packet, self)
	} else if port != 0 && blocked != guard.Undecided && p.guard.Refused(now, raw) {
		p.tellClosed(from, Port{TCP: packet.Protocol == ipv4.TCP, Number: port})
	}
	if blocked == guard.Undecided {
		return p.heldIn.add(subnet.Number(from), raw, false), port
	}
	p.observeReceived(now, &packet, packet.To != self, dropReason(blocked))
	return dropReason(blocked), port
}

// aim addresses a packet that has passed so that its socket hears it.
func (p *Private) aim(now time.Duration, raw []byte, packet *ipv4.Packet, self netip.Addr) (drop string) {
	if packet.Tail && p.heldIn.bytes[subnet.Number(packet.From)] > 0 {
		return guard.Undecided // it must go where its head does, which may be waiting
	}
	at, drop := p.guard.Listener(now, packet)
	if at.IsValid() {
		included, undecided := p.include(now, at)
		if undecided {
			drop = guard.Undecided
		} else if !included {
			at = netip.Addr{}
		}
	} else if packet.To.Is4() && p.inclusions[packet.To] != nil {
		at = subnet.Broadcast // our own join says nothing of this port's socket
	}
	switch {
	case drop != "":
	case packet.To != self:
		return p.discovery.Inbound(now, raw, packet.From, at)
	case at.IsValid():
		ipv4.Readdress(raw, packet, netip.Addr{}, at)
	}
	return drop
}
