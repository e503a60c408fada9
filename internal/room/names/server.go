// Package names is the DNS server that tells this PC who is in the room.
//
// It uses miekg/dns for messages but runs its own loops: that library's server
// wakes every two seconds and starts a goroutine for each query, without limit.
package names

import (
	"errors"
	"net"
	"net/netip"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/members"
)

const (
	// maxConnections bounds TCP clients. Each is displaced once this many newer
	// ones have come, so idle connections cannot lock anyone out.
	maxConnections = 16
	// exchangeTimeout is how long a TCP client has for a query and its reply.
	exchangeTimeout = 5 * time.Second
	// errorPause keeps a failing socket from spinning, as when descriptors run out.
	errorPause = 50 * time.Millisecond
	// bindAttempts bounds the search for a port that is free for both UDP and TCP.
	bindAttempts = 16
)

// Server answers DNS queries from this PC, over UDP and TCP.
type Server struct {
	table    *members.Table
	gamePort uint16
	six      bool
	udp      *net.UDPConn
	tcp      *net.TCPListener
	running  sync.WaitGroup
}

// Listen starts a server on loopback. SRV records name gamePort, and six says that the room carries IPv6.
func Listen(table *members.Table, gamePort uint16, six bool) (*Server, error) {
	return listen(preferredAddress(), table, gamePort, six)
}

func listen(address netip.AddrPort, table *members.Table, gamePort uint16, six bool) (*Server, error) {
	server := &Server{table: table, gamePort: gamePort, six: six}
	var err error
	for range bindAttempts {
		if err = server.bind(address); err == nil {
			server.running.Go(server.serveUDP)
			server.running.Go(server.serveTCP)
			return server, nil
		}
		address = netip.AddrPortFrom(address.Addr(), 0)
	}
	return nil, fault.Newf(fault.ListenFailed, "cannot start the server for members' names (%v)", err).Fix("check that the loopback interface is up")
}

func (s *Server) bind(address netip.AddrPort) (err error) {
	if s.udp, err = net.ListenUDP("udp4", net.UDPAddrFromAddrPort(address)); err != nil {
		return err
	}
	if s.tcp, err = net.ListenTCP("tcp4", net.TCPAddrFromAddrPort(s.Addr())); err != nil {
		_ = s.udp.Close()
	}
	return err
}

// Addr is where the server listens, for UDP and TCP alike.
func (s *Server) Addr() netip.AddrPort { return addressOf(s.udp.LocalAddr()) }

// Close stops the server and waits for its goroutines. A second call does nothing.
func (s *Server) Close() {
	_, _ = s.udp.Close(), s.tcp.Close()
	s.running.Wait()
}

func (s *Server) serveUDP() {
	packet := make([]byte, maxUDPSize)
	for {
		size, client, err := s.udp.ReadFromUDPAddrPort(packet)
		if errors.Is(err, net.ErrClosed) {
			return
		}
		if err != nil {
			time.Sleep(errorPause)
			continue
		}
		if !isLocal(client) {
			continue
		}
		if reply := s.respond(packet[:size], overUDP); reply != nil {
			_, _ = s.udp.WriteToUDPAddrPort(reply, client)
		}
	}
}

func (s *Server) serveTCP() {
	var latest []net.Conn // oldest first
	for {
		connection, err := s.tcp.Accept()
		switch {
		case errors.Is(err, net.ErrClosed):
			for _, connection := range latest {
				_ = connection.Close()
			}
			return
		case err != nil:
			time.Sleep(errorPause)
		case !isLocal(addressOf(connection.RemoteAddr())):
			_ = connection.Close()
		default:
			if latest = append(latest, connection); len(latest) > maxConnections {
				_ = latest[0].Close()
				latest = latest[1:]
			}
			s.running.Go(func() { s.converse(&dns.Conn{Conn: connection}) })
		}
	}
}

// converse answers queries until one is late, too large or deserves no reply.
func (s *Server) converse(connection *dns.Conn) {
	defer connection.Close()
	for packet := make([]byte, maxUDPSize); ; {
		_ = connection.SetDeadline(time.Now().Add(exchangeTimeout))
		size, err := connection.Read(packet)
		if err != nil {
			return
		}
		reply := s.respond(packet[:size], overTCP)
		if reply == nil {
			return
		}
		if _, err := connection.Write(reply); err != nil {
			return
		}
	}
}

// isLocal keeps others out even where the kernel routes outside packets to
// loopback, as it does with route_localnet.
func isLocal(client netip.AddrPort) bool { return client.Addr().IsLoopback() }

func addressOf(address net.Addr) netip.AddrPort {
	parsed, _ := netip.ParseAddrPort(address.String())
	return parsed
}
