//go:build lab && linux

package e2e

import (
	"fmt"
	"io"
	"net"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

// pair is two players in a private room on our relay.
type pair struct {
	lab        *lab.Lab
	relay      *lab.Relay
	alice, bob member
}

// newPair puts each player behind a NAT. Both get the flags.
func newPair(tb testing.TB, flags ...string) pair {
	l := lab.New(tb)
	return pairOf(l, l.Host("relay").StartRelay(), l.Player("alice"), l.Player("bob"), flags...)
}

func pairOf(l *lab.Lab, relay *lab.Relay, alice, bob *lab.Host, flags ...string) pair {
	p := pair{lab: l, relay: relay, alice: member{Host: alice}, bob: member{Host: bob}}
	p.alice.joined = alice.HostRoom(append([]string{"--relay", relay.Address()}, flags...)...)
	p.bob.joined = bob.ConnectInvite(p.alice.joined.Invite, flags...)
	return p
}

func withDaemon(pc *lab.Host) *lab.Host {
	pc.StartDaemon()
	return pc
}

// waitForPeer waits until the only other member fits.
func (m member) waitForPeer(what string, fits func(lab.Peer) bool) lab.Peer {
	return m.WaitForStatus(what, func(s lab.Status) bool { return len(s.Peers) == 1 && fits(s.Peers[0]) }).Peers[0]
}

// isDirect holds whether or not copies take the relay, which a busy machine brings about.
func isDirect(peer lab.Peer) bool {
	return peer.Endpoint.IsValid() && peer.WhyRelayed.Code == "" && peer.RTT != nil && peer.Path != "relay"
}

func (p pair) waitForDirect() {
	p.alice.waitForPeer("goes direct", isDirect)
	p.bob.waitForPeer("goes direct", isDirect)
}

func (m member) waitForRelay(why string) {
	m.waitForPeer("is relayed for "+why, func(peer lab.Peer) bool { return peer.WhyRelayed.Code == why && peer.RTT != nil })
}

// homeLine is the line between the player's router and the internet.
func (m member) homeLine() *lab.Line { return m.Network().Router().Line() }

func (p pair) cutDirect() { p.alice.homeLine().CutFrom(p.bob.Network().Router().IPv4()) }

// stream starts a game's packets from Alice to Bob.
func (p pair) stream() *lab.Stream {
	stream := p.alice.ListenUDP(0).StreamTo(p.bob.ListenUDP(lab.GamePort), p.bob.at(lab.GamePort))
	stream.WaitForFlow()
	return stream
}

// chat opens a TCP connection, and returns a check that it still echoes.
func (p pair) chat(tb testing.TB) (stillWorks func()) {
	listener := p.bob.ListenTCP(p.bob.at(25565))
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = io.Copy(conn, conn) // the other end reports what is missing
		}
	}()
	conn, err := p.alice.Dial("tcp", p.bob.at(25565).String())
	if err != nil {
		tb.Fatal(err)
	}
	tb.Cleanup(func() { _ = conn.Close() })
	return func() {
		tb.Helper()
		if err := echoes(conn); err != nil {
			tb.Fatalf("the TCP connection is broken: %v", err)
		}
	}
}

func echoes(conn net.Conn) error {
	_ = conn.SetDeadline(time.Now().Add(lab.Patience))
	if _, err := io.WriteString(conn, "gg"); err != nil {
		return err
	}
	answer := make([]byte, 2)
	if _, err := io.ReadFull(conn, answer); err != nil || string(answer) != "gg" {
		return fmt.Errorf("read %q: %w", answer, err)
	}
	return nil
}
