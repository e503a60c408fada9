package tunnel

import (
	"cmp"
	"context"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"

	"github.com/ghostlan/ghostlan/internal/meet/punch"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/tunnel/internal/adverts"
	"github.com/ghostlan/ghostlan/tunnel/internal/discovery"
	"github.com/ghostlan/ghostlan/tunnel/internal/ether"
	"github.com/ghostlan/ghostlan/tunnel/internal/guard"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
	"github.com/ghostlan/ghostlan/tunnel/internal/secure"
)

type (
	// Identity is a member's keys in one private room.
	Identity = roomkey.Identity
	// ID names a member.
	ID = roomkey.ID
)

// NewIdentity returns a random one.
func NewIdentity() Identity { return roomkey.NewIdentity() }

// PrivateConfig is a member's place in a private room.
type PrivateConfig struct {
	Room   string
	Secret []byte
	// Unsure marks a guest who has yet to meet anyone under Secret, and may have it wrong.
	Unsure bool
	// Self is best kept for the next visit to this room.
	Self Identity
	// Allow and Only are lists of PORT[-PORT][/tcp|/udp] that members may reach:
	// besides games' ports, or in place of them.
	Allow, Only []string
	// Sockets returns this PC's sockets on some ports. Calls never overlap, and hold up
	// only new flows. If it is nil, only known games' ports and the listed ones work.
	Sockets func([]Port) []Socket
	// Include has the system deliver the room's packets for a home address or a multicast group, until
	// undo. It returns nil if it will not. It is called as Sockets is, and is needed after SetHomes.
	Include func(at netip.Addr) (undo func())
	// Direct allows paths that do not lead through the relay. Router, if not nil, is shared with whatever else opens NATs.
	Direct bool
	Router *punch.Router
	// Redundancy is "auto", "always" or "off". Empty means auto.
	Redundancy string
	// Probe, if not nil, gets what a member has passed to SendProbe.
	Probe func(from netip.Addr, probe []byte)
	// Games, if not nil, gets what a member has passed to SendGames.
	Games func(from netip.Addr, list []byte)
}

// Private carries IPv4 and IPv6 between the members of a private room, encrypted
// from end to end: out in Run, and in in Deliver. Poll runs its handshakes and paths.
type Private struct {
	Core
	config    PrivateConfig
	mesh      *secure.Mesh
	guard     *guard.Guard
	adverts   adverts.Filter
	bridge    *ether.Bridge // nil for a TUN
	self      atomic.Pointer[netip.Addr]
	sender    *secure.Sender // guarded by outMu
	heldOut   heldPackets    // guarded by outMu
	transfers transfers      // guarded by outMu
	homes     atomic.Pointer[[]Home]
	// These are guarded by outMu too.
	respeller     discovery.Respeller
	respeltPacket []byte
	// withheld is one more than the ID of the last mDNS or SSDP datagram that was in fragments.
	withheld int

	// inMu guards all inbound state. Only a new flow's verdict, or status, contends for it.
	inMu       sync.Mutex
	packets    [][]byte
	heldIn     heldPackets
	inclusions map[netip.Addr]*inclusion

	asking     chan struct{}
	stopAsking func()

	// Probes and notices are sent from Deliver, so they must not wait for outMu.
	asideMu     sync.Mutex
	asideSender *secure.Sender
}

var redundancies = map[string]paths.Redundancy{"": paths.Auto, "auto": paths.Auto, "always": paths.Always, "off": paths.Off}

// NewPrivate returns a Private that carries nothing until SetMembers.
func NewPrivate(config Config, private PrivateConfig) (*Private, error) {
	p := &Private{config: private, asking: make(chan struct{}, 1), inclusions: map[netip.Addr]*inclusion{}}
	p.homes.Store(new([]Home))
	p.carry = p.send
	p.self.Store(new(netip.Addr))
	p.bridge = p.attach(config, ether.Config{IsMember: func(addr netip.Addr) bool { return p.mesh.Reaches(addr) }, SendFrame: p.sendFrame})
	redundancy, known := redundancies[private.Redundancy]
	if !known {
		return nil, fmt.Errorf("there is no redundancy %q", private.Redundancy)
	}
	if private.Sockets == nil {
		p.config.Sockets = func([]Port) []Socket { return nil }
	}
	var err error
	if p.guard, err = guard.New(private.Allow, private.Only); err != nil {
		return nil, err
	}
	p.discovery = discovery.New(p.needsNoVetting, p.vetBroadcast)
	p.mesh, err = secure.New(secure.Config{
		Keys: roomkey.Derive(private.Secret, private.Room), Self: private.Self, Ethernet: p.bridge != nil,
		Unsure: private.Unsure, Transport: config.Transport, Direct: private.Direct, Redundancy: redundancy,
		Router: cmp.Or(private.Router, new(punch.Router)), Dropped: p.dropped,
	})
	if err != nil {
		return nil, err
	}
	p.sender, p.asideSender = p.mesh.NewSender(), p.mesh.NewSender()
	ctx, cancel := context.WithCancel(context.Background())
	var answering sync.WaitGroup
	answering.Go(func() { p.answerQuestions(ctx) })
	p.stopAsking = func() { cancel(); answering.Wait() }
	return p, nil
}

// SendProbe sends up to 1500 bytes to a member's PrivateConfig.Probe. No game sees them.
func (p *Private) SendProbe(to netip.Addr, probe []byte) {
	p.sendAside(to, secure.KindProbe, paths.Other, probe)
}

func (p *Private) sendAside(to netip.Addr, kind secure.Kind, traffic paths.Traffic, body []byte) {
	p.asideMu.Lock()
	defer p.asideMu.Unlock()
	p.asideSender.Queue(p.now(), to, kind, traffic, body)
	p.asideSender.Flush()
}
