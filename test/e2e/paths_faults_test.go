//go:build lab && linux

package e2e

import (
	"syscall"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func expectNoLoss(t *testing.T, stream *lab.Stream, since int) {
	t.Helper()
	if lost, of := stream.LostSince(since); lost > 0 {
		t.Errorf("%d of %d packets were lost", lost, of)
	}
}

func TestTrafficLeavesACutPathAndReturns(t *testing.T) {
	t.Parallel()
	for _, redundancy := range []string{"off", "always"} {
		t.Run(redundancy, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, "--redundancy", redundancy)
			stream := p.stream()
			p.waitForDirect()
			want := map[string]string{"off": "direct", "always": "both"}[redundancy]
			p.alice.waitForPeer("uses "+want, func(peer lab.Peer) bool { return peer.Path == want })
			before := stream.Stats().Sent
			p.cutDirect()
			p.alice.waitForPeer("is relayed", func(peer lab.Peer) bool { return peer.Path == "relay" })
			if stream.WaitForFlow(); redundancy == "always" {
				expectNoLoss(t, stream, before)
			}
			p.alice.homeLine().Repair()
			p.waitForDirect()
			stream.WaitForFlow()
		})
	}
}

func TestADirectMatchOutlivesTheRelay(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	stream := p.stream()
	p.waitForDirect()
	before := stream.Stats().Sent
	p.relay.Kill()
	p.alice.WaitForState("reconnecting")
	p.bob.WaitForState("reconnecting")
	p.waitForDirect()
	p.relay.Start()
	p.alice.WaitForPeers(1)
	p.bob.WaitForPeers(1)
	expectNoLoss(t, stream, before)
}

func TestRepeatsMakeUpForALossyLineAndArriveOnce(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"two paths": nil, "one path": {"--direct=false"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, flags...)
			stream := p.stream()
			// Every twelfth packet: the line loses 8%.
			p.alice.homeLine().Block("ip saddr " + p.alice.Network().Router().IPv4().String() + " numgen inc mod 12 0")
			p.alice.waitForPeer("sees the loss and repeats", func(peer lab.Peer) bool {
				return peer.Redundant && peer.Loss != nil && *peer.Loss > 0.02
			})
			p.bob.waitForPeer("sees the line's loss, and less in the game", func(peer lab.Peer) bool {
				return peer.LossIn != nil && peer.GameLossIn != nil && *peer.LossIn > 0.04 && *peer.GameLossIn < *peer.LossIn/2
			})
			p.lab.Eventually("two seconds pass without loss", func() bool {
				first := stream.Stats().Sent
				p.lab.Eventually("the stream goes on", func() bool { return stream.Stats().Sent > first+120 })
				lost, _ := stream.LostSince(first)
				return lost == 0
			})
		})
	}
}

func TestAMatchSurvivesANewAddress(t *testing.T) {
	t.Parallel()
	for name, flags := range map[string][]string{"direct": nil, "relayed": {"--direct=false"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			p := newPair(t, flags...)
			stream, tcpWorks := p.stream(), p.chat(t)
			id := p.alice.WaitForPeers(1).Peers[0].SessionID
			for _, change := range []func(){p.alice.ChangeAddress, p.bob.Network().ForgetMappings, p.bob.Network().Router().ChangeAddress} {
				if flags == nil {
					p.waitForDirect()
				}
				change()
				stream.WaitForFlow()
				tcpWorks()
			}
			if flags == nil {
				p.alice.waitForPeer("goes direct again", func(peer lab.Peer) bool {
					return isDirect(peer) && peer.Endpoint.Addr() == p.bob.Network().Router().IPv4()
				})
			}
			if peer := p.alice.WaitForPeers(1).Peers[0]; peer.SessionID != id || peer.Address != p.bob.joined.Address {
				t.Errorf("Bob was %d at %v, and is %+v", id, p.bob.joined.Address, peer)
			}
		})
	}
}

func TestAFrozenDaemonIsShownSoAndComesBack(t *testing.T) {
	t.Parallel()
	p := newPair(t)
	game := startMatch(p.alice, p.bob)
	p.waitForDirect()
	p.bob.Daemon().Signal(syscall.SIGSTOP)
	p.alice.waitForPeer("sees that Bob does not answer", func(peer lab.Peer) bool {
		return peer.Reachable != nil && !*peer.Reachable && peer.RTT == nil
	})
	p.lab.Eventually("Alice forgets Bob", func() bool { return len(p.alice.Status().Peers) == 0 })
	p.bob.Daemon().Signal(syscall.SIGCONT)
	game.waitForFlow()
	p.waitForDirect()
}
