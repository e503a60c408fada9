package relayclient

import (
	"cmp"
	"encoding/hex"
	"errors"
	"net"
	"net/netip"
	"net/url"
	"slices"
	"strconv"
	"strings"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/wss"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// This file is the search's second way to each address: a stream, over QUIC or TLS.

const (
	defaultTLSPort = 443
	// A search has at most this many connections at once.
	maxDials = 8
	// Some firewalls pass QUIC's handshake and nothing after it. So the WebSocket goes first once QUIC
	// has gone quiet maxQUICLapses times in short order, or has left its first muteHellos unanswered.
	maxQUICLapses = 2
	muteHellos    = 4
)

var errOtherRelay = errors.New("it is another relay")

// stream asks the Client for one connection, for as long as machine.streams lists it.
type stream struct {
	target wss.Target
	// ways are raced, in this order. proxy, if it is one of them, is asked for proxyTo.
	ways    []way
	proxy   *url.URL
	proxyTo string
	// link is how it has opened, at openedAt.
	link     string
	openedAt time.Time
	// send is nil unless the connection is open.
	send func(datagram []byte) bool
}

// tlsAccess is what is known of the relay's TLS listener.
type tlsAccess struct {
	off, only, onlyQUIC bool
	proxy               Proxy
	quicLapses          int
	name                string
	// mayGuess allows a try of the usual port, until the relay has spoken for itself.
	mayGuess bool
	// needsAuthority is set by an invite that names a port and no pin.
	needsAuthority bool
	// These are the player's or the invite's. Nothing that a relay says changes them.
	port uint16
	pin  wss.Pin
	// These are the relay's own word, which over UDP proves nothing.
	announcedPort uint16
	announcedPin  wss.Pin
}

func newTLSAccess(config Config, host string) (tlsAccess, error) {
	relay, invited := config.Relay, config.Relay.ID != ""
	host, _, _ = strings.Cut(host, "%") // a zone is no part of a certificate
	a := tlsAccess{
		off: relay.NoTLS, only: relay.OnlyTLS, onlyQUIC: relay.OnlyTLS && relay.OverQUIC, proxy: relay.Proxy, name: host, port: relay.TLSPort,
		// An invite or an interrupted membership would know of a listener, and the public relay has none.
		mayGuess:       relay.OnlyTLS || !invited && !config.Restore && host != ghost.DefaultRelay,
		needsAuthority: invited && relay.TLSPort != 0 && relay.TLSPin == "",
	}
	pin, err := hex.DecodeString(relay.TLSPin)
	if err != nil || len(pin) != 0 && len(pin) != len(a.pin) {
		return a, errors.New("the TLS pin is not a SHA-256 hash: give its 64 hex digits")
	}
	copy(a.pin[:], pin)
	var remembered wss.Pin
	copy(remembered[:], config.Memory.TLSPin)
	a.takeAnnouncement(config.Memory.TLSPort, remembered)
	return a, nil
}

// takeAnnouncement reports whether anything was new.
func (a *tlsAccess) takeAnnouncement(port uint16, pin wss.Pin) bool {
	if a.needsAuthority {
		pin = wss.Pin{} // or one forged datagram could stand in for the authority, here and in our invites
	}
	isNew := a.announcedPort != port || a.announcedPin != pin
	a.announcedPort, a.announcedPin = port, pin
	return isNew
}

// mayDial keeps an invite, whose host name can resolve to anything, from
// pointing the daemon at this PC's own services or at a cloud's link-local ones.
func (a tlsAccess) mayDial(addr netip.Addr) bool {
	switch {
	case a.off || addr.IsLinkLocalUnicast():
		return false
	case addr.IsLoopback():
		return a.expected() && (a.name == addr.String() || a.name == "localhost")
	default:
		return a.expected() || a.mayGuess
	}
}

// knownPort is 0 when the port would be a guess.
func (a tlsAccess) knownPort() uint16 { return cmp.Or(a.port, a.announcedPort) }

// expected reports whether there is a reason to think that the relay serves TLS.
func (a tlsAccess) expected() bool { return a.knownPort() != 0 || a.pin != wss.Pin{} }

func (a tlsAccess) address(relay netip.AddrPort) netip.AddrPort {
	return netip.AddrPortFrom(relay.Addr(), cmp.Or(a.knownPort(), defaultTLSPort))
}

// over returns a link to the same address as another, on a new stream.
func (a tlsAccess) over(link *remote) *remote {
	s := &stream{target: wss.Target{Addr: a.address(link.addr), Name: a.name, Pin: a.pin, Announced: a.announcedPin}, proxyTo: a.byName()}
	if s.proxy = a.proxy.For(s.proxyTo); link.source.standIn() {
		s.proxyTo = s.target.Addr.String() // the name may be what has failed
	}
	switch {
	case !link.addr.IsValid():
		s.ways = []way{byProxy}
	case a.onlyQUIC:
		s.ways = []way{byQUIC}
	case a.only:
		s.ways = []way{byProxy, byTCP}
	case a.quicLapses >= maxQUICLapses:
		s.ways = []way{byProxy, byTCP, byQUIC}
	default:
		s.ways = []way{byQUIC, byProxy, byTCP}
	}
	if s.proxy == nil {
		s.without(byProxy)
	}
	return &remote{conn: link.conn, random: link.random, addr: link.addr, source: link.source, stream: s}
}

func (s *stream) without(unwanted way) {
	s.ways = slices.DeleteFunc(s.ways, func(w way) bool { return w == unwanted })
}

func (a tlsAccess) byName() string {
	return net.JoinHostPort(a.name, strconv.Itoa(int(cmp.Or(a.knownPort(), defaultTLSPort))))
}

func (r *remote) isQUIC() bool { return r.stream != nil && r.stream.link == LinkQUIC }

// addProxy lets the proxy look up the relay's name, since a network that has one may have no DNS.
func (f *finder) addProxy(tryAt time.Time) {
	if len(f.questions) > 0 && !f.tls.onlyQUIC && f.tls.mayDial(netip.Addr{}) && f.tls.proxy.For(f.tls.byName()) != nil {
		f.candidates = append(f.candidates, &candidate{remote: remote{conn: f.conn, random: f.random, source: fromProxy}, tryAt: tryAt})
	}
}

func pinBytes(pin wss.Pin) []byte {
	if pin == (wss.Pin{}) {
		return nil
	}
	return pin[:]
}

// dial is a candidate's try over TLS. A zero time means that nothing is due.
type dial struct {
	link             *remote // nil unless it is under way
	startAt, greetAt time.Time
	startedAt        time.Time
	err              error
}

// planDial follows a candidate's first try over UDP.
func (f *finder) planDial(now time.Time, c *candidate) {
	if f.wasPlain || c.dial.link != nil || !f.tls.mayDial(c.addr.Addr()) {
		return
	}
	if c.dial.startAt = latest(now, f.dialFrom); !f.wasTLS && !f.tls.only {
		c.dial.startAt = latest(now.Add(retryInterval), f.dialFrom)
	}
}

// adoptDial carries on with a stream that was dialled before the search began.
func (f *finder) adoptDial(now time.Time, link *remote) {
	if c := f.candidate(link.addr); c != nil {
		if c.dial = (dial{link: link, startedAt: now}); link.stream.send != nil {
			c.dial.greetAt = now
		}
	}
}

func (f *finder) tickDial(now time.Time, c *candidate) {
	d := &c.dial
	switch {
	case due(d.greetAt, now) && d.link.isQUIC() && len(d.link.hellos) >= muteHellos && !f.tls.only:
		f.tls.quicLapses = maxQUICLapses
		d.link, d.greetAt, d.startAt = nil, time.Time{}, now
	case due(d.greetAt, now):
		if d.greetAt = now.Add(keepaliveInterval); d.link.isQUIC() {
			d.greetAt = now.Add(retryInterval) // it may be lost
		}
		d.link.sendHello(now)
	case !due(d.startAt, now):
	case c.extended || (c.plainAnswers() > 0 && f.mayBePlain(c)):
		d.startAt = time.Time{} // UDP gets through
	case c.source == fromProxy && slices.ContainsFunc(f.questions[0].addrs, usable):
		d.startAt = time.Time{} // those addresses are tried through the proxy too
	case len(f.streams()) >= maxDials:
		d.startAt = now.Add(retryInterval)
	default:
		d.link, d.startAt, d.startedAt, f.dialedAt = f.tls.over(&c.remote), time.Time{}, now, now
	}
}

func (f *finder) streams() (streams []*stream) {
	for _, c := range f.candidates {
		if c.dial.link != nil {
			streams = append(streams, c.dial.link.stream)
		}
	}
	return streams
}

func (f *finder) dialer(s *stream) *candidate {
	for _, c := range f.candidates {
		if c.dial.link != nil && c.dial.link.stream == s {
			return c
		}
	}
	return nil
}

// streamOpened lets UDP go first once more: a relay that has just come back
// would otherwise be found by whichever link happened to ask next.
func (f *finder) streamOpened(now time.Time, s *stream) {
	if c := f.dialer(s); c != nil {
		f.try(now, c)
		if c.dial.greetAt = now; !f.wasTLS && !f.tls.only {
			c.dial.greetAt = now.Add(udpHeadStart)
		}
	}
}

func (f *finder) streamEnded(now time.Time, s *stream, err error) {
	c := f.dialer(s)
	if c == nil {
		return
	}
	d := &c.dial
	d.link, d.greetAt, d.err = nil, time.Time{}, err
	// A guess, or a server that has shown itself to be the wrong one, gets no second try in a search.
	if f.tls.expected() && !isWrongServer(err) {
		d.startAt = latest(now, d.startedAt.Add(backoff(now.Sub(f.outageStart))))
	}
}

func isWrongServer(err error) bool {
	return errors.Is(err, wss.ErrWrongPin) || errors.Is(err, wss.ErrUntrusted) || errors.Is(err, errOtherRelay)
}

// handleStream takes a datagram, and returns its link if that ends the search.
func (f *finder) handleStream(now time.Time, s *stream, t ghost.Type, payload []byte) *remote {
	c := f.dialer(s)
	if c == nil || t != ghost.TypeExtInfo || !c.dial.link.takeInfo(now, payload) {
		return nil
	}
	link := c.dial.link
	if f.needsID(c) && link.id != f.id {
		f.streamEnded(now, s, errOtherRelay)
		return nil
	}
	link.source = c.source
	return link
}
