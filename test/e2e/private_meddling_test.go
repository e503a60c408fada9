//go:build lab && linux

package e2e

import (
	"bytes"
	"math/rand/v2"
	"net/netip"
	"slices"
	"sync"
	"testing"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/test/lab"
)

// Where a Game datagram keeps its type, its sender and its frame.
const (
	typeAt, typeGame = 4, 10
	senderAt         = 11
	frameAt          = 17
)

// middle stands in front of a relay and sees what its operator would.
type middle struct {
	address string

	mu   sync.Mutex
	tape [][]byte
	// meddle says what a member gets in place of a Game datagram.
	meddle func(to netip.AddrPort, datagram []byte) [][]byte
}

func standInFront(l *lab.Lab, relay *lab.Relay) *middle {
	host := l.Host("middle")
	front := host.ListenUDP(40001)
	m := &middle{address: host.IPv4().String()}
	spare := make([]*lab.Socket, 8) // one for each client, made while the test still may fail
	for i := range spare {
		spare[i] = host.ListenUDP(0)
	}
	backs := map[netip.AddrPort]*lab.Socket{}
	go m.pump(front, func(client netip.AddrPort, datagram []byte) {
		if backs[client] == nil && len(backs) < len(spare) {
			backs[client] = spare[len(backs)]
			go m.pump(backs[client], func(_ netip.AddrPort, datagram []byte) {
				for _, out := range m.alter(client, datagram) {
					_, _ = front.WriteToUDPAddrPort(out, client)
				}
			})
		}
		if back := backs[client]; back != nil {
			_, _ = back.WriteToUDPAddrPort(datagram, relay.AddrPort())
		}
	})
	return m
}

// pump runs until the lab closes the socket.
func (m *middle) pump(socket *lab.Socket, pass func(from netip.AddrPort, datagram []byte)) {
	for buf := make([]byte, 4096); ; {
		n, from, err := socket.ReadFromUDPAddrPort(buf)
		if err != nil {
			return
		}
		datagram := slices.Clone(buf[:n])
		m.mu.Lock()
		m.tape = append(m.tape, datagram)
		m.mu.Unlock()
		pass(from, datagram)
	}
}

func (m *middle) alter(to netip.AddrPort, datagram []byte) [][]byte {
	m.mu.Lock()
	defer m.mu.Unlock()
	if m.meddle == nil || datagram[typeAt] != typeGame {
		return [][]byte{datagram}
	}
	return m.meddle(to, datagram)
}

func (m *middle) set(meddle func(to netip.AddrPort, datagram []byte) [][]byte) {
	m.mu.Lock()
	defer m.mu.Unlock()
	m.meddle = meddle
}

func TestTheRelaySeesNoPayloadSecretOrName(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		m := standInFront(l, relay)
		alice, bob := member{Host: l.Player("alice")}, member{Host: l.Player("bob")}
		alice.joined = withPassword(alice.Host, goodPassword).HostRoom("--relay", m.address, "--name", "Alice Liddell")
		bob.joined = bob.ConnectInvite(alice.joined.Invite, "--name", "Bob Cratchit")
		bob.WaitForPeers(1)
		sender, listener := bob.ListenUDP(0), alice.ListenUDP(0)
		payload := bytes.Repeat([]byte("a kickflip "), 300)
		sender.Send(alice.at(listener.Port()), payload)
		listener.Expect(bob.at(sender.Port()), payload)

		invite, err := config.ParseInvite(alice.joined.Invite)
		if err != nil {
			t.Fatal(err)
		}
		m.mu.Lock()
		defer m.mu.Unlock()
		seen := bytes.ToLower(slices.Concat(m.tape...))
		for _, secret := range []string{"kickflip", "liddell", "cratchit", goodPassword} {
			if bytes.Contains(seen, []byte(secret)) {
				t.Errorf("the relay saw %q", secret)
			}
		}
		if all := slices.Concat(m.tape...); bytes.Contains(all, invite.Secret) || !bytes.Contains(all, []byte(invite.Room)) || len(all) < 2*len(payload) {
			t.Error("the relay saw the secret, or the capture missed the traffic")
		}
	})
}

func TestAMeddlingRelayDoesNoHarm(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	m := standInFront(l, l.Host("relay").StartRelay())
	random, history, held := rand.New(rand.NewPCG(1, 2)), map[netip.AddrPort][][]byte{}, map[netip.AddrPort][]byte{}
	// From the first handshake on, each frame comes altered, from a false sender,
	// twice, with an old one, and sometimes after its successor.
	m.set(func(to netip.AddrPort, datagram []byte) [][]byte {
		altered, forged := slices.Clone(datagram), slices.Clone(datagram)
		altered[frameAt+2+random.IntN(len(altered)-frameAt-2)] ^= 1 << random.IntN(8)
		forged[senderAt] = 1
		out := [][]byte{altered, forged}
		if len(history[to]) > 0 {
			out = append(out, history[to][random.IntN(len(history[to]))])
		}
		if held[to] == nil && random.IntN(4) == 0 {
			held[to] = datagram
			return out
		}
		if out = append(out, datagram, datagram); held[to] != nil {
			out = append(out, held[to])
		}
		history[to], held[to] = append(history[to], datagram), nil
		return out
	})
	alice, bob := hostAndGuest(l, m.address)
	game := startMatch(alice, bob)
	l.Eventually("a few hundred packets cross", func() bool { return game.there.Stats().Received > 200 && game.back.Stats().Received > 200 })
	for _, stream := range []*lab.Stream{game.there, game.back} {
		if stats := stream.Stats(); stats.Duplicates > 0 || stats.Corrupt > 0 {
			t.Errorf("got %+v", stats)
		}
	}
	status := bob.WaitForPeers(1)
	for _, reason := range []string{"replayed", "not_authentic", "no_session"} {
		if !slices.ContainsFunc(status.Drops, func(d lab.Drop) bool { return d.Reason == reason && d.Count > 10 }) {
			t.Errorf("few frames were dropped as %s: %+v", reason, status.Drops)
		}
	}
}

func TestARestartMidHandshakeDoesNoHarm(t *testing.T) {
	t.Parallel()
	const responseSize, data = 214, 4
	l := lab.New(t)
	m := standInFront(l, l.Host("relay").StartRelay())
	alice, bob := hostAndGuest(l, m.address)
	game := startMatch(alice, bob)
	for _, victim := range []member{alice, bob} {
		// The handshake that follows one restart is held up just before its end, for a second restart.
		stuck := make(chan struct{}, 1)
		m.set(func(_ netip.AddrPort, datagram []byte) [][]byte {
			if datagram[frameAt+1] == data {
				return nil
			} else if len(datagram) == frameAt+responseSize && len(stuck) == 0 {
				stuck <- struct{}{}
			}
			return [][]byte{datagram}
		})
		victim.Daemon().Kill()
		victim.StartDaemon()
		l.Eventually("a handshake is under way", func() bool { return len(stuck) > 0 })
		victim.Daemon().Kill()
		m.set(nil)
		victim.StartDaemon()
		game.waitForFlow()
	}
}
