package secure

import (
	"bytes"
	"cmp"
	"slices"
	"time"

	"github.com/flynn/noise"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
)

// The handshake is Noise_KKpsk2_25519_AESGCM_SHA256: the hellos have told both static keys.
var suite = noise.NewCipherSuite(noise.DH25519, noise.CipherAESGCM, noise.HashSHA256)

const (
	prologue     = "ghostlan v2"
	flagEthernet = 1

	// The bodies of the two steps. Each Noise message holds a key, the flags and a tag.
	//
	//	initiation | sender's index 4 | Noise message |
	//	response   | sender's index 4 | receiver's index 4 | Noise message |
	noiseSize      = 32 + 1 + tagSize
	initiationSize = 4 + noiseSize
	responseSize   = 8 + noiseSize

	// A hello that knows nothing of a session this young may only have crossed its handshake.
	maxCrossing = time.Second
)

// attempt is one handshake on one way. Anyone with the secret can start one in any
// name, so it touches no peer until a frame has opened under its keys.
type attempt struct {
	with run
	// A first handshake goes in greetings. born is when the other side says that it started.
	way  link.Endpoint
	echo cookie
	born time.Duration
	// A rekey goes inside the session that it replaces, where nobody else can disturb it.
	rekeying *peer

	session *session
	retryAt time.Duration
	// The initiator has noise until the response. The responder repeats sent whenever received comes again.
	initiator      bool
	noise          *noise.HandshakeState
	sent, received []byte
	rivalry        rivalry
}

func (a *attempt) isOn(other *attempt) bool {
	return a.with == other.with && a.way == other.way && a.rekeying == other.rekeying
}

// initiates gives the lower ID that role, so that two handshakes never cross.
func (m *Mesh) initiates(other roomkey.ID) bool { return m.id.Compare(other) < 0 }

func (m *Mesh) newNoise(a *attempt) (*noise.HandshakeState, error) {
	ends := []run{a.with, m.self}
	if a.initiator {
		slices.Reverse(ends)
	}
	bound := []byte(prologue)
	for _, end := range ends {
		bound = le.AppendUint64(append(bound, end.keys[:]...), end.instance)
	}
	return noise.NewHandshakeState(noise.Config{
		CipherSuite: suite, Pattern: noise.HandshakeKK, Initiator: a.initiator, Prologue: bound, PresharedKey: m.config.Keys.Preshared, PresharedKeyPlacement: 2,
		StaticKeypair: noise.DHKey{Private: m.config.Self.Seed, Public: m.self.keys.Static()}, PeerStatic: a.with.keys.Static(),
	})
}

func (m *Mesh) ownFlags() []byte {
	if m.config.Ethernet {
		return []byte{flagEthernet}
	}
	return []byte{0}
}

func (m *Mesh) addAttempt(a *attempt) {
	if len(m.attempts) == maxAttempts { // there is one rekey at most for each peer
		oldest := m.attempts[slices.IndexFunc(m.attempts, func(a *attempt) bool { return a.rekeying == nil })]
		m.dropAttempts(func(a *attempt) bool { return a == oldest })
	}
	m.attempts = append(m.attempts, a)
	m.wake()
}

func (m *Mesh) dropAttempts(unwanted func(*attempt) bool) {
	m.attempts = slices.DeleteFunc(m.attempts, func(a *attempt) bool {
		drop := unwanted(a)
		if drop && !a.session.confirmed.Load() {
			m.withdraw(a.session)
		}
		return drop
	})
}

func (m *Mesh) driveAttempts(now time.Duration) (next time.Duration) {
	// A rekey is never given up while its keys are good: the other side may be using them already.
	m.dropAttempts(func(a *attempt) bool {
		age := now - a.session.created
		return age >= rejectAfterTime || age >= rekeyTimeout && a.rekeying == nil
	})
	next = never
	for _, a := range m.attempts {
		if a.initiator || a.rekeying == nil {
			next = handshakeTick
		}
		if a.initiator && now >= a.retryAt {
			m.repeat(now, a)
		}
	}
	return next
}

// repeat sends what the other side is to answer next.
func (m *Mesh) repeat(now time.Duration, a *attempt) {
	step := byte(stepResponse)
	if a.retryAt = now + retryInterval; a.initiator {
		step = stepInitiation
	}
	switch pinging := a.initiator && a.noise == nil; {
	case pinging && a.rekeying != nil:
		m.control.signalOn(a.rekeying, a.session, a.rekeying.way(), kindPing, nil)
	case pinging:
		m.control.signalOn(nil, a.session, a.way, kindPing, nil)
	case a.rekeying != nil:
		m.control.signal(a.rekeying, kindRekey, append([]byte{step}, a.sent...))
	default:
		m.control.frame(a.way, m.sealGreeting(now, a.way, greeting{Step: step, Echo: a.echo}, a.sent))
	}
}

func (m *Mesh) initiate(now time.Duration, a *attempt) {
	if slices.ContainsFunc(m.attempts, a.isOn) || m.isPinging(a.with) {
		return
	}
	var err error
	a.initiator, a.session = true, m.newSession(now)
	if a.noise, err = m.newNoise(a); err == nil {
		a.sent, _, _, err = a.noise.WriteMessage(le.AppendUint32(nil, a.session.localIndex), m.ownFlags())
	}
	if err == nil { // else the key is no point of the curve's main group
		m.addAttempt(a)
		m.repeat(now, a)
	}
}

// isPinging reports whether a handshake with that run is at its last step. Only one may
// be, or the two sides could disagree on which session is the newest.
func (m *Mesh) isPinging(with run) bool {
	return slices.ContainsFunc(m.attempts, func(a *attempt) bool { return a.with == with && a.initiator && a.noise == nil && a.rekeying == nil })
}

// handleStep takes an initiation or a response. heard says from whom, and by which way.
func (m *Mesh) handleStep(now time.Duration, heard *attempt, step byte, body []byte) (drop string) {
	switch initiates := m.initiates(heard.with.keys.ID()); {
	case step == stepInitiation && len(body) == initiationSize && !initiates:
		return m.handleInitiation(now, heard, body)
	case step == stepResponse && len(body) == responseSize && initiates:
		return m.handleResponse(now, heard, body)
	default:
		return dropMalformed
	}
}

func (m *Mesh) handleInitiation(now time.Duration, a *attempt, body []byte) (drop string) {
	if i := slices.IndexFunc(m.attempts, func(old *attempt) bool { return old.isOn(a) && bytes.Equal(old.received, body) }); i >= 0 {
		m.repeat(now, m.attempts[i])
		return ""
	}
	state, err := m.newNoise(a)
	if err != nil {
		return dropNotAuthentic
	}
	flags, _, _, err := state.ReadMessage(nil, body[4:])
	if err != nil {
		return dropNotAuthentic
	}
	a.session, a.received = m.newSession(now), body
	sent, inward, outward, err := state.WriteMessage(append(le.AppendUint32(nil, a.session.localIndex), body[:4]...), m.ownFlags())
	if err != nil {
		return dropNotAuthentic
	}
	a.sent = sent
	m.dropAttempts(a.isOn)
	m.addAttempt(a)
	m.useKeys(now, a, le.Uint32(body), flags, outward, inward)
	return ""
}

func (m *Mesh) handleResponse(now time.Duration, heard *attempt, body []byte) (drop string) {
	i := slices.IndexFunc(m.attempts, func(a *attempt) bool {
		return a.with == heard.with && a.noise != nil && a.session.localIndex == le.Uint32(body[4:])
	})
	if i < 0 || m.isPinging(heard.with) {
		return "" // it answers a repeat, or a handshake that is over
	}
	a := m.attempts[i]
	flags, outward, inward, err := a.noise.ReadMessage(nil, body[8:])
	if a.noise = nil; err != nil {
		m.dropAttempts(func(other *attempt) bool { return other == a }) // a failed read may have spoiled it
		return dropNotAuthentic
	}
	m.useKeys(now, a, le.Uint32(body), flags, outward, inward)
	return ""
}

func (m *Mesh) useKeys(now time.Duration, a *attempt, remoteIndex uint32, flags []byte, outward, inward *noise.CipherState) {
	s := a.session
	s.seal, s.open, s.remoteIndex, s.ethernet = newAEAD(outward), newAEAD(inward), remoteIndex, flags[0]&flagEthernet != 0
	s.peer.Store(cmp.Or(a.rekeying, m.inSession(a.with))) // whose packets may overtake the confirmation
	m.publish(s)
	m.repeat(now, a)
}

// confirm follows the first frame under a session, and returns its peer unless that must wait.
// Neither side sends traffic under new keys before this, so a rekey loses nothing whatever is lost.
func (m *Mesh) confirm(now time.Duration, s *session) *peer {
	i := slices.IndexFunc(m.attempts, func(a *attempt) bool { return a.session == s })
	if i < 0 {
		return nil
	}
	a := m.attempts[i]
	p := m.peer(a.with.keys.ID())
	if p != nil && p.run != a.with {
		if !m.mayReplace(now, p, a) {
			return nil
		}
		m.forget(p)
		p = nil
	}
	if p == nil {
		p = m.addPeer(now, a.with)
	}
	p.heard.Store(int64(now))
	s.peer.Store(p)
	s.confirmed.Store(true)
	p.current.Store(s)
	p.sessions = slices.Insert(p.sessions, 0, s)
	m.dropSessions(p, keptSessions)
	m.dropAttempts(func(other *attempt) bool { return other.with == a.with })
	if a.rekeying == nil {
		m.welcome(now, p, a.way)
	}
	return p
}

// welcome starts afresh with a peer that is new, or had forgotten us.
func (m *Mesh) welcome(now time.Duration, p *peer, way link.Endpoint) {
	p.contact, m.hasMet = way, true
	m.findSeats(now, p, way)
	if p.isMember() {
		p.paths.Adopt(now, way.WithSeat(0))
		p.gossip.restart()
	}
	m.admit(now)
	m.news.Met = append(m.news.Met, p.id)
}
