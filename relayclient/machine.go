package relayclient

import (
	"crypto/ed25519"
	"errors"
	"fmt"
	"math/rand/v2"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

type phase uint8

// A membership goes down this list, and back up when something is lost.
const (
	searching phase = iota // for an address that answers as the relay
	joining                // until the relay gives us a session id
	verifying              // until a member list shows that our address is ours
	joined
	browsing // instead of joining, when only the lobby list is wanted
	stopped
)

// machine is the protocol. Datagrams and the time go in; datagrams, lookups to
// run and the next deadline come out. It never reads a clock or blocks.
type machine struct {
	config  Config
	random  *rand.Rand
	key     ed25519.PrivateKey
	roomKey ed25519.PrivateKey // nil in an open room
	keys    *seal.Keys
	joins   uint32 // counts handshakes
	finder  *finder
	relay   *remote // nil until one is found
	memory  Memory  // its Address and SessionID are those of the last confirmed membership

	phase     phase
	connected bool
	// persistent is set once there has been a membership: we never give up then.
	persistent  bool
	outageStart time.Time
	wakeAt      time.Time
	// heard is when the relay last answered a request that only members get answers to.
	heard       time.Time
	keepaliveAt time.Time
	queriedAt   time.Time
	// askedAt is when Ghostlan's relay was sent the oldest request that it has not answered, or zero.
	askedAt time.Time
	nudges  nudges
	rescue  rescue
	homing  homing
	contest contest
	second  secondLine

	room        string
	sessionID   uint32
	privateTwin bool
	join        joinState
	plain       plainState
	addresses   addressPicker
	roster      roster
	// rosterInDoubt is set from a query until a member list comes.
	rosterInDoubt bool
	lobby         *ghost.Rooms // not nil when browsing is the aim
	surveying     bool         // the search is the aim

	activity string
	problem  error
	failure  error
	changed  bool
}

func newMachine(conn Conn, config Config, seed [32]byte) (*machine, error) {
	endpoint, id, err := checkConfig(config)
	if err != nil {
		return nil, fault.Wrap(fault.BadUsage, "", err)
	}
	source := rand.NewChaCha8(seed)
	m := &machine{config: config, random: rand.New(source), memory: config.Memory, room: config.Room, persistent: config.Restore}
	if len(m.memory.Secret) != ed25519.SeedSize {
		m.memory.Secret = make([]byte, ed25519.SeedSize)
		_, _ = source.Read(m.memory.Secret) // never fails
	}
	m.key = ed25519.NewKeyFromSeed(m.memory.Secret)
	if config.Secret != nil {
		m.roomKey, m.config.Name = roomkey.Derive(config.Secret, config.Room).Relay, roomkey.Marker
	}
	m.addresses = newAddressPicker(m.random, config.Address, m.memory.Address)
	m.plain.remember(m.memory.SessionID)

	m.finder = newFinder(conn, m.random, endpoint, config.Relay)
	if m.finder.tls, err = newTLSAccess(config, endpoint.Host); err != nil {
		return nil, fault.Wrap(fault.BadUsage, "", err)
	}
	m.finder.id, m.finder.mustExtend = id, id != ghost.RelayID{}
	// A restored membership knows the relay better than the invite that began it.
	if remembered, err := ghost.ParseRelayID(m.memory.RelayID); err == nil && m.memory.RelayID != "" && (config.Restore || !m.finder.knowsID()) {
		m.finder.id, m.finder.mustExtend = remembered, config.Restore
	}
	if m.finder.key, err = expectedKey(config, endpoint); err != nil {
		return nil, fault.Wrap(fault.BadUsage, "", err)
	}
	m.keys = new(seal.Keys)
	if carrier, ok := conn.(interface{ Keys() *seal.Keys }); ok {
		m.keys = carrier.Keys()
	}
	if m.keys.Reset(); m.finder.knowsKey() {
		m.keys.Require(m.roomKey != nil)
	}
	return m, nil
}

func checkConfig(config Config) (endpoint hostport.Endpoint, id ghost.RelayID, err error) {
	if endpoint, err = hostport.Parse(config.Relay.Address, ghost.DefaultPort); err != nil {
		return endpoint, id, fmt.Errorf("the relay %w", err)
	}
	addr, numeric := endpoint.Numeric()
	switch {
	case numeric && !usable(addr.Addr()):
		err = fmt.Errorf("the relay %s is inside the room's own network: use its home or public address", endpoint)
	case config.Relay.OnlyTLS && config.Relay.NoTLS:
		err = errors.New("the link to the relay is to be TLS, but its TLS port is off: change one of the two")
	case config.Room != "" && !ghost.ValidRoom(config.Room):
		err = fmt.Errorf("%q is not a room code: use up to %d of A-Z and 0-9", config.Room, ghost.MaxRoomLength)
	case config.Secret != nil && (config.Room == "" || len(config.Secret) != roomkey.SecretSize):
		err = fmt.Errorf("a private room needs a code and a secret of %d bytes: give both, or an invite", roomkey.SecretSize)
	case len(config.Name) > ghost.MaxNameLength:
		err = fmt.Errorf("the name %q is too long: use up to %d characters", config.Name, ghost.MaxNameLength)
	case config.Address.IsValid() && !subnet.IsMember(config.Address):
		err = fmt.Errorf("%s is not a room address: use 10.80.0.1 to 10.80.0.254", config.Address)
	default:
		id, err = ghost.ParseRelayID(config.Relay.ID)
	}
	return endpoint, id, err
}

func (m *machine) start(now time.Time) {
	m.outageStart = now
	m.search(now)
}

func (m *machine) search(now time.Time) {
	m.phase = searching
	m.interrupt(now, "looking for relay "+m.finder.relay.String())
	m.finder.begin(now, m.outageStart, m.memory.RelayAddress, m.relay)
	if m.rescue.link != nil {
		m.finder.adoptDial(now, m.rescue.link)
	}
	m.endSilence()
	m.endContest()
	m.finder.tick(now)
}

// interrupt notes that traffic cannot flow, and what we are doing about it.
func (m *machine) interrupt(now time.Time, activity string) {
	if m.connected {
		m.outageStart = now
	}
	m.changed = m.changed || m.connected || m.activity != activity
	m.connected, m.activity = false, activity
}

func (m *machine) found(now time.Time, link *remote) {
	m.finder.end(link.addr.Addr())
	if m.memory.RelayAddress != link.addr {
		m.memory.RelayAliases = nil
	}
	m.use(now, link)
	m.noteAliases()
	m.plain.hellosLeft = upgradeHellos
	if m.lobby != nil {
		m.beginBrowsing(now)
		return
	}
	m.beginJoin(now, now)
}

// noteRelay records the relay that has just answered.
func (m *machine) noteRelay() {
	if !m.relay.believed() {
		m.finder.mustExtend = true
		return
	}
	if id, key := m.relay.id.String(), m.finder.key.String(); m.memory.RelayAddress != m.relay.addr || m.memory.RelayID != id || m.memory.RelayKey != key {
		m.memory.RelayAddress, m.memory.RelayID, m.memory.RelayKey, m.changed = m.relay.addr, id, key, true
	}
	m.finder.id, m.finder.mustExtend = m.relay.id, m.relay.extended

	access, port := &m.finder.tls, m.relay.info.TLSPort
	if m.relay.stream != nil {
		port = m.relay.stream.target.Addr.Port() // a forwarded port differs from the one that the relay knows
	}
	access.mayGuess = false
	if access.takeAnnouncement(port, m.relay.info.TLSPin) {
		m.memory.TLSPort, m.memory.TLSPin, m.changed = port, pinBytes(access.announcedPin), true
	}
}

// resolved takes part of a resolver's answer, which may come after the search has ended.
func (m *machine) resolved(now time.Time, q *question, addrs []netip.Addr) {
	if m.finder.resolved(now, q, addrs); m.phase != searching && m.relay != nil {
		m.noteAliases()
	}
}

func (m *machine) noteAliases() {
	if aliases := m.finder.aliases(m.relay.addr); len(aliases) > 0 && !slices.Equal(aliases, m.memory.RelayAliases) {
		m.memory.RelayAliases, m.changed = aliases, true
	}
}

// setback ends a first join with err. Later on it only reports it, and returns
// true to say that the caller should try again.
func (m *machine) setback(err error) bool {
	if !m.persistent {
		m.stop(err)
		return false
	}
	expected := fault.Is(m.problem, fault.RoomClosed) && fault.Is(err, fault.NoAnswer)
	if m.problem == nil || m.problem.Error() != err.Error() && !expected {
		m.problem, m.changed = err, true
	}
	return true
}

func (m *machine) stop(failure error) {
	if m.phase == stopped {
		return
	}
	if m.relay != nil && m.lobby == nil {
		m.leave()
	}
	m.finder.end(netip.Addr{})
	m.phase, m.connected, m.failure, m.changed = stopped, false, failure, true
}

// leave sends Leave twice, since nothing acknowledges it.
func (m *machine) leave() {
	links := []*remote{m.relay}
	if m.homing.moving() {
		links = append(links, m.homing.other)
	}
	for _, link := range links {
		leave := ghost.Empty(ghost.TypeLeave)
		if link.extended {
			leave = ghost.ExtLeave{Cookie: link.cookie}.Encode(m.key)
		}
		link.sendBare(leave)
		link.sendBare(leave)
	}
}

func (m *machine) deadline() time.Time {
	if m.phase == searching {
		return m.finder.deadline()
	}
	return earliest(earliest(earliest(m.wakeAt, m.lostAt()), m.homing.retryAt), m.contest.probeAt)
}

func (m *machine) tick(now time.Time) {
	if m.surveying {
		m.survey()
	}
	switch {
	case m.phase == stopped || now.Before(m.deadline()):
	case m.phase == searching && now.Before(m.finder.ends):
		m.finder.tick(now)
	case m.phase == searching:
		if m.setback(m.finder.explain()) {
			m.search(now)
		}
	case !now.Before(m.lostAt()):
		m.lose(now)
	case m.rescued(now):
	case due(m.homing.retryAt, now):
		m.sendMove(now)
	case due(m.contest.probeAt, now):
		m.driveContest(now)
	case m.phase == browsing:
		m.browse(now)
	case m.phase == joining:
		m.sendJoin(now)
	default:
		m.keepAlive(now)
	}
}

func (m *machine) handle(now time.Time, from netip.AddrPort, datagram []byte) {
	m.catchUp(now)
	t, payload, err := ghost.Split(datagram)
	switch {
	case err != nil || m.phase == stopped:
	case m.foreign(now, m.finder.remote(from), t, payload):
	case m.phase == searching:
		if c := m.finder.handle(now, from, t, payload); c != nil && !m.surveying {
			m.found(now, &c.remote)
		}
	case !udp.SameEndpoint(from, m.relay.addr):
	case m.relay.stream != nil:
		m.handleOther(now, t, datagram, payload)
	default:
		m.handleRelay(now, t, datagram, payload)
	}
}

// handleRelay takes what has come over the link in use.
func (m *machine) handleRelay(now time.Time, t ghost.Type, datagram, payload []byte) {
	switch {
	case m.phase == browsing:
		m.handleLobby(t, payload)
	case m.relay.session != nil:
		m.handleKeyed(now, t, datagram, payload)
	case t == ghost.TypeExtInfo:
		m.handleInfo(now, payload)
	case m.relay.extended && t == ghost.TypeExtJoinReply:
		m.handleVerdict(now, datagram)
	case m.relay.hasKey(): // it has yet to prove that
	case t == ghost.TypeSessionReply:
		m.handleSessions(now, payload)
	case m.relay.extended && t == ghost.TypeExtShutdown:
		m.handleShutdown(now, payload)
	case !m.relay.extended:
		m.handlePlain(now, t, payload)
	}
}

func (m *machine) refresh(now time.Time) {
	if m.phase == joined && now.Sub(m.queriedAt) >= refreshInterval {
		m.query(now)
	}
}
