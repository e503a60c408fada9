package udp

import (
	"bytes"
	"context"
	"errors"
	"net"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// DirectMarker is the first byte of a datagram from one member to another. No
// ghost or STUN datagram begins with it.
const DirectMarker = 0xc7

// DirectHeaderSize is how many bytes of such a datagram precede its frame.
const DirectHeaderSize = 2

// Link is a member's socket. It sends game traffic through relays or
// straight to members, and sorts what arrives. It is a link.Transport.
type Link struct {
	socket *Socket
	relays []*Relay
	// padded has a bit for each of them that is not known to take trimmed datagrams.
	padded atomic.Uint32

	// Control traffic has a writer of its own, so that game packets rarely wait.
	gameMu     sync.Mutex
	gameWriter *Writer
	gameBatch  []Message
	// sealed holds the batch's datagrams for relays that have a key, end to end.
	sealed []byte

	controlMu     sync.Mutex
	controlWriter *Writer

	// receiving is held while a receiver runs. Only a move between UDP and a stream contends for it.
	receiving sync.Mutex
	// started is closed once headroom and to are final.
	started  chan struct{}
	start    sync.Once
	headroom int
	to       Receivers

	// spares are the sockets that a member has found through a NAT, by link.Endpoint.Socket.
	spares    [maxSpares + 1]atomic.Pointer[Writer]
	spareWork sync.WaitGroup
	// second is nil unless a Second is being served.
	second atomic.Pointer[Writer]
	// open ends with Close.
	open   context.Context
	cancel context.CancelFunc

	strays atomic.Uint64
}

// Receivers are called one at a time, on the goroutine that read the datagram.
// The memory that they are given is theirs until they return.
type Receivers struct {
	// Game gets the relays' Game datagrams, each offset bytes into its buffer, and where each came from.
	Game func(buffers [][]byte, from []link.Endpoint, offset int)
	// Direct says that it also gets the datagrams that begin with DirectMarker.
	Direct bool
	// Bulk, if not nil, picks out datagrams that others may overtake, as Reader.Bulk does.
	Bulk func(datagram []byte) bool
	// STUN, if not nil, gets what looks like a STUN message.
	STUN func(from netip.AddrPort, datagram []byte)
	// DHT, if not nil, gets what looks like a bencoded dictionary.
	DHT func(from netip.AddrPort, datagram []byte)
	// Probe, if not nil, gets the payloads of the relays' probes.
	Probe func(payload []byte)
	// Control gets every other ghost datagram, whoever sent it.
	Control func(from netip.AddrPort, datagram []byte)
}

// NewLink opens the socket on the given port if that is free, else on another.
func NewLink(port uint16, relays int) (*Link, error) {
	socket, err := Listen(netip.AddrPortFrom(netip.Addr{}, port))
	if err != nil && port != 0 {
		socket, err = Listen(netip.AddrPort{})
	}
	if err != nil {
		return nil, err
	}
	l := &Link{socket: socket, gameWriter: socket.NewWriter(), controlWriter: socket.NewWriter(), started: make(chan struct{})}
	l.open, l.cancel = context.WithCancel(context.Background())
	for i := range relays {
		l.relays = append(l.relays, &Relay{Link: l, endpoint: link.Through(i)})
		l.relays[i].SetAddress(netip.AddrPort{}, false)
	}
	return l, nil
}

// Port returns the socket's port.
func (l *Link) Port() uint16 { return l.socket.Addr().Port() }

// Relay returns the way to one of the relays.
func (l *Link) Relay(n int) *Relay { return l.relays[n] }

// Relays implements link.Transport.
func (l *Link) Relays() int { return len(l.relays) }

// TakesTrimmed implements link.Transport.
func (l *Link) TakesTrimmed() bool { return l.padded.Load() == 0 }

// address returns where a datagram goes by UDP, unless it has gone by a stream or cannot go.
func (l *Link) address(datagram []byte, to link.Endpoint) (addr netip.AddrPort, streamed bool) {
	if !to.IsRelay() {
		return to.Addr, false
	}
	if stream := l.relays[to.Relay].stream.Load(); stream != nil && to.Socket == 0 {
		return addr, (*stream).Send(datagram)
	}
	return *l.relays[to.Relay].addr.Load(), false
}

// writer returns nil for a socket that has been closed. The caller holds gameMu.
func (l *Link) writer(to link.Endpoint) *Writer {
	switch to.Socket {
	case 0:
		return l.gameWriter
	case link.SecondLine:
		return l.second.Load()
	default:
		return l.spares[to.Socket].Load()
	}
}

// Send implements link.Transport.
func (l *Link) Send(datagrams [][]byte, to []link.Endpoint) (sent int) {
	l.gameMu.Lock()
	defer l.gameMu.Unlock()
	l.sealed = l.sealed[:0]
	for i, datagram := range datagrams {
		if to[i].IsRelay() {
			datagram, l.sealed = l.relays[to[i].Relay].keys.Seal(l.sealed, datagram, to[i].Socket == link.SecondLine)
		}
		if addr, streamed := l.address(datagram, to[i]); streamed {
			sent++
		} else if addr.IsValid() {
			l.gameBatch = append(l.gameBatch, Message{Data: datagram, Remote: addr})
		}
		if i+1 == len(datagrams) || to[i+1].Socket != to[i].Socket {
			if writer := l.writer(to[i]); writer != nil {
				written, _ := writer.Write(l.gameBatch)
				sent += written
			}
			l.gameBatch = l.gameBatch[:0]
		}
	}
	return sent
}

// SendAs implements link.Transport.
func (l *Link) SendAs(datagram []byte, endpoint link.Endpoint, manner link.Manner) {
	if endpoint.IsRelay() {
		datagram, _ = l.relays[endpoint.Relay].keys.Seal(nil, datagram, endpoint.Socket == link.SecondLine)
	}
	to, _ := l.address(datagram, endpoint)
	if !to.IsValid() {
		return
	}
	if manner.NewPorts > 0 {
		datagram = bytes.Clone(datagram)
		l.spareWork.Go(func() { l.openPorts(datagram, to, manner) })
		return
	}
	// The settings are the socket's, so nothing else may leave meanwhile.
	l.gameMu.Lock()
	defer l.gameMu.Unlock()
	l.controlMu.Lock()
	defer l.controlMu.Unlock()
	writer := l.writer(endpoint)
	if writer == nil {
		return
	}
	if manner.Whole {
		writer.socket.allowFragments(false)
		defer writer.socket.allowFragments(true)
	}
	defer limitHops(writer.socket.conn, manner.Hops)()
	_, _ = writer.Write([]Message{{Data: datagram, Remote: to}}) // too big for our own adapter is a loss like any other
}

// WriteToUDPAddrPort sends one datagram, from any goroutine.
func (l *Link) WriteToUDPAddrPort(datagram []byte, to netip.AddrPort) (int, error) {
	return l.controlWriter.writeOne(&l.controlMu, datagram, to)
}

func (w *Writer) writeOne(mu *sync.Mutex, datagram []byte, to netip.AddrPort) (int, error) {
	mu.Lock()
	defer mu.Unlock()
	if _, err := w.Write([]Message{{Data: datagram, Remote: to}}); err != nil {
		return 0, err
	}
	return len(datagram), nil
}

// Strays counts datagrams dropped as malformed or as not from the relay.
func (l *Link) Strays() uint64 { return l.strays.Load() }

// Serve receives until Close, leaving headroom bytes before each Game datagram.
func (l *Link) Serve(headroom int, to Receivers) error {
	l.start.Do(func() {
		l.headroom, l.to = headroom, to
		close(l.started)
	})
	return l.serve(l.socket.NewReader(headroom), 0, to)
}

func (l *Link) serve(reader *Reader, socket uint8, to Receivers) error {
	reader.Bulk = to.Bulk
	var games [][]byte
	var sources []link.Endpoint
	for {
		messages, err := reader.Read()
		if errors.Is(err, net.ErrClosed) {
			return nil
		} else if err != nil {
			return err
		}
		l.receiving.Lock()
		games, sources = games[:0], sources[:0]
		for i, m := range messages {
			t, payload, err := ghost.Split(m.Data)
			switch relay := l.relayAt(m.Remote); {
			case to.Direct && isDirect(m.Data):
				games, sources = append(games, reader.WithHeadroom(i)), append(sources, link.At(m.Remote))
			case to.STUN != nil && isSTUN(m.Data):
				to.STUN(m.Remote, m.Data)
			case to.DHT != nil && isDHT(m.Data):
				to.DHT(m.Remote, m.Data)
			case err == nil && t != ghost.TypeGame && t != ghost.TypeExtProbe:
				to.Control(m.Remote, m.Data)
			case err != nil || relay == nil || !relay.keys.Admits(t, m.Data):
				l.strays.Add(1)
			case t == ghost.TypeGame:
				games, sources = append(games, reader.WithHeadroom(i)), append(sources, relay.endpoint)
			case to.Probe != nil:
				to.Probe(payload)
			}
		}
		if len(games) > 0 {
			for i := range sources {
				sources[i].Socket = socket
			}
			to.Game(games, sources, l.headroom)
		}
		l.receiving.Unlock()
	}
}

func (l *Link) relayAt(addr netip.AddrPort) *Relay {
	for _, relay := range l.relays {
		if SameEndpoint(addr, *relay.addr.Load()) {
			return relay
		}
	}
	return nil
}

func isDirect(datagram []byte) bool { return len(datagram) > 0 && datagram[0] == DirectMarker }

func isDHT(datagram []byte) bool { return len(datagram) > 0 && datagram[0] == 'd' }

// isSTUN looks for the header of RFC 8489: two zero bits, and a fixed cookie.
func isSTUN(datagram []byte) bool {
	return len(datagram) >= 20 && datagram[0]>>6 == 0 && string(datagram[4:8]) == "\x21\x12\xa4\x42"
}

// Close closes the sockets, which ends Serve.
func (l *Link) Close() error {
	l.start.Do(func() { close(l.started) })
	l.cancel()
	l.spareWork.Wait()
	return l.socket.Close()
}

// SameEndpoint compares addresses without their zones, which a user gives by
// name and the system by number.
func SameEndpoint(a, b netip.AddrPort) bool {
	return a == b || (a.Port() == b.Port() && a.Addr().Unmap().WithZone("") == b.Addr().Unmap().WithZone(""))
}
