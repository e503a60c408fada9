package udp

import (
	"errors"
	"net"
	"net/netip"
	"os"
	"slices"
	"sync/atomic"
	"syscall"

	"golang.org/x/sys/windows"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// maxFailures in a row, of no known kind, mean that the socket is broken.
const maxFailures = 100

// passingErrors concern one datagram: it was too big, or an earlier one that we
// sent drew an ICMP error. The socket lives on.
var passingErrors = []error{
	windows.WSAEMSGSIZE, windows.ERROR_MORE_DATA,
	windows.WSAECONNRESET, windows.ERROR_PORT_UNREACHABLE, windows.WSAENETRESET,
	windows.WSAEHOSTUNREACH, windows.ERROR_HOST_UNREACHABLE, windows.WSAENETUNREACH, windows.ERROR_NETWORK_UNREACHABLE,
}

// Windows has no recvmmsg, so a batch is one datagram.
type (
	platformSocket struct {
		raw syscall.RawConn
		// bounces is set by ReportBounces.
		bounces bool
		closing atomic.Bool
	}
	platformReader struct {
		control control
		receipt receipt
	}
	platformWriter struct{ control control }
)

func (s *Socket) prepare() (err error) {
	if s.raw, err = s.conn.SyscallConn(); err != nil {
		return err
	}
	return s.raw.Control(s.askForDestinations)
}

// askForDestinations sets both options, as a dual-stack socket needs. On any
// other, one of them fails harmlessly.
func (*platformSocket) askForDestinations(fd uintptr) {
	_ = windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IP, windows.IP_PKTINFO, 1)
	_ = windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IPV6, windows.IPV6_PKTINFO, 1)
}

func (r *Reader) prepare()       { r.receipt.call = r.await }
func (*platformWriter) prepare() {}

// Read waits for a datagram.
func (r *Reader) Read() ([]Message, error) {
	buffer := r.buffers[0][r.headroom:]
	for failures := 0; ; {
		n, controlSize, flags, from, err := r.receive(buffer)
		switch {
		case err == nil:
			m := Message{Data: buffer[:n], Remote: unmap(from), Local: r.control.destination(controlSize)}
			if flags&(windows.MSG_BCAST|windows.MSG_MCAST) != 0 || m.Local.IsMulticast() || m.Local == subnet.LimitedBroadcast {
				m.Local, m.Broadcast = netip.Addr{}, true
			}
			r.messages[0] = m
			return r.messages[:1], nil
		case r.socket.bounces && isBounce(err):
			r.messages[0] = Message{Remote: unmap(from), Bounced: true}
			return r.messages[:1], nil
		case errors.Is(err, net.ErrClosed), errors.Is(err, os.ErrDeadlineExceeded):
			return nil, err
		case slices.ContainsFunc(passingErrors, func(passing error) bool { return errors.Is(err, passing) }):
		default:
			if failures++; failures == maxFailures {
				return nil, err
			}
		}
	}
}

// Write sends what it can, and returns how many were sent and the last error.
func (w *Writer) Write(messages []Message) (sent int, lastErr error) {
	for _, m := range messages {
		err := w.send(m)
		if isBounce(err) { // of an earlier datagram
			err = w.send(m)
		}
		if err != nil {
			lastErr = err
		} else {
			sent++
		}
	}
	return sent, lastErr
}

func (w *Writer) send(m Message) error {
	if m.Local.IsValid() {
		// Windows refuses a source that it has no route from. Any answer beats none.
		if _, _, err := w.socket.conn.WriteMsgUDPAddrPort(m.Data, w.control.source(m.Local), m.Remote); err == nil {
			return nil
		}
	}
	_, err := w.socket.conn.WriteToUDPAddrPort(m.Data, m.Remote)
	return err
}

func leaveBy(fd uintptr, adapter int) error {
	const ipUnicastIf = 31
	return windows.SetsockoptInt(windows.Handle(fd), windows.IPPROTO_IP, ipUnicastIf, adapter)
}
