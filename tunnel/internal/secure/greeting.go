package secure

import (
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
	"golang.org/x/crypto/chacha20poly1305"
)

// The steps of a greeting.
const (
	stepHello = iota + 1
	stepInitiation
	stepResponse
	stepFirst
)

const (
	// Hellos answer each other this many times at most. Two are enough for each side to see its cookie come back.
	maxTurns = 3
	// A cookie is good for between one and two of these.
	cookieEpoch = 10 * time.Second

	// Each source may send this many greetings a second, after a burst that lets a LAN party in at once.
	greetingsPerSecond, greetingBurst = 40, 160
	sourceGroups                      = 64

	greetingNonceEnd = 2 + chacha20poly1305.NonceSizeX
)

type cookie [16]byte

// greeting is all that passes between two who have no session. It is sealed under
// a key of the room's, so it shows only that someone who has the secret once made it.
type greeting struct {
	Step, Turn uint8
	// KnowsYou says that the sender has a session with the run that it answers.
	KnowsYou bool
	Keys     roomkey.Public
	Instance uint64
	// Age is how long that instance has been running.
	Age time.Duration
	// Echo is the receiver's last Cookie. It shows that this is no replay, and that its source is not forged.
	Cookie, Echo cookie
}

func (g *greeting) from() run { return run{keys: g.Keys, instance: g.Instance} }

// doorstep keeps nothing of a stranger until a cookie has come back.
type doorstep struct {
	key    [32]byte
	closed bool
	// Those with a cookie have meters of their own, which no forged source can drain.
	unproven, proven [sourceGroups]pace.Meter
}

func (d *doorstep) hash(epoch time.Duration, way link.Endpoint) cookie {
	text, _ := way.Addr.AppendBinary(le.AppendUint64(nil, uint64(epoch))) // never fails
	mac := hmac.New(sha256.New, d.key[:])
	mac.Write(append(text, byte(way.Kind), way.Relay, way.Member, way.Seat))
	return cookie(mac.Sum(nil))
}

func (d *doorstep) cookie(now time.Duration, way link.Endpoint) cookie {
	return d.hash(now/cookieEpoch, way)
}

func (d *doorstep) isFresh(now time.Duration, way link.Endpoint, echo cookie) bool {
	latest, previous := d.cookie(now, way), d.hash(now/cookieEpoch-1, way)
	return hmac.Equal(echo[:], latest[:]) || hmac.Equal(echo[:], previous[:])
}

// allows counts an IPv6 network, and all that one member forwards, as one source.
func (d *doorstep) allows(now time.Duration, source link.Endpoint, proven bool) bool {
	network, _ := source.Addr.Addr().Prefix(min(source.Addr.Addr().BitLen(), 56)) // zero unless it is direct
	if source.Addr = netip.AddrPortFrom(network.Addr(), 0); source.Kind == link.Member {
		source.Seat = 0
	}
	meters := &d.unproven
	if proven {
		meters = &d.proven
	}
	return meters[d.hash(never, source)[0]%sourceGroups].Take(now, pace.Cost(1, greetingsPerSecond), pace.Cost(greetingBurst, greetingsPerSecond))
}

// sealGreeting fills in who we are, and returns the frame.
func (m *Mesh) sealGreeting(now time.Duration, way link.Endpoint, g greeting, body []byte) []byte {
	g.Keys, g.Instance, g.Age, g.Cookie = m.self.keys, m.self.instance, now, m.doorstep.cookie(now, way)
	plaintext, _ := binary.Append(nil, le, g) // its size is fixed
	frame := make([]byte, greetingNonceEnd)
	frame[0], frame[1] = version, typeGreeting
	rand.Read(frame[2:])
	return m.greetings.Seal(frame, frame[2:], append(plaintext, body...), []byte{version, typeGreeting})
}

// openGreeting is for the packet path, so that no junk gets as far as the queue.
func (m *Mesh) openGreeting(frame []byte) (plaintext []byte, ok bool) {
	sealed := frame[greetingNonceEnd:]
	plaintext, err := m.greetings.Open(sealed[:0], frame[2:greetingNonceEnd], sealed, frame[:2])
	return plaintext, err == nil
}

// Call greets an address at which a member may be.
func (m *Mesh) Call(now time.Duration, addr netip.AddrPort, manner link.Manner) {
	way := link.At(addr)
	if paths.Usable(addr) {
		m.sendAs(nil, way, append(m.control.next()[:frameStart], m.sealGreeting(now, way, greeting{Step: stepHello}, nil)...), manner)
	}
}

// hello answers another, or with nil begins.
func (m *Mesh) hello(now time.Duration, way link.Endpoint, answers *greeting) {
	g := greeting{Step: stepHello}
	if answers != nil {
		g.Turn, g.Echo, g.KnowsYou = answers.Turn+1, answers.Cookie, m.inSession(answers.from()) != nil
	}
	if answers == nil || answers.Turn < maxTurns {
		m.control.frame(way, m.sealGreeting(now, way, g, nil))
	}
}

// inSession returns the peer if it is that very run, and can be sent to.
func (m *Mesh) inSession(with run) *peer {
	if p := m.peer(with.keys.ID()); p.sendable() != nil && p.run == with {
		return p
	}
	return nil
}

func (m *Mesh) handleGreeting(now time.Duration, way link.Endpoint, plaintext []byte) (drop string) {
	var g greeting
	size, err := binary.Decode(plaintext, le, &g)
	body, fresh := plaintext[size:], m.doorstep.isFresh(now, way, g.Echo)
	switch {
	case err != nil:
		return dropMalformed
	case g.from() == m.self || m.doorstep.closed:
		return ""
	case !fresh && (g.Step != stepHello || way.Kind == link.Direct && !m.config.Direct):
		return dropReplayed
	case !m.doorstep.allows(now, way, fresh):
		return dropTooOften
	case !fresh:
		m.hello(now, way, &g)
	case g.Keys == m.self.keys && g.Step == stepHello:
		m.meetTwin(now, way, &g)
	case g.Step == stepFirst:
		return m.handleFirst(body)
	case g.Step == stepHello:
		m.handleHello(now, way, &g)
	default:
		return m.handleStep(now, &attempt{with: g.from(), way: way, echo: g.Cookie, born: now - g.Age}, g.Step, body)
	}
	return ""
}

// handleHello takes one that is fresh. Its keys are still only a claim.
func (m *Mesh) handleHello(now time.Duration, way link.Endpoint, g *greeting) {
	switch p := m.inSession(g.from()); {
	case p != nil && g.KnowsYou && way.IsRelay():
		m.control.signalOn(p, p.sendable(), way, kindPing, nil) // which shows each side the other's seat
	case p != nil && g.KnowsYou:
		if p.isMember() && way.Kind == link.Direct {
			p.paths.Knock(way)
		}
	case !m.initiates(g.Keys.ID()):
		m.hello(now, way, g)
	case p == nil || now-p.sendable().created >= maxCrossing:
		m.initiate(now, &attempt{with: g.from(), way: way, echo: g.Cookie, born: now - g.Age})
	}
}
