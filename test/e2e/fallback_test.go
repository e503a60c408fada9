//go:build lab && linux

package e2e

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/binary"
	"encoding/pem"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

const (
	anyUDP       = "meta l4proto udp"
	throttledUDP = anyUDP + " numgen random mod 100 < 30"
)

// uplink is the line from a player's router to the internet.
func uplink(pc *lab.Host) *lab.Line { return pc.Network().Router().Line() }

func waitForLink(pc *lab.Host, link string) {
	pc.WaitForStatus("is connected by "+link, func(s lab.Status) bool { return s.State == "connected" && s.Relay.Link == link })
}

func TestAnInviteIsEnoughWhereUDPAndDNSAreBlocked(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	const token = "correct-horse-battery"
	relay := l.Host("relay").WithEnv("GHOSTLAN_RELAY_TOKEN="+token).StartRelay("--tls-listen", ":8443")
	alice, bob := member{Host: l.Player("alice")}, member{Host: l.Player("bob")}
	alice.WriteFile("/etc/hosts", relay.Host.IPv4().String()+" "+relayName+"\n")
	expectFailure(t, alice.TryConnect(relayName, testRoom), "token_needed", 1)
	expectFailure(t, alice.WithStdin("stale").TryConnect(relayName, testRoom, "--token-file", "-"), "wrong_token", 1)
	alice.joined = alice.WithStdin(token).HostRoom("--relay", relayName, "--token-file", "-")

	uplink(bob.Host).Block(anyUDP)
	if bob.joined = bob.ConnectInvite(alice.joined.Invite); bob.joined.Relay.Link != "tls" || bob.joined.Relay.Source != "fallback" {
		t.Errorf("Bob has %+v", bob.joined)
	}
	expectPhrases(t, bob.MustRun("ghostlan", "status"), "over TLS")
	alice.WaitForPeers(1)
	crossesIntact(t, alice, bob, "marker")
	game := startMatch(alice, bob)

	bob.Daemon().Kill()
	bob.StartDaemon()
	game.waitForFlow()

	relay.Process.Stop()
	bob.WaitForState("reconnecting")
	relay.Start()
	game.waitForFlow()
	expectSameAddresses(t, alice, bob)
	if logs := bob.Daemon().Output() + relay.Process.Output(); strings.Contains(logs, token) {
		t.Errorf("the token is in a log:\n%s", logs)
	}
}

func TestAMatchMovesToTLSAndBack(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := twoMembers(l, l.Host("relay").StartRelay("--tls-listen", ":443"))
	game := startMatch(alice, bob)

	uplink(bob.Host).Block(anyUDP)
	waitForLink(bob.Host, "tls")
	game.waitForFlow()
	uplink(bob.Host).Repair()
	waitForLink(bob.Host, "udp")
	game.waitForFlow()
	expectSameAddresses(t, alice, bob)
	l.Eventually("the stream is closed", func() bool { return bob.MustRun("ss", "-Htn", "state", "established") == "" })
}

// writeCertificate gives the relay a certificate for its name, and returns that of the authority.
func writeCertificate(t *testing.T, relay *lab.Host, certFile, keyFile string) string {
	encode := func(kind string) func([]byte, error) string {
		return func(der []byte, err error) string {
			if err != nil {
				t.Fatal(err)
			}
			return string(pem.EncodeToMemory(&pem.Block{Type: kind, Bytes: der}))
		}
	}
	_, signer, _ := ed25519.GenerateKey(nil)
	public, key, _ := ed25519.GenerateKey(nil)
	authority := &x509.Certificate{IsCA: true, BasicConstraintsValid: true, NotAfter: time.Now().Add(time.Hour)}
	authority.Subject.CommonName = "lab"
	leaf := &x509.Certificate{DNSNames: []string{relayName}, NotAfter: authority.NotAfter}
	relay.WriteFile(certFile, encode("CERTIFICATE")(x509.CreateCertificate(rand.Reader, leaf, authority, public, signer)))
	relay.WriteFile(keyFile, encode("PRIVATE KEY")(x509.MarshalPKCS8PrivateKey(key)))
	return encode("CERTIFICATE")(x509.CreateCertificate(rand.Reader, authority, authority, signer.Public(), signer))
}

func TestTheRelaysCertificateIsVerified(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	server, trusting := l.Host("relay"), l.Host("trusting").WithEnv("SSL_CERT_FILE=/run/authority.pem")
	trusting.WriteFile("/run/authority.pem", writeCertificate(t, server, "/run/cert.pem", "/run/key.pem"))
	relay := server.StartRelay("--tls-listen", ":443", "--tls-cert", "/run/cert.pem", "--tls-key", "/run/key.pem")
	server.Line().Block(anyUDP)
	trusting.StartDaemon()

	byName := []string{"--fallback", relay.Address()}
	untrusted := l.Player("stranger").StartConnect(relayName, testRoom, byName...)
	mispinned := l.Player("mispinned").StartConnect(relay.Address(), testRoom, "--tls-pin", strings.Repeat("ab", 32))
	if joined := trusting.Connect(relayName, testRoom, byName...); joined.Relay.Link != "tls" {
		t.Errorf("got %+v", joined)
	}
	expectPhrases(t, trusting.MustRun("ghostlan", append([]string{"rooms", "--relay", relayName, "--resolvers", ""}, byName...)...), testRoom)
	expectFailure(t, untrusted.Wait(), "untrusted_certificate", 1)
	expectFailure(t, mispinned.Wait(), "wrong_pin", 1)
}

// blockedScene has a private room on a relay that is 40 ms from a player whose UDP is about to be blocked.
func blockedScene(b *testing.B) (alice, bob member) {
	l := lab.New(b)
	relay := l.Host("relay").StartRelay("--tls-listen", ":443")
	alice.Host, bob.Host = l.Player("alice"), l.Player("bob")
	uplink(bob.Host).SetDelay(20 * time.Millisecond)
	alice.joined = alice.HostRoom("--relay", relay.Address(), "--direct=false")
	return alice, bob
}

func BenchmarkUDPBlocked(b *testing.B) {
	b.Run("connect", func(b *testing.B) {
		alice, bob := blockedScene(b)
		uplink(bob.Host).Block(anyUDP)
		var slowest time.Duration
		for b.Loop() {
			start := time.Now()
			bob.ConnectInvite(alice.joined.Invite)
			slowest = max(slowest, time.Since(start))
			b.StopTimer()
			bob.Disconnect()
			b.StartTimer()
		}
		if b.ReportMetric(float64(slowest.Milliseconds()), "worst-ms"); slowest > 5*time.Second {
			b.Errorf("a connect took %v; the target is 5 s", slowest)
		}
	})
	b.Run("mid-game", func(b *testing.B) {
		var gap time.Duration
		lost := 0
		for b.Loop() {
			alice, bob := blockedScene(b)
			bob.joined = bob.ConnectInvite(alice.joined.Invite)
			game := startMatch(alice, bob)
			uplink(bob.Host).Block(anyUDP)
			waitForLink(bob.Host, "tls")
			game.waitForFlow()
			gap = max(gap, game.there.Stats().LongestGap, game.back.Stats().LongestGap)
			lost += lostWhile(alice, bob, func() {
				uplink(bob.Host).Repair()
				waitForLink(bob.Host, "udp")
			})
		}
		b.ReportMetric(float64(gap.Milliseconds()), "worst-gap-ms")
		if b.ReportMetric(float64(lost), "lost-on-return"); gap > 5*time.Second || lost > 0 {
			b.Errorf("the gap was %v, and the return to UDP lost %d packets; the targets are 5 s and none", gap, lost)
		}
	})
	// The game sends twice what the line takes.
	b.Run("overload", func(b *testing.B) {
		alice, bob := blockedScene(b)
		uplink(bob.Host).Block(anyUDP)
		bob.joined = bob.ConnectInvite(alice.joined.Invite)
		uplink(bob.Host).SetRate(2_000_000, 100*time.Millisecond)
		from, to := bob.ListenUDP(lab.GamePort), alice.ListenUDP(lab.GamePort)
		for b.Loop() {
			delays := flood(from, to, alice.at(lab.GamePort))
			if len(delays) == 0 || delays[len(delays)-1] > time.Second {
				b.Fatalf("packets took %v; none should take a second", delays[max(len(delays)-10, 0):])
			}
			b.ReportMetric(float64(len(delays)), "arrived-of-2500")
			b.ReportMetric(float64(delays[len(delays)/2].Milliseconds()), "median-delay-ms")
			b.ReportMetric(float64(delays[len(delays)-1].Milliseconds()), "worst-delay-ms")
		}
	})
}

// lostWhile counts the packets that a game loses, each way, during an event.
func lostWhile(alice, bob member, event func()) (lost int) {
	const port = lab.GamePort + 1
	pairs := [][2]member{{alice, bob}, {bob, alice}}
	var senders []*lab.Socket
	var streams []*lab.Stream
	for _, pair := range pairs {
		from := pair[0].ListenUDP(0)
		senders, streams = append(senders, from), append(streams, from.StreamTo(pair[1].ListenUDP(port), pair[1].at(port)))
	}
	event()
	for i, stream := range streams {
		stream.WaitForFlow()
		_ = senders[i].Close()
		time.Sleep(500 * time.Millisecond) // for what is on its way
		// The last send is the one that found its socket closed.
		lost += stream.Stats().Sent - 1 - stream.Stats().Received
	}
	return lost
}

// flood sends 4 Mbit/s for five seconds, and returns how long each packet that arrived took, sorted.
func flood(from, to *lab.Socket, address netip.AddrPort) (delays []time.Duration) {
	start := time.Now()
	go func() {
		packet := make([]byte, 1000)
		for i := range 2500 {
			time.Sleep(time.Until(start.Add(time.Duration(i) * 2 * time.Millisecond)))
			binary.BigEndian.PutUint64(packet, uint64(time.Since(start)))
			_, _ = from.WriteToUDPAddrPort(packet, address)
		}
	}()
	for got, ok := to.TryReceive(lab.Patience); ok; got, ok = to.TryReceive(2 * time.Second) {
		delays = append(delays, time.Since(start)-time.Duration(binary.BigEndian.Uint64(got.Payload)))
	}
	slices.Sort(delays)
	return delays
}
