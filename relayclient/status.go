package relayclient

import (
	"cmp"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// Member is another member of the room, as the relay lists it. Its name is safe to
// print, and its address is the zero Addr unless it is a room address that is its alone.
type Member = members.Member

// The values of Status.Link.
const (
	LinkUDP  = "udp"
	LinkQUIC = "quic"
	LinkTLS  = "tls"
)

// Status is a snapshot of a Client.
type Status struct {
	// Connected means that traffic can flow.
	Connected bool
	// Activity says what the client is doing while it is not connected, and
	// Problem, if not nil, what has held it up.
	Activity string
	Problem  error

	// These describe the latest membership, and are zero before the first.
	Room      string
	Address   netip.Addr
	SessionID uint32
	Members   []Member
	// Contested means that a latecomer claims Address too.
	Contested bool
	// PrivateTwin means that others use the room's code with a secret that we lack.
	PrivateTwin bool
	// Draining means that the relay is about to stop.
	Draining bool

	RelayAddress netip.AddrPort
	// RelayAliases are the other addresses that DNS gave along with RelayAddress.
	RelayAliases []netip.AddrPort
	// RelaySource is where RelayAddress came from: "numeric", "system_dns",
	// "cache", "fallback" or "resolver". It is "proxy" if only that knows the address, which is then zero.
	RelaySource string
	// RelayID is empty for a relay without Ghostlan's extensions.
	RelayID string
	// RelayKey is the fingerprint of the key that the relay must prove, or empty if none is known.
	RelayKey string
	// Link is how the relay is reached: LinkUDP, LinkQUIC or LinkTLS. It is empty until one has answered.
	Link string
	// Observed is our UDP address as the relay sees it. It is zero on a plain
	// relay, over TLS, and while we are not connected.
	Observed netip.AddrPort
	// SecondObserved is Observed for the second line, and SecondJoined says that the relay takes that.
	SecondObserved netip.AddrPort
	SecondJoined   bool
	// TLSPort and TLSPin are what an invite should carry: those of Config if it
	// has them, else those that the relay announced. Either may be zero.
	TLSPort uint16
	TLSPin  []byte
	// RTT is the smoothed round trip to the relay, or 0 if it is unknown.
	RTT time.Duration
	// TLSDrops counts the datagrams that gave way to newer ones on a slow TLS link.
	TLSDrops uint64
}

func (m *machine) takeChange() bool {
	changed := m.changed
	m.changed = false
	return changed
}

func (m *machine) status() Status {
	s := Status{Connected: m.connected, Activity: m.activity, Problem: m.problem, Members: m.roster.members, Contested: m.roster.contested}
	s.PrivateTwin = m.privateTwin || (m.roomKey == nil && slices.ContainsFunc(s.Members, func(member Member) bool { return member.Name == roomkey.Marker }))
	if m.persistent {
		s.Room, s.Address, s.SessionID = m.room, m.memory.Address, m.memory.SessionID
	}
	if s.RelayKey = m.finder.key.String(); m.relay == nil {
		return s
	}
	s.RelayAddress, s.RelaySource, s.RelayID = m.relay.addr, string(m.relay.source), m.relay.id.String()
	s.RelayAliases, s.Link = m.memory.RelayAliases, LinkUDP
	s.TLSPort, s.TLSPin = m.finder.tls.knownPort(), pinBytes(cmp.Or(m.finder.tls.pin, m.finder.tls.announcedPin))
	if m.connected {
		s.RTT, s.Observed, s.Draining = m.relay.rtt, m.relay.info.Observed, m.relay.info.Draining
	}
	if second := m.second; second.link != nil && second.link.believed() {
		s.SecondObserved, s.SecondJoined = second.link.info.Observed, second.joined
	}
	if m.relay.stream != nil {
		s.Link, s.Observed = m.relay.stream.link, netip.AddrPort{}
	}
	return s
}
