// Package room is this PC's place in one room, open or private. It owns the
// members, and one goroutine of its own drives everything that is not a game's
// packet: the relay's protocol, the handshakes and the paths.
//
// That goroutine never waits for the system or the disk. Whoever runs the room
// does, on its word: see Changed.
package room

import (
	"context"
	"encoding/json"
	"log/slog"
	"net/netip"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/fleet"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/meet/reach"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/room/qos"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/relayclient"
	"github.com/ghostlan/ghostlan/tunnel"
	"github.com/ghostlan/ghostlan/vnet"
)

// Config says which room, and on what.
type Config struct {
	control.ConnectRequest
	// Client says how to find the relay and join it.
	Client relayclient.Config
	// Memory is from the last visit, or zero.
	Memory Memory
	// Nodes are from the last View that had any.
	Nodes []netip.AddrPort
	// Restore marks a membership that was interrupted, which never gives up.
	Restore bool
	// OpenAdapter makes the adapter, which the room then owns.
	OpenAdapter func(mtu int) (vnet.Adapter, error)
	Machine     reach.Machine
	// Networks lists the home networks. If it is nil, no member is looked for there.
	Networks func() ([]localnet.Network, error)
	// Lines is localnet.Lines. If it is nil, no second line is used.
	Lines func() []localnet.Line
	Log   *slog.Logger
}

// Memory is what to store between visits. It holds secrets.
type Memory struct {
	// Port is the UDP port that was used.
	Port uint16 `json:"port"`
	relayclient.Memory
	// Fleet holds some of the relays that the name stands for, if it does for several.
	Fleet []fleet.Known `json:"fleet,omitempty"`
	// Hearsay is set if the relay's address came from a fallback. An invite can name any, so no other room takes it up.
	Hearsay bool `json:"hearsay,omitempty"`
	// Labels are the DNS labels that members have had, the latest first.
	Labels []string `json:"labels,omitempty"`
	// These are for a private room. KnowsSecret is set for a host, and for whoever has met a member.
	StaticKey   []byte `json:"static_key,omitempty"`
	KnowsSecret bool   `json:"knows_secret,omitempty"`
	// Group is the room's list of members.
	Group json.RawMessage `json:"group,omitempty"`
	// Copied says that StaticKey is new because another PC had the last one. Only the next session hears of it.
	Copied bool `json:"-"`
	// Whereabouts come the latest first.
	Whereabouts []Whereabout `json:"whereabouts,omitempty"`
}

// Whereabout is where the member with a fingerprint was last reached.
type Whereabout struct {
	Member  string         `json:"member"`
	Address netip.AddrPort `json:"address"`
}

// View is the room at one moment. Nothing in it may be changed.
type View struct {
	// Relay is zero in a room that has none. InFleet, it is the one of the Seats that Main gives.
	Relay   relayclient.Status
	Seats   [link.MaxRelays]fleet.Seat
	Main    int
	InFleet bool
	// Room is the code, and Address the one that the adapter must have. Both are zero until they are known.
	Room    string
	Address netip.Addr
	// Ticket is the one for invites. It is zero in a room with no owner, and while this PC holds no good one.
	Ticket roomkey.Ticket
	// Reach is how other members can find this PC. It is zero if direct paths are off.
	Reach reach.Snapshot
	// Nodes are DHT nodes that have answered, for the next Config of any room. It is nil if there is no news.
	Nodes []netip.AddrPort
	// Ready says that traffic can flow.
	Ready  bool
	Memory Memory
}

// isRelay reports whether the address is that of one of the Seats.
func (v *View) isRelay(addr netip.AddrPort) bool {
	return slices.ContainsFunc(v.Seats[:], func(seat fleet.Seat) bool { return udp.SameEndpoint(addr, seat.RelayAddress) })
}

// kind is all that differs between an open room and a private one. Only the control goroutine calls it.
type kind interface {
	// poll runs the kind's own state machines. within is 0 if no timer is running.
	poll() (changed bool, within time.Duration)
	// follow completes a View that has the relay's word, and brings the table of members up to date.
	follow(view *View) error
	// describe adds to a status that lists the members, and says whether it is connected.
	describe(relay relayclient.Status, status *control.Status, ready bool)
	// probeID returns the id under which a member can be probed.
	probeID(relay relayclient.Status, member members.Member) (uint32, error)
	leave()
}

// Room is safe for concurrent use.
type Room struct {
	*tunnel.Core
	config  Config
	adapter vnet.Adapter
	link    *udp.Link
	prober  *qos.Prober
	owners  *owners
	table   members.Table
	view    atomic.Pointer[View]

	// The kind's constructor sets these.
	kind      kind
	receivers udp.Receivers
	due       <-chan struct{}
	// beside runs next to the control goroutine, for work that has to wait.
	beside []func(context.Context)

	inbox, secondInbox relayclient.Inbox
	backlog, badNotes  atomic.Uint64
	calls              chan func()
	news               chan struct{}
	changed            chan struct{}
	controlEnded       chan struct{}

	// The control goroutine owns the rest.
	// client is nil in a room with no relay, and while relayErr says why its first join has failed.
	client   *fleet.Fleet
	relayErr error
	// hadRelay is set once the relay has let this session in.
	hadRelay bool
	memory   Memory
	// address is the one that the adapter has.
	address netip.Addr
	// stale says that something has changed which follow must see. moved says that the way out has.
	stale, moved bool
}

// Open makes the adapter before it joins, so that a PC that cannot play never
// shows up in the room. Run must follow.
func Open(config Config) (_ *Room, err error) {
	r := &Room{
		config: config, memory: config.Memory, stale: true, owners: newOwners(config.Player, config.Log), inbox: relayclient.NewInbox(),
		secondInbox: make(relayclient.Inbox, 16),
		calls:       make(chan func()), news: make(chan struct{}, 1), changed: make(chan struct{}, 1), controlEnded: make(chan struct{}),
	}
	r.view.Store(&View{})
	r.table.Recall(r.memory.Labels)
	relays := 0
	if r.hasRelay() && config.Private {
		relays = link.MaxRelays
	} else if r.hasRelay() {
		relays = 1
	}
	// The same port makes a NAT show the relay, and the members, the same address.
	if r.link, err = udp.NewLink(r.memory.Port, relays); err != nil {
		return nil, fault.Newf(fault.ListenFailed, "cannot open a UDP socket (%v)", err).Fix("close some programs and try again")
	}
	if r.memory.Port = r.link.Port(); config.Private {
		r.preparePrivate()
	}
	if r.hasRelay() {
		err = r.newClient(config.Restore)
	}
	if err == nil {
		err = r.openTunnel()
	}
	if err != nil {
		_ = r.link.Close()
		return nil, err
	}
	return r, nil
}

func (r *Room) hasRelay() bool { return r.config.Client.Relay.Address != "" }

// newClient makes one that never gives up, if it is persistent.
func (r *Room) newClient(persistent bool) (err error) {
	config := r.config.Client
	config.Memory, config.Restore, config.KnowsSecret = r.memory.Memory, persistent, r.memory.KnowsSecret
	r.client, err = fleet.New(r.link, fleet.Config{Client: config, Hints: r.config.Fleet, Memory: r.memory.Fleet})
	return err
}

func (r *Room) openTunnel() (err error) {
	mtu, become := tunnel.MTU, r.becomeOpen
	if r.config.Private {
		mtu, become = tunnel.PrivateMTU, r.becomePrivate
	}
	if r.adapter, err = r.config.OpenAdapter(mtu); err != nil {
		return err
	}
	if err = become(tunnel.Config{Device: r.adapter, MAC: r.adapter.HardwareAddr(), Transport: r.link, GamePort: r.config.GamePort}); err != nil {
		_ = r.adapter.Close()
	}
	return err
}

// Run joins the room and stays, until ctx ends or the room cannot go on. It then
// leaves, calls undo while the adapter is still there, and closes that.
func (r *Room) Run(ctx context.Context, undo func()) error {
	ctx, fail := context.WithCancelCause(ctx)
	var workers sync.WaitGroup
	r.receivers.Control = r.receiveControl
	for _, work := range r.beside {
		workers.Go(func() { work(ctx) })
	}
	workers.Go(func() { fail(r.link.Serve(tunnel.Headroom, r.receivers)) })
	workers.Go(func() {
		fail(fault.Newf(fault.AdapterFailed, "adapter %s was removed (%v)", r.adapter.Name(), r.Core.Run()).
			Fix("Ghostlan makes another; to leave the room, use %s", fault.Disconnect))
	})
	fail(r.control(ctx))
	undo()
	_ = r.link.Close()
	if err := r.adapter.Close(); err != nil {
		r.config.Log.Warn("cannot undo all of the adapter's settings", "error", err)
	}
	workers.Wait()
	r.owners.close()
	return context.Cause(ctx)
}

// Adapter is the room's network adapter.
func (r *Room) Adapter() vnet.Adapter { return r.adapter }

// Members is the one table of who is in the room.
func (r *Room) Members() *members.Table { return &r.table }

// Changed signals that there is a new View. If it has a new address, the
// adapter must be given that, and UseAddress be called.
func (r *Room) Changed() <-chan struct{} { return r.changed }

// View returns the latest.
func (r *Room) View() View { return *r.view.Load() }

// UseAddress says that the adapter has the address. Only then does traffic flow.
func (r *Room) UseAddress(address netip.Addr) {
	r.call(func() { r.address, r.stale = address, true })
}

// NetworkChanged has every way out tried at once.
func (r *Room) NetworkChanged() {
	if private, ok := r.kind.(*private); ok {
		wake.Up(private.meeting.linesChanged)
		if private.listHomes(); private.meeting.reach != nil {
			private.meeting.reach.NetworkChanged() // it asks the system too
		}
	}
	r.call(func() {
		if r.moved = true; r.client != nil {
			r.client.NetworkChanged()
		}
	})
}
