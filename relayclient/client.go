// Package relayclient is a member's talk with a ghost protocol v5 relay:
// finding it, joining a room, choosing an address, staying in, and getting
// back in after an outage. It never reads game data.
//
// Its errors say what failed, why and what to do, in a player's words.
package relayclient

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"net/netip"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/proxy"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/relayclient/internal/lookup"
)

// Conn sends datagrams without blocking. *net.UDPConn is one.
type Conn interface {
	WriteToUDPAddrPort(datagram []byte, to netip.AddrPort) (int, error)
}

// Relay says how to find a relay.
type Relay struct {
	// Address is HOST[:PORT].
	Address string
	// Fallback holds numeric addresses of the same relay.
	Fallback []netip.AddrPort
	// Resolvers are asked for the name once the system's resolver has failed.
	Resolvers []netip.AddrPort
	// ID, if set, is the relay's id from an invite: 16 hex digits.
	ID string
	// Key, if set, is the fingerprint of the key that the relay must prove: 24 hex digits, or AnyKey.
	// It beats the one in Memory. With neither, the first key that is proved is kept.
	Key string
	// Token is the access token, for a relay that asks for one.
	Token string
	// TLSPort is where to reach the relay when UDP is blocked. 0 means the port
	// that it has announced, or else one try of 443.
	TLSPort uint16
	// TLSPin, if set, is the SHA-256 hash that its certificate must have: 64 hex digits.
	// With ID and TLSPort but no pin, as from an invite, only an authority can vouch for it.
	TLSPin string
	// NoTLS keeps to UDP, and OnlyTLS to TLS.
	NoTLS, OnlyTLS bool
	// OverQUIC makes OnlyTLS keep to QUIC, and not to the WebSocket.
	OverQUIC bool
	// Proxy, if set, is tried first for the WebSocket.
	Proxy Proxy
}

// Proxy is an HTTP proxy's URL, and the hosts that are reached without it.
type Proxy = proxy.Setting

// Config says which room to join, and as whom.
type Config struct {
	Relay Relay
	// Room is a room code, or empty to have the relay assign one.
	Room string
	Name string
	// Secret, if not nil, makes the room private, and Room is then required. The
	// relay is told neither the secret nor Name.
	Secret []byte
	// KnowsSecret marks a host, or one who has met members under this secret,
	// and who therefore cannot have it wrong.
	KnowsSecret bool
	// Address is the only room address to accept, or the zero Addr for any.
	Address netip.Addr
	// Memory is from the last visit to this room, or zero.
	Memory Memory
	// Restore marks a membership that a restart interrupted. The client then
	// never gives up, as it otherwise does before its first success.
	Restore bool
	// Movable tells the relay that the caller knows others, and heeds Status.Draining.
	Movable bool
	// Events, if not nil, is the channel that Client.Events returns. Clients with one owner may share it.
	Events chan func()
}

// Memory is what to store between runs. It holds a secret.
type Memory struct {
	// Secret proves to Ghostlan's relay that a returning member is the same one.
	Secret    []byte     `json:"secret"`
	SessionID uint32     `json:"session_id"`
	Address   netip.Addr `json:"address"`
	// RelayAddress is the last address that answered, and RelayID its id.
	RelayAddress netip.AddrPort `json:"relay_address"`
	RelayID      string         `json:"relay_id"`
	// RelayKey is as in Status.
	RelayKey string `json:"relay_key,omitempty"`
	// RelayAliases are as in Status.
	RelayAliases []netip.AddrPort `json:"relay_aliases,omitempty"`
	// TLSPort and TLSPin are what the relay last announced.
	TLSPort uint16 `json:"tls_port,omitempty"`
	TLSPin  []byte `json:"tls_pin,omitempty"`
}

// Client is one membership. One goroutine owns it: it calls Start, passes on
// datagrams and Events, and calls Poll after each and when its time has come.
type Client struct {
	events  chan func()
	ended   chan struct{}
	ask     lookup.Func
	conn    StreamConn // nil if there is no fallback
	workers sync.WaitGroup

	machine   *machine
	lookups   map[*question]runningLookup
	streams   streams
	steppedAt time.Time
}

type runningLookup struct {
	serial int
	cancel context.CancelFunc
}

// New returns a client that sends on conn. The caller passes what conn
// receives to Handle. If conn is a StreamConn, the client can fall back to TLS.
func New(conn Conn, config Config) (*Client, error) {
	var seed [32]byte
	rand.Read(seed[:])
	streamConn, canStream := conn.(StreamConn)
	config.Relay.NoTLS = config.Relay.NoTLS || !canStream && conn != nil
	m, err := newMachine(conn, config, seed)
	if err != nil {
		return nil, err
	}
	return &Client{
		events: cmp.Or(config.Events, make(chan func())), ended: make(chan struct{}), ask: lookup.Ask,
		machine: m, lookups: map[*question]runningLookup{},
		conn: streamConn, streams: streams{running: map[*stream]*runningStream{}},
	}, nil
}

// Start begins to join the room. Stop must follow.
func (c *Client) Start() { c.step(c.machine.start) }

// Events brings the results of lookups and streams, for the owner to call.
func (c *Client) Events() <-chan func() { return c.events }

// Poll runs the timers, and returns when it is next due. changed means that Status has,
// in more than its RTT and TLSDrops. Once the first join has failed, it returns why.
func (c *Client) Poll() (next time.Time, changed bool, err error) {
	c.step(c.machine.tick)
	return c.machine.deadline(), c.machine.takeChange(), c.machine.failure
}

// Stop leaves the room, and returns when every stream has closed.
func (c *Client) Stop() {
	c.Leave()
	c.Wait()
}

// Leave is Stop without the wait.
func (c *Client) Leave() {
	c.step(func(time.Time) { c.machine.stop(nil) })
	close(c.ended)
}

// Wait is the rest of Stop, for any goroutine.
func (c *Client) Wait() { c.workers.Wait() }

// Datagram is one that the Conn has received.
type Datagram struct {
	From netip.AddrPort
	Data []byte
}

// Inbox carries datagrams from the goroutine that reads them to the client's owner.
type Inbox chan Datagram

// NewInbox returns one that holds 1024.
func NewInbox() Inbox { return make(Inbox, 1024) }

// Put never blocks. It keeps a copy, or reports false if the inbox is full.
func (i Inbox) Put(from netip.AddrPort, datagram []byte) bool {
	select {
	case i <- Datagram{from, bytes.Clone(datagram)}:
		return true
	default:
		return false
	}
}

// Run owns a client for a caller who has nothing else to drive. It stays in the room
// until ctx ends, and returns an error only if the first join fails.
func (c *Client) Run(ctx context.Context, received Inbox, changed func(Status)) error {
	c.Start()
	defer c.Stop()
	for timer := time.NewTimer(0); ctx.Err() == nil; {
		select {
		case <-ctx.Done():
		case d := <-received:
			c.Handle(d.From, d.Data)
		case event := <-c.events:
			event()
		case <-timer.C:
		}
		next, news, err := c.Poll()
		if c.machine.phase == stopped {
			return err
		} else if news && changed != nil {
			changed(c.Status())
		}
		timer.Reset(time.Until(next))
	}
	return nil
}

// Handle takes a received datagram. Any that is not from the relay is ignored.
func (c *Client) Handle(from netip.AddrPort, datagram []byte) {
	c.step(func(now time.Time) { c.machine.handle(now, from, datagram) })
}

// Seal returns a Game datagram as the relay takes it from this member, in buf's memory if that is large enough.
// Any goroutine may call it.
func (c *Client) Seal(buf, datagram []byte) []byte {
	sealed, _ := c.machine.keys.Seal(buf[:0], datagram, false)
	return sealed
}

// Admits reports whether a Game datagram that bears the relay's address is to be believed. Any goroutine may call it.
func (c *Client) Admits(datagram []byte) bool { return c.machine.keys.Admits(ghost.TypeGame, datagram) }

// Refresh asks for the member list now, as is due on hearing an unknown sender.
// It sends at most ten queries a second.
func (c *Client) Refresh() { c.step(c.machine.refresh) }

// NetworkChanged cuts short any wait before the next try. It is cheap, and may
// be called on a mere suspicion: a run of calls brings only a few early tries.
func (c *Client) NetworkChanged() { c.step(c.machine.networkChanged) }

// Status returns the current state. Its Members must not be modified.
func (c *Client) Status() Status {
	// Whoever asks first after a freeze or a sleep must not be told what was true before it.
	if now := time.Now(); c.machine.connected && (c.slept(now) || !now.Before(c.machine.lostAt())) {
		c.step(c.machine.catchUp)
	}
	status := c.machine.status()
	status.TLSDrops = c.streams.drops()
	return status
}

// Memory returns what a later Config should be given.
func (c *Client) Memory() Memory { return c.machine.memory }

// post has the owner feed the machine an event, unless the client has stopped.
func (c *Client) post(event func(now time.Time)) {
	select {
	case c.events <- func() { c.step(event) }:
	case <-c.ended:
	}
}

// slept reports whether the wall clock has run on since the last step while
// the monotonic one stood still, as it does in a suspended Linux machine.
func (c *Client) slept(now time.Time) bool {
	return !c.steppedAt.IsZero() && now.Round(0).Sub(c.steppedAt.Round(0))-now.Sub(c.steppedAt) >= lostAfter
}

// step feeds the machine one event and carries out what it then wants.
func (c *Client) step(event func(now time.Time)) {
	if c.machine.phase == stopped {
		return
	}
	now := time.Now()
	if c.slept(now) {
		c.machine.woke(now)
	}
	c.steppedAt = now
	event(now)
	c.syncLookups()
	c.syncStreams()
}

// syncLookups starts the lookups that the machine awaits and cancels the rest.
// One that hangs keeps its entry, so no second is started beside it.
func (c *Client) syncLookups() {
	for q, running := range c.lookups {
		if !q.awaited || q.serial != running.serial {
			running.cancel()
		}
	}
	for _, q := range c.machine.finder.questions {
		if _, running := c.lookups[q]; running || !q.awaited {
			continue
		}
		ctx, cancel := context.WithCancel(context.Background())
		c.lookups[q] = runningLookup{serial: q.serial, cancel: cancel}
		resolver, host := q.resolver, q.host
		go func() {
			defer cancel()
			err := c.ask(ctx, resolver, host, func(addrs []netip.Addr) {
				c.post(func(now time.Time) { c.machine.resolved(now, q, addrs) })
			})
			c.post(func(now time.Time) {
				delete(c.lookups, q)
				if ctx.Err() == nil {
					c.machine.finder.concluded(now, q, err)
				}
			})
		}()
	}
}
