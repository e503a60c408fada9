// Package bots loads a relay with simulated players. Many bots share a socket,
// each at a local address of its own, so the load costs little to make.
package bots

import (
	"crypto/ed25519"
	"crypto/rand"
	"fmt"
	"net/netip"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	maxMembers = 1 << 16
	maxSockets = 128

	joinTimeout = time.Minute
	// Joins and leaves go in waves that are within a relay's default limits.
	waveSize     = 16
	waveInterval = 8 * time.Millisecond
	retryAfter   = 250 * time.Millisecond
)

// Config describes a crowd.
type Config struct {
	Relay netip.AddrPort
	// Sources are addresses that this machine may send from, and receives at.
	Sources           netip.Prefix
	Members, RoomSize int
	Token             string
	// Echo is for a forwarder that has no rooms and returns what it gets.
	Echo bool
}

type bot struct {
	index  int
	local  netip.Addr
	line   *line
	key    ed25519.PrivateKey
	room   string
	number uint8 // of its room address
	next   *bot  // the room-mate that it sends to

	info    atomic.Pointer[ghost.ExtInfo]
	offer   atomic.Pointer[seal.Offer]
	session atomic.Pointer[seal.Session]
	verdict atomic.Pointer[ghost.Verdict]
	sent    uint32 // owned by the sender
	arrived uint32 // owned by the reader that its packets come to
}

// line is a socket, and the bots on it.
type line struct {
	socket *udp.Socket
	writer *udp.Writer
	bots   map[netip.Addr]*bot
}

// Crowd is a number of bots. Its methods are for one goroutine.
type Crowd struct {
	config  Config
	bots    []*bot
	lines   []*line
	outbox  outbox
	readers sync.WaitGroup
	start   time.Time
	tally   atomic.Pointer[tally]
	// progress wakes a sender that waits for arrivals.
	progress chan struct{}
}

// Open makes the sockets, in the caller's network namespace, and sends nothing.
func Open(config Config) (*Crowd, error) {
	sources := addresses(config.Sources, config.Members)
	switch {
	case config.Members < 2 || config.Members > maxMembers || config.RoomSize < 2 || config.RoomSize > ghost.MaxMembers:
		return nil, fmt.Errorf("use 2 to %d members, in rooms of 2 to %d", maxMembers, ghost.MaxMembers)
	case len(sources)*maxSockets < config.Members:
		return nil, fmt.Errorf("%v is too few sources: use an address for every %d members", config.Sources, maxSockets)
	}
	c := &Crowd{config: config, start: time.Now(), progress: make(chan struct{}, 1)}
	c.tally.Store(new(tally))
	rooms := rand.Text()[:3] // so that an earlier run's members are not in the way
	for i := range config.Members {
		if i%len(sources) == 0 {
			socket, err := udp.Listen(netip.AddrPort{})
			if err != nil {
				c.closeLines()
				return nil, err
			}
			c.lines = append(c.lines, &line{socket: socket, writer: socket.NewWriter(), bots: map[netip.Addr]*bot{}})
		}
		b := &bot{
			index: i, local: sources[i%len(sources)], line: c.lines[len(c.lines)-1],
			room: fmt.Sprint(rooms, i/config.RoomSize), number: uint8(1 + i%config.RoomSize),
		}
		_, b.key, _ = ed25519.GenerateKey(nil) // never fails
		b.line.bots[b.local], c.bots = b, append(c.bots, b)
	}
	for i, b := range c.bots {
		first := i - i%config.RoomSize
		b.next = c.bots[first+(i+1-first)%min(config.RoomSize, len(c.bots)-first)]
	}
	for _, l := range c.lines {
		c.readers.Go(func() { c.read(l) })
	}
	return c, nil
}

func addresses(prefix netip.Prefix, most int) (list []netip.Addr) {
	for addr := prefix.Addr(); prefix.Contains(addr) && len(list) < most; addr = addr.Next() {
		list = append(list, addr)
	}
	return list
}

// Join returns once every bot is in its room.
func (c *Crowd) Join() error {
	deadline := time.Now().Add(joinTimeout)
	for waiting := c.bots; len(waiting) > 0 && !c.config.Echo; time.Sleep(retryAfter) {
		var still []*bot
		for _, b := range waiting {
			switch verdict := b.verdict.Load(); {
			case verdict == nil || *verdict == ghost.RefusedStaleCookie:
				still = append(still, b)
			case *verdict != ghost.Accepted:
				return fmt.Errorf("the relay refused bot %d with verdict %d: see docs/protocol.md, and raise its limits", b.index, *verdict)
			}
		}
		if waiting = still; time.Now().After(deadline) || c.outbox.err != nil {
			return fmt.Errorf("%d bots had no answer (last error in sending: %v): check the relay's address and the sources", len(waiting), c.outbox.err) //nolint:errorlint // it may be nil
		}
		// The cookies also keep those alive who have joined.
		c.inWaves(c.bots, func(*bot) []byte { return hello })
		c.inWaves(waiting, func(b *bot) []byte {
			join := ghost.Join{Version: ghost.Version, Room: b.room, Name: fmt.Sprint("bot", b.index), Address: subnet.Host(b.number)}
			return ghost.ExtJoin{Cookie: b.lastCookie(), Join: join, Token: c.config.Token, Offer: b.handshake()}.Encode(b.key, nil)
		})
	}
	return nil
}

func (b *bot) lastCookie() ghost.Cookie {
	if info := b.info.Load(); info != nil {
		return info.Cookie
	}
	return ghost.Cookie{}
}

// handshake takes any key, since a bot is there only to cost the relay what a player does.
func (b *bot) handshake() ghost.Handshake {
	if info := b.info.Load(); info != nil && b.offer.Load() == nil {
		var ephemeral seal.Secret
		rand.Read(ephemeral[:])
		if offer, err := seal.NewOffer(info.Key, ghost.MemberKey(b.key[ed25519.SeedSize:]), ephemeral); err == nil { // it fails for no key
			b.offer.Store(offer)
		}
	}
	if offer := b.offer.Load(); offer != nil {
		return offer.Message
	}
	return ghost.Handshake{}
}

func (c *Crowd) inWaves(bots []*bot, datagram func(*bot) []byte) {
	for i, b := range bots {
		if c.send(b, datagram(b)); i%waveSize == waveSize-1 {
			c.outbox.flush()
			time.Sleep(waveInterval)
		}
	}
	c.outbox.flush()
}

// Close makes the bots leave, and closes their sockets.
func (c *Crowd) Close() {
	if !c.config.Echo {
		c.inWaves(c.bots, func(b *bot) []byte { return ghost.ExtLeave{Cookie: b.lastCookie()}.Encode(b.key) })
	}
	c.closeLines()
}

func (c *Crowd) closeLines() {
	for _, l := range c.lines {
		_ = l.socket.Close()
	}
	c.readers.Wait()
}
