package relay

import (
	"bytes"
	"crypto/ed25519"
	"encoding/binary"
	"fmt"
	"log/slog"
	"maps"
	"net/netip"
	"reflect"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

var asked = netip.MustParseAddr("198.51.100.1")

var relayKey = seal.NewIdentity(seal.Secret{1})

type failer interface {
	Helper()
	Fatalf(format string, args ...any)
}

type rig struct {
	*Relay
	t       failer
	now     time.Time
	inbox   map[uint16][][]byte // by the client's port
	deliver func(udp.Message)
	streams map[uint16]*Stream // the clients that are not on UDP
	runs    uint8
}

func newRig(t failer) *rig {
	r := &rig{t: t, now: time.Unix(1e9, 0), inbox: map[uint16][][]byte{}}
	r.deliver = func(m udp.Message) {
		if m.Local != asked {
			t.Fatalf("sent from %s", m.Local)
		}
		r.inbox[m.Remote.Port()] = append(r.inbox[m.Remote.Port()], slices.Clone(m.Data))
	}
	r.restart()
	return r
}

func (r *rig) restart() {
	r.runs++
	r.streams = map[uint16]*Stream{}
	r.Relay = New(ghost.RelayID{1}, [32]byte{r.runs}, r.now, slog.New(slog.DiscardHandler), func(m udp.Message) { r.deliver(m) })
	r.SetKey(relayKey)
}

func (r *rig) configure(change func(*Settings)) {
	settings := r.rules.Load().Settings
	change(&settings)
	r.Configure(r.now, settings)
}

// wait lets time pass, in which only the given clients are heard.
func (r *rig) wait(d time.Duration, alive ...uint16) {
	r.now = r.now.Add(d)
	for _, client := range alive {
		r.from(client, ghost.ExtHello{}.Encode())
	}
	r.inbox = map[uint16][][]byte{}
	r.Expire(r.now)
}

// addressOf puts each thousand clients at one address, and each ten thousand in one /24.
func addressOf(client uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{203, 0, byte(113 + client/10000), byte(1 + client/1000)}), client)
}

// attach moves a client to a new stream.
func (r *rig) attach(client uint16) {
	r.streams[client] = r.Attach(addressOf(client), func(datagram []byte) bool {
		r.deliver(message(client, datagram))
		return true
	})
}

func (r *rig) expectDrops(want map[string]uint64) {
	r.t.Helper()
	got := r.Stats().Drops
	if maps.DeleteFunc(got, func(_ string, count uint64) bool { return count == 0 }); !maps.Equal(got, want) {
		r.t.Fatalf("the drops are %v, want %v", got, want)
	}
}

func (r *rig) expectVerdict(what string, got ghost.ExtJoinReply, want ghost.Verdict) {
	r.t.Helper()
	if got.Verdict != want {
		r.t.Fatalf("%s: %s, want %s", what, verdictNames[got.Verdict], verdictNames[want])
	}
}

func (r *rig) leave(client uint16, keyNumber uint8) {
	r.from(client, ghost.ExtLeave{Cookie: r.info(client).Cookie}.Encode(key(keyNumber)))
}

func game(to uint8, size int) []byte {
	g := ghost.Game{Data: make([]byte, size)}
	if to != 0 {
		g.To = subnet.Host(to)
	}
	return g.Encode(ghost.Trimmed)
}

// Payload sizes of a pose without bones, and of its one chunk, in each form.
const trimmedPose, fullPose, trimmedChunk, fullChunk = 68, 3140, 82, 1214

// pose returns a TypePose or TypePoseChunk datagram with a payload of that size.
func pose(t ghost.Type, sender uint32, size int) []byte {
	datagram := append(ghost.Empty(t), make([]byte, size)...)
	binary.LittleEndian.PutUint16(datagram[5:], uint16(size))
	binary.LittleEndian.PutUint32(datagram[ghost.HeaderSize:], sender)
	copy(datagram[ghost.HeaderSize+4:], []byte{4, 0, 0, 0, trimmedPose, 0, trimmedPose, 0, 0, 1, 9})
	return datagram
}

func message(client uint16, datagram []byte) udp.Message {
	dirty := bytes.Repeat([]byte{0xaa}, ghost.MaxDatagram)
	return udp.Message{Data: append(dirty[:0], datagram...), Remote: addressOf(client), Local: asked}
}

// from empties every inbox and delivers a datagram.
func (r *rig) from(client uint16, datagram []byte) {
	r.inbox = map[uint16][][]byte{}
	if stream := r.streams[client]; stream != nil {
		stream.Handle(r.now, datagram)
	} else {
		r.Handle(r.now, message(client, datagram))
	}
}

func first[T any](r *rig, client uint16, decode func([]byte) (T, error), kind ghost.Type) T {
	r.t.Helper()
	i := slices.IndexFunc(r.inbox[client], func(d []byte) bool { return ghost.Type(d[4]) == kind })
	if i < 0 {
		r.t.Fatalf("client %d got no datagram of type %d", client, kind)
	}
	value, err := decode(r.inbox[client][i][ghost.HeaderSize:])
	if err != nil {
		r.t.Fatalf("client %d: %v", client, err)
	}
	return value
}

func (r *rig) expect(want map[uint16][][]byte) {
	r.t.Helper()
	if !reflect.DeepEqual(r.inbox, want) && len(want)+len(r.inbox) > 0 {
		r.t.Fatalf("got\n%x\nwant\n%x", r.inbox, want)
	}
}

func joinAs(room string, host uint8) ghost.Join {
	return ghost.Join{Version: ghost.Version, Room: room, Name: fmt.Sprint("P", host), Address: subnet.Host(host)}
}

func (r *rig) join(client uint16, join ghost.Join) ghost.Hello {
	r.t.Helper()
	r.from(client, join.Encode(ghost.TypeJoin))
	return first(r, client, ghost.DecodeHello, ghost.TypeHello)
}

func key(n uint8) ed25519.PrivateKey {
	return ed25519.NewKeyFromSeed(bytes.Repeat([]byte{n}, ed25519.SeedSize))
}

func (r *rig) info(client uint16) ghost.ExtInfo {
	r.t.Helper()
	r.from(client, ghost.ExtHello{Nonce: 7}.Encode())
	return first(r, client, ghost.DecodeExtInfo, ghost.TypeExtInfo)
}

func (r *rig) verdict(client uint16, extJoin []byte) ghost.ExtJoinReply {
	r.t.Helper()
	r.from(client, extJoin)
	return first(r, client, ghost.DecodeExtJoinReply, ghost.TypeExtJoinReply)
}

func (r *rig) extJoin(client uint16, keyNumber uint8, join ghost.Join) ghost.ExtJoinReply {
	r.t.Helper()
	r.now = r.now.Add(time.Millisecond)
	return r.verdict(client, ghost.ExtJoin{Cookie: r.info(client).Cookie, Join: join}.Encode(key(keyNumber), nil))
}
