package udp

import (
	"context"
	"net"
	"net/netip"
	"time"

	"golang.org/x/net/ipv4"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	// maxSpares bounds the sockets that each serve one member, beside the Link's own.
	maxSpares = 32
	// A spare socket is closed after this much silence. A path that works is pinged far more often.
	spareIdle = 30 * time.Second
)

// limitHops applies to IPv4, where the NATs are. 0 leaves the system's limit.
func limitHops(conn *net.UDPConn, hops int) (undo func()) {
	if hops > 0 {
		options := ipv4.NewConn(conn)
		if usual, err := options.TTL(); err == nil && options.SetTTL(hops) == nil {
			return func() { _ = options.SetTTL(usual) }
		}
	}
	return func() {}
}

// openPorts sends from many new sockets. The first to hear back stays, and the rest are closed.
func (l *Link) openPorts(datagram []byte, to netip.AddrPort, manner link.Manner) {
	waiting, found := context.WithTimeout(l.open, link.NewPortsLast)
	defer found()
	for i := 0; i < manner.NewPorts && waiting.Err() == nil; i++ {
		conn, err := net.ListenUDP("udp4", nil)
		if err != nil {
			break // fewer ports still have a chance
		}
		undo := limitHops(conn, manner.Hops)
		_, _ = conn.WriteToUDPAddrPort(datagram, to)
		undo()
		keep := context.AfterFunc(waiting, func() { _ = conn.Close() })
		l.spareWork.Go(func() {
			if first := l.awaitMember(conn, to); first != nil && keep() {
				found()
				l.serveSpare(conn, to, first)
			}
		})
	}
	<-waiting.Done()
}

// awaitMember returns the member's first datagram after its headroom, or nil.
func (l *Link) awaitMember(conn *net.UDPConn, member netip.AddrPort) []byte {
	<-l.started
	for buffer := make([]byte, l.headroom+ghost.MaxDatagram); ; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer[l.headroom:])
		if err != nil {
			return nil
		}
		if from == member && isDirect(buffer[l.headroom:][:n]) {
			return buffer[:l.headroom+n]
		}
	}
}

func (l *Link) serveSpare(conn *net.UDPConn, member netip.AddrPort, first []byte) {
	socket, err := adopt(conn)
	if err != nil {
		return
	}
	defer socket.Close()
	defer context.AfterFunc(l.open, func() { _ = socket.Close() })()
	endpoint, writer := link.At(member), socket.NewWriter()
	for endpoint.Socket = 1; !l.spares[endpoint.Socket].CompareAndSwap(nil, writer); endpoint.Socket++ {
		if endpoint.Socket == maxSpares {
			return
		}
	}
	defer l.spares[endpoint.Socket].Store(nil)
	reader := socket.newReader(l.headroom, 1) // a full one has a megabyte of buffers
	reader.Bulk = l.to.Bulk
	for games, sources := [][]byte{first}, []link.Endpoint{endpoint}; ; {
		if len(games) > 0 {
			l.receiving.Lock()
			l.to.Game(games, sources, l.headroom)
			l.receiving.Unlock()
			_ = socket.SetReadDeadline(time.Now().Add(spareIdle))
		}
		messages, err := reader.Read()
		if err != nil {
			return
		}
		games, sources = games[:0], sources[:0]
		for i, m := range messages {
			if m.Remote == member && isDirect(m.Data) {
				games, sources = append(games, reader.WithHeadroom(i)), append(sources, endpoint)
			}
		}
	}
}
