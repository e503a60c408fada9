package tunnel

import (
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/tunnel/internal/guard"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
	"github.com/ghostlan/ghostlan/tunnel/internal/secure"
)

type (
	// Port is a protocol and a number.
	Port = ports.Port
	// Socket is a UDP socket or a TCP listener of this PC's.
	Socket = guard.Socket
	// Request is a member's attempt at a closed port of this PC.
	Request = guard.Request
	// Wait is this PC's attempt at a port that a member has said is closed.
	Wait = guard.Wait
)

// A notice of a closed port is | 1 for TCP, 0 for UDP | port 2, big-endian |
const closedNoticeSize = 3

// SetPorts replaces PrivateConfig's Allow and Only. A member who was waiting gets in at once.
func (p *Private) SetPorts(allow, only []string) error {
	if err := p.guard.SetPorts(allow, only); err != nil {
		return err
	}
	p.inMu.Lock()
	defer p.inMu.Unlock()
	now := p.now()
	p.readmit(now, p.guard.Reconsider(now))
	return nil
}

// Attempts returns what has lately met a closed port, here and at the members:
// at most five requests and four waits for each.
func (p *Private) Attempts() ([]Request, []Wait) {
	p.inMu.Lock()
	defer p.inMu.Unlock()
	return p.guard.Requests(p.now()), p.guard.Waits(p.now())
}

func (p *Private) tellClosed(member netip.Addr, port Port) {
	var notice [closedNoticeSize]byte
	if port.TCP {
		notice[0] = 1
	}
	binary.BigEndian.PutUint16(notice[1:], port.Number)
	p.sendAside(member, secure.KindClosed, paths.Other, notice[:])
}

func (p *Private) hearClosed(now time.Duration, member netip.Addr, notice []byte) {
	if len(notice) < closedNoticeSize || notice[0] > 1 {
		p.drops.add(dropMalformed, 0, 1)
		return
	}
	p.guard.Closed(now, member, Port{TCP: notice[0] == 1, Number: binary.BigEndian.Uint16(notice[1:])})
}
