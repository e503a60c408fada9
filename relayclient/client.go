// Package relayclient is a member's talk with a ghost protocol v5 relay:
// finding it, joining a room, choosing an address, staying in, and getting
// back in after an outage. It never reads game data.
//
// Its errors say what failed, why and what to do, in a player's words.
package relayclient

import (
	"context"
	"crypto/rand"
	"net/netip"
	"sync"
	"time"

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
	// Token is the access token, for a relay that asks for one.
	Token string
	// TLSPort is where to reach the relay when UDP is blocked. 0 means the port
	// that it has announced, or else 443.
	TLSPort uint16
	// TLSPin, if set, is the SHA-256 hash that its certificate must have: 64 hex digits.
	TLSPin string
	// NoTLS turns the fallback off.
	NoTLS bool
}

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
	// RelayAliases are as in Status.
	RelayAliases []netip.AddrPort `json:"relay_aliases,omitempty"`
}

// Member is another member of the room.
type Member struct {
	SessionID uint32
	// Name is safe to print.
	Name string
	// Marked means that it claims to be a member of a private room.
	Marked bool
	// Address is the zero Addr unless it is a room address that is this member's alone.
	Address netip.Addr
}

// The values of Status.Link.
const (
	LinkUDP = "udp"
	LinkTLS = "tls"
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

	RelayAddress netip.AddrPort
	// RelayAliases are the other addresses that DNS gave along with RelayAddress.
	RelayAliases []netip.AddrPort
	// RelaySource is where RelayAddress came from: "numeric", "system_dns",
	// "cache", "fallback" or "resolver".
	RelaySource string
	// RelayID is empty for a relay without Ghostlan's extensions.
	RelayID string
	// Link is how the relay is reached: LinkUDP or LinkTLS.
	Link string
	// Observed is our UDP address as the relay sees it. It is zero on a plain
	// relay, over TLS, and while we are not connected.
	Observed netip.AddrPort
	// TLSPort and TLSPin are what an invite should carry: those of Config if it
	// has them, else those that the relay announced. Either may be zero.
	TLSPort uint16
	TLSPin  []byte
	// RTT is the smoothed round trip to the relay, or 0 if it is unknown.
	RTT time.Duration
}

// Client is one membership. Its methods are safe for concurrent use.
type Client struct {
	changed chan struct{}
	ended   chan struct{}
	ask     lookup.Func

	mu      sync.Mutex
	machine *machine
	timer   *time.Timer // nil unless Run is running
	lookups map[*question]runningLookup
}

type runningLookup struct {
	serial int
	cancel context.CancelFunc
}

// New returns a client that sends on conn. The caller passes what conn
// receives to Handle.
func New(conn Conn, config Config) (*Client, error) {
	var seed [32]byte
	rand.Read(seed[:])
	m, err := newMachine(conn, config, seed)
	if err != nil {
		return nil, err
	}
	return &Client{
		changed: make(chan struct{}, 1), ended: make(chan struct{}), ask: lookup.Ask,
		machine: m, lookups: map[*question]runningLookup{},
	}, nil
}

// Run joins the room and stays until ctx ends; then it leaves, and returns nil.
// It returns an error only if the first join fails. Call it once.
func (c *Client) Run(ctx context.Context) error {
	c.mu.Lock()
	c.timer = time.AfterFunc(time.Hour, func() { c.step(c.machine.tick) })
	c.mu.Unlock()
	c.step(c.machine.start)
	select {
	case <-ctx.Done():
		c.step(func(time.Time) { c.machine.stop(nil) })
	case <-c.ended:
	}
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.failure
}

// Handle takes a received datagram. Any that is not from the relay is ignored.
func (c *Client) Handle(from netip.AddrPort, datagram []byte) {
	c.step(func(now time.Time) { c.machine.handle(now, from, datagram) })
}

// Refresh asks for the member list now, as is due on hearing an unknown sender.
// It sends at most ten queries a second.
func (c *Client) Refresh() { c.step(c.machine.refresh) }

// NetworkChanged cuts short any wait before the next try.
func (c *Client) NetworkChanged() { c.step(c.machine.networkChanged) }

// Changed signals that Status has changed in more than its RTT.
func (c *Client) Changed() <-chan struct{} { return c.changed }

// Status returns the current state. Its Members must not be modified.
func (c *Client) Status() Status {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.status()
}

// Memory returns what a later Config should be given.
func (c *Client) Memory() Memory {
	c.mu.Lock()
	defer c.mu.Unlock()
	return c.machine.memory
}

// step feeds the machine one event and carries out what it then wants.
func (c *Client) step(event func(now time.Time)) {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.timer == nil {
		return
	}
	now := time.Now()
	event(now)
	c.syncLookups()
	if c.machine.takeChange() {
		select {
		case c.changed <- struct{}{}:
		default:
		}
	}
	if c.machine.phase == stopped {
		c.timer.Stop()
		c.timer = nil
		close(c.ended)
		return
	}
	c.timer.Reset(c.machine.deadline().Sub(now))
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
				c.step(func(now time.Time) { c.machine.resolved(now, q, addrs) })
			})
			c.step(func(now time.Time) {
				delete(c.lookups, q)
				if ctx.Err() == nil {
					c.machine.finder.concluded(now, q, err)
				}
			})
		}()
	}
}
