// Package dht finds a room's other members on the BitTorrent Mainline DHT, as a
// read-only guest (BEP 5, 42 and 43). Everyone announces under a hash of the
// room's key and the hour, and looks there for the others. What it finds are
// hints from strangers, which only a handshake can prove.
package dht

import (
	"bytes"
	"cmp"
	"context"
	"crypto/rand"
	"log/slog"
	"net"
	"net/netip"
	"reflect"
	"strconv"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
)

const (
	// MaxRouters is how many of Config.Routers are used.
	MaxRouters = 8
	// queueLength holds the answers to all the queries that can be out at once.
	queueLength = 128
	resolveTime = 5 * time.Second
)

// Config describes the room and the socket.
type Config struct {
	// Key is the secret behind the hashes and the marks.
	Key []byte
	// Routers holds nodes to start from, as HOST:PORT.
	Routers []string
	// Nodes is Snapshot.Nodes from an earlier run.
	Nodes []netip.AddrPort
	// Send sends from the socket.
	Send func(datagram []byte, to netip.AddrPort)
	// Resolve is the system's resolver if nil.
	Resolve func(ctx context.Context, host string) []netip.Addr
	// Changed says that there is a new Snapshot. It must not block.
	Changed func()
	Log     *slog.Logger
}

type datagram struct {
	addr    netip.AddrPort
	payload []byte
}

// Client keeps a Snapshot up to date. Its methods may be called from any goroutine, and only Run blocks.
type Client struct {
	config   Config
	began    time.Time
	inbox    chan datagram
	work     chan struct{}
	strays   atomic.Uint64
	snapshot atomic.Pointer[Snapshot]

	mu      sync.Mutex
	machine *machine
}

// New returns a Client at Rest.
func New(config Config) *Client {
	config.Log = cmp.Or(config.Log, slog.New(slog.DiscardHandler))
	if config.Changed == nil {
		config.Changed = func() {}
	}
	if config.Resolve == nil {
		config.Resolve = localnet.Resolve
	}
	var seed [32]byte
	_, _ = rand.Read(seed[:]) // it never fails
	c := &Client{
		config: config, began: time.Now(), machine: newMachine(config.Key, config.Nodes, seed),
		inbox: make(chan datagram, queueLength), work: make(chan struct{}, 1),
	}
	c.snapshot.Store(new(c.machine.snapshot()))
	return c
}

// Run does the work until ctx ends.
func (c *Client) Run(ctx context.Context) {
	var resolvers sync.WaitGroup
	defer resolvers.Wait()
	timer := time.NewTimer(0)
	defer timer.Stop()
	for {
		var in datagram
		select {
		case <-ctx.Done():
			return
		case in = <-c.inbox:
		case <-c.work:
		case <-timer.C:
		}
		var out output
		c.update(func(m *machine) {
			if in.payload != nil && !m.handle(in.addr, in.payload) {
				c.strays.Add(1)
			}
			out = m.step()
		})
		timer.Reset(out.wait)
		for _, d := range out.datagrams {
			c.config.Send(d.payload, d.addr)
		}
		if out.resolve {
			for i, router := range c.config.Routers[:min(len(c.config.Routers), MaxRouters)] {
				resolvers.Go(func() { c.resolve(ctx, i, router) })
			}
		}
	}
}

func (c *Client) resolve(ctx context.Context, index int, router string) {
	host, service, _ := net.SplitHostPort(router)
	port, err := strconv.ParseUint(service, 10, 16)
	if err != nil {
		c.config.Log.Warn("a DHT router is not HOST:PORT", "router", router)
		return
	}
	literal, err := netip.ParseAddr(host)
	addrs := []netip.Addr{literal}
	if err != nil {
		ctx, cancel := context.WithTimeout(ctx, resolveTime)
		defer cancel()
		addrs = c.config.Resolve(ctx, host)
	}
	c.tell(func(m *machine) { m.setRouter(index, addrs, uint16(port)) })
}

// Handle takes a datagram that begins with 'd'. It keeps a copy.
func (c *Client) Handle(from netip.AddrPort, payload []byte) {
	if len(payload) == 0 || len(payload) > maxDatagram {
		c.strays.Add(1)
		return
	}
	select {
	case c.inbox <- datagram{netip.AddrPortFrom(from.Addr().Unmap(), from.Port()), bytes.Clone(payload)}:
	default:
		c.strays.Add(1)
	}
}

// Strays counts the datagrams that answered no query of ours, or found the queue full.
func (c *Client) Strays() uint64 { return c.strays.Load() }

// SetRole says how hard to look. A change of role also counts as Stir.
func (c *Client) SetRole(role Role) { c.tell(func(m *machine) { m.setRole(role) }) }

// Stir says that the room's members have changed, so its stillness begins anew.
func (c *Client) Stir() { c.tell((*machine).stir) }

// NetworkChanged has our address observed and announced again.
func (c *Client) NetworkChanged() { c.tell((*machine).networkChanged) }

// SetForwarded names the port to announce, when the router forwards one and those that nodes see are of no use. 0 undoes it.
func (c *Client) SetForwarded(port uint16) { c.tell(func(m *machine) { m.setForwarded(port) }) }

// Mark leaves a signal for a sighted address. It does nothing until Seen has an
// address, nor once 16 marks of that stance to that address are still stored.
func (c *Client) Mark(to netip.Addr, stance Stance) { c.tell(func(m *machine) { m.mark(to, stance) }) }

// Snapshot returns what is known now.
func (c *Client) Snapshot() Snapshot { return *c.snapshot.Load() }

func (c *Client) tell(change func(*machine)) {
	c.update(change)
	wake.Up(c.work)
}

func (c *Client) update(change func(*machine)) {
	c.mu.Lock()
	c.machine.setTime(time.Since(c.began), time.Now())
	change(c.machine)
	now := c.machine.snapshot()
	before := c.snapshot.Swap(&now)
	c.mu.Unlock()
	if now.State != before.State || now.Searched != before.Searched {
		c.config.Log.Debug("the DHT's state has changed", "state", now.State, "searched", now.Searched, "sightings", len(now.Sightings))
	}
	if !reflect.DeepEqual(*before, now) {
		c.config.Changed()
	}
}
