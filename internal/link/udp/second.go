package udp

import (
	"encoding/binary"
	"errors"
	"net/netip"
	"sync"

	"github.com/ghostlan/ghostlan/internal/link"
)

// Second is a Link's socket on another line than the system's choice. It serves the endpoints with link.SecondLine.
type Second struct {
	link   *Link
	socket *Socket

	mu     sync.Mutex
	writer *Writer
}

// OpenSecond opens it at an adapter's IPv4 address. Serve must follow, and end before the next is opened.
func (l *Link) OpenSecond(local netip.Addr, adapter int) (*Second, error) {
	socket, err := Listen(netip.AddrPortFrom(local, 0))
	if err != nil {
		return nil, err
	}
	// On both systems IP_UNICAST_IF takes the index in the network's byte order.
	index := int(binary.NativeEndian.Uint32(binary.BigEndian.AppendUint32(nil, uint32(adapter))))
	if controlErr := socket.raw.Control(func(fd uintptr) { err = leaveBy(fd, index) }); err != nil || controlErr != nil {
		return nil, errors.Join(err, controlErr, socket.Close())
	}
	return &Second{link: l, socket: socket, writer: socket.NewWriter()}, nil
}

// Port returns the socket's port.
func (s *Second) Port() uint16 { return s.socket.Addr().Port() }

// Serve receives until Close. Games and members' datagrams go to the Link's receivers, and the rest to these.
func (s *Second) Serve(to Receivers) error {
	l := s.link
	<-l.started
	l.second.Store(s.socket.NewWriter())
	defer l.second.Store(nil)
	to.Game, to.Direct, to.Bulk = l.to.Game, l.to.Direct, l.to.Bulk
	return l.serve(s.socket.newReader(l.headroom, 1), link.SecondLine, to)
}

// WriteToUDPAddrPort sends one datagram, from any goroutine.
func (s *Second) WriteToUDPAddrPort(datagram []byte, to netip.AddrPort) (int, error) {
	return s.writer.writeOne(&s.mu, datagram, to)
}

// Close ends Serve.
func (s *Second) Close() error { return s.socket.Close() }
