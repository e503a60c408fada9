package secure

import (
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

const (
	// Enough for one broadcast to a full room, with its duplicates.
	senderBatch = 2 * ghost.MaxMembers
	// A frame starts this far into its buffer, which leaves room for either header.
	frameStart = ghost.GameHeaderSize
	typeBulk   = udp.BulkFrame
)

// Sender seals frames into buffers of its own, without allocating. One
// goroutine at a time may use it.
type Sender struct {
	mesh  *Mesh
	send  func(datagrams [][]byte, to []link.Endpoint) int
	nonce nonce
	// dataType is typeData, but while a packet of a transfer is queued.
	dataType byte
	// Each of these datagrams is in a buffer of its own.
	datagrams [][]byte
	to        []link.Endpoint
	used      int
	run       [paths.MaxWhole]byte
	missing   [maxKept]*kept
	buffers   [senderBatch][frameStart + dataOverhead + paths.MaxWhole]byte
}

// NewSender returns a Sender.
func (m *Mesh) NewSender() *Sender {
	return &Sender{
		mesh: m, send: m.config.Transport.Send, dataType: typeData,
		datagrams: make([][]byte, 0, senderBatch), to: make([]link.Endpoint, 0, senderBatch),
	}
}

// Queue seals a body for one member. It reports false if there is no such
// member, or the body is over MaxBody.
func (s *Sender) Queue(now time.Duration, to netip.Addr, kind Kind, traffic paths.Traffic, body []byte) bool {
	p := s.mesh.member(to)
	session := p.sendable()
	if session == nil || len(body) > MaxBody || (kind == KindEthernet && !session.ethernet) {
		return false
	}
	way := *p.paths.Way()
	if traffic == paths.Bulk {
		s.dataType = typeBulk // the receiver may let others overtake it
	} else if kind.isGames() {
		p.paths.CountPacket()
	}
	if traffic != paths.Game {
		way.Second, way.Repair = nil, false
	}
	switch p.paths.Sending(traffic, len(body)); {
	case way.Repair && s.keep(now, p, session, &way, kind, body):
	case len(body) <= s.mesh.whole(way.First):
		s.queueWhole(p, session, &way, session.next(1), kind, body)
	default:
		counter, half, form := session.next(2), len(body)/2, s.mesh.form()
		s.pushCounted(p, way.First, s.seal(session, counter, []byte{byte(kindHead), byte(kind)}, body[:half]), form)
		s.pushCounted(p, way.First, s.seal(session, counter+1, []byte{byte(kindTail)}, body[half:]), form)
	}
	s.dataType = typeData
	return true
}

func (s *Sender) queueWhole(p *peer, session *session, way *paths.Way, counter uint64, kind Kind, body []byte) {
	form, twice := s.mesh.form(), way.Second != nil && len(body) <= s.mesh.whole(way.Second) && s.mesh.local.MayDuplicate(way.Second, len(body))
	push := func(path *paths.Path, buffer []byte) {
		if kind.isCounted() {
			path.CountSent()
		}
		s.push(p, path.Endpoint, buffer, form)
	}
	if !twice {
		push(way.First, s.seal(session, counter, []byte{byte(kind)}, body))
		return
	}
	// The same bytes go twice, so the replay window lets exactly one through.
	buffer := s.seal(session, counter, []byte{byte(kind | flagTwice)}, body)
	push(way.First, buffer)
	push(way.Second, append(s.next()[:0], buffer...))
}

// QueueAll seals a game's body for every member that takes its kind. Each gets a
// unicast, so that no stranger in the room is sent anything. Those who are
// reached directly in one of the networks are left out.
func (s *Sender) QueueAll(now time.Duration, kind Kind, body []byte, except ...netip.Prefix) {
	for _, address := range *s.mesh.present.Load() {
		p := s.mesh.member(address)
		if p != nil && !slices.ContainsFunc(except, func(network netip.Prefix) bool { return network.Contains(p.paths.Primary().Addr.Addr()) }) {
			s.Queue(now, address, kind, paths.Game, body)
		}
	}
}

// Flush sends what has been queued.
func (s *Sender) Flush() {
	if len(s.datagrams) > 0 {
		for range len(s.datagrams) - s.send(s.datagrams, s.to) {
			s.mesh.config.Dropped(dropSendFailed)
		}
	}
	s.datagrams, s.to, s.used = s.datagrams[:0], s.to[:0], 0
}

// signal queues a data frame on every way that may work, so that it outlives any one.
func (s *Sender) signal(p *peer, kind Kind, body []byte) {
	ways := []link.Endpoint{p.way()}
	for _, relay := range p.paths.Relays() {
		if relay.Endpoint != ways[0].WithSeat(0) {
			ways = append(ways, relay.Endpoint)
		}
	}
	for _, way := range ways {
		s.signalOn(p, p.sendable(), way, kind, body)
	}
}

// signalOn queues a data frame on one way. p is nil until a session is confirmed.
func (s *Sender) signalOn(p *peer, session *session, way link.Endpoint, kind Kind, body []byte) {
	for _, form := range s.mesh.forms(p, way) {
		if session != nil {
			s.push(p, way, s.seal(session, session.next(1), []byte{byte(kind)}, body), form)
		}
	}
}

// frame queues one that needs no session.
func (s *Sender) frame(way link.Endpoint, frame []byte) {
	for _, form := range s.mesh.forms(nil, way) {
		s.push(nil, way, append(s.next()[:frameStart], frame...), form)
	}
}

// seal returns the next buffer with a data frame at frameStart, or nil if the counter has run out.
func (s *Sender) seal(session *session, counter uint64, prefix, body []byte) []byte {
	if counter >= rejectAfterMessages {
		s.mesh.config.Dropped(dropNoSession)
		return nil
	}
	buffer := s.next()
	header := le.AppendUint32(le.AppendUint32(append(buffer[frameStart:frameStart], version, s.dataType), session.remoteIndex), uint32(counter))
	plaintext := append(append(header[dataHeaderSize:], prefix...), body...)
	sealed := session.seal.Seal(plaintext[:0], s.nonce.of(uint32(counter)), plaintext, header)
	return buffer[:frameStart+dataHeaderSize+len(sealed)]
}

func (s *Sender) next() []byte {
	if s.used == senderBatch {
		s.Flush()
	}
	s.used++
	return s.buffers[s.used-1][:]
}

func (s *Sender) pushCounted(p *peer, path *paths.Path, buffer []byte, form ghost.Form) {
	path.CountSent()
	s.push(p, path.Endpoint, buffer, form)
}

func (s *Sender) push(p *peer, way link.Endpoint, buffer []byte, form ghost.Form) {
	if datagram, to := s.wrap(p, way, buffer, form); datagram != nil {
		s.datagrams, s.to = append(s.datagrams, datagram), append(s.to, to)
	}
}

// wrap puts the way's header before a frame, and says where the datagram goes. It returns nil if it must not go.
func (s *Sender) wrap(p *peer, way link.Endpoint, buffer []byte, form ghost.Form) ([]byte, link.Endpoint) {
	switch {
	case len(buffer) == 0:
	case way.Kind == link.Direct:
		datagram := buffer[frameStart-DirectHeaderSize:]
		datagram[0], datagram[1] = udp.DirectMarker, 0
		return datagram, way
	case way.Kind == link.Relayed:
		if way.Seat == 0 && p != nil {
			way.Seat = uint8(p.seats[way.Relay].Load())
		}
		relay := s.mesh.relays[way.Relay]
		if own := uint8(relay.own.Load()); own != 0 && way.Seat != 0 && !relay.strangers[way.Seat].Load() {
			return ghost.WrapGame(buffer, subnet.OnLine(way.Seat, way.ToSecond), subnet.Host(own), form), way.WithSeat(0)
		}
	case way.Kind == link.Member:
		if way.Seat == 0 && p != nil {
			way.Seat = uint8(p.number.Load())
		}
		return s.nest(s.mesh.members[way.Member].Load(), kindForward, way.Seat, buffer[frameStart:])
	}
	return nil, way
}
