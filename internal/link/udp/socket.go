// Package udp owns the UDP sockets. Socket moves batches of datagrams
// without allocating; Link sorts what arrives on the daemon's socket.
package udp

import (
	"net"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// BatchSize is the most datagrams that one Read returns, or one system call sends.
const BatchSize = 64

// Room for a burst from a full room while the reader is not scheduled. The
// system's own limit applies if it is lower and we may not exceed it.
const socketBufferSize = 2 << 20

// Message is one datagram and its two ends.
type Message struct {
	Data   []byte
	Remote netip.AddrPort
	// Local is the address that a datagram came to, or is to leave from. The
	// zero Addr leaves the choice to the system.
	Local netip.Addr
	// Broadcast marks a datagram that was not sent to this machine alone.
	Broadcast bool
	// Bounced marks no datagram, but an ICMP port-unreachable about one that was
	// sent to Remote. Anyone can forge it. Only ReportBounces brings these.
	Bounced bool
}

// Socket is a UDP socket. Each goroutine uses it through its own Reader or Writer.
type Socket struct {
	conn *net.UDPConn
	platformSocket
}

// Listen opens a socket. The zero Addr means every IPv4 and IPv6 address, and
// port 0 any free port.
func Listen(addr netip.AddrPort) (*Socket, error) {
	network := "udp"
	if addr.Addr().Is4() {
		network = "udp4"
	}
	conn, err := net.ListenUDP(network, net.UDPAddrFromAddrPort(addr))
	if err != nil {
		return nil, err
	}
	return adopt(conn)
}

// adopt makes a Socket of conn, or closes it.
func adopt(conn *net.UDPConn) (*Socket, error) {
	_ = conn.SetReadBuffer(socketBufferSize)
	_ = conn.SetWriteBuffer(socketBufferSize)
	s := &Socket{conn: conn}
	if err := s.prepare(); err != nil {
		_ = conn.Close()
		return nil, err
	}
	return s, nil
}

// Addr returns the address that the socket is bound to.
func (s *Socket) Addr() netip.AddrPort {
	addr, _ := s.conn.LocalAddr().(*net.UDPAddr)
	return unmap(addr.AddrPort())
}

// SetReadDeadline makes Read fail with os.ErrDeadlineExceeded from t on.
func (s *Socket) SetReadDeadline(t time.Time) error { return s.conn.SetReadDeadline(t) }

// Close makes Read fail with net.ErrClosed.
func (s *Socket) Close() error {
	s.interrupt()
	return s.conn.Close()
}

func unmap(addr netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(addr.Addr().Unmap(), addr.Port())
}

// Reader receives batches into buffers of its own.
type Reader struct {
	// Bulk, if set, picks out datagrams that the others may overtake while there
	// is a queue. Each of the two sorts keeps its order. Only Linux asks it.
	Bulk func(datagram []byte) bool

	socket   *Socket
	headroom int
	depth    int // the most reads in one system call
	buffers  [BatchSize][]byte
	messages [BatchSize]Message
	platformReader
}

// NewReader returns a Reader that leaves headroom bytes before each datagram.
// A message's Data has a capacity of ghost.MaxDatagram, and is valid until the
// next Read.
func (s *Socket) NewReader(headroom int) *Reader { return s.newReader(headroom, BatchSize) }

func (s *Socket) newReader(headroom, depth int) *Reader {
	r := &Reader{socket: s, headroom: headroom, depth: depth}
	for i := range r.buffers {
		r.buffers[i] = r.newBuffer()
	}
	r.prepare()
	return r
}

func (r *Reader) newBuffer() []byte { return make([]byte, r.headroom+ghost.MaxDatagram) }

// WithHeadroom returns the i-th datagram of the last batch with its headroom.
func (r *Reader) WithHeadroom(i int) []byte {
	return r.buffers[i][:r.headroom+len(r.messages[i].Data)]
}

// Writer sends batches.
type Writer struct {
	socket *Socket
	platformWriter
}

// NewWriter returns a Writer.
func (s *Socket) NewWriter() *Writer {
	w := &Writer{socket: s}
	w.prepare()
	return w
}
