//go:build lab && linux

package e2e

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

func passOnlyQUIC(pc *lab.Host) {
	uplink(pc).Block("meta l4proto tcp")
	uplink(pc).Block("udp dport != 443 udp sport > 443")
}

// webScene has Alice in a room on a relay with a name that only she can look up, and Bob about to come.
func webScene(tb testing.TB, flags ...string) pair {
	l := lab.New(tb)
	p := pair{lab: l, relay: l.Host("relay").StartRelay("--tls-listen", ":443"), alice: member{Host: l.Player("alice")}, bob: member{Host: l.Player("bob")}}
	p.alice.WriteFile("/etc/hosts", p.relay.Host.IPv4().String()+" "+relayName+"\n")
	p.alice.joined = p.alice.HostRoom(append([]string{"--relay", relayName}, flags...)...)
	return p
}

func TestAMatchRunsOverQUICAndFollowsAChangeOfAddress(t *testing.T) {
	t.Parallel()
	p := webScene(t)
	passOnlyQUIC(p.bob.Host)
	if p.bob.joined = p.bob.ConnectInvite(p.alice.joined.Invite); p.bob.joined.Relay.Link != "quic" {
		t.Fatalf("Bob has %+v", p.bob.joined.Relay)
	}
	expectPhrases(t, p.bob.MustRun("ghostlan", "status"), "over QUIC")
	game := startMatch(p.alice, p.bob)
	p.alice.ListenUDP(0).StreamSized(p.bob.ListenUDP(barePort), p.bob.at(barePort), 1400).WaitForFlow()

	// With no new handshake possible, only the same connection can carry the match.
	const longHeader = "udp dport 443 @th,64,1 1"
	uplink(p.bob.Host).Block(longHeader)
	for _, move := range []func(){p.bob.ChangeAddress, p.bob.Network().Router().ChangeAddress} {
		move()
		p.bob.Network().ForgetMappings()
		game.waitForFlow()
	}
	waitForLink(p.bob.Host, "quic")
	metrics := func() string { return askRelay(t, p.relay.Host, "/metrics") }
	expectPhrases(t, metrics(), "ghostlan_relay_quic_connections 1\n")
	p.bob.Disconnect()
	p.alice.WaitForPeers(0)
	p.lab.Eventually("the connection is closed", func() bool { return strings.Contains(metrics(), "ghostlan_relay_tls_connections 0\n") })
	if logs := p.bob.Daemon().Output() + p.relay.Process.Output(); strings.Contains(logs, "quic-go") || strings.Contains(logs, "Application error") {
		t.Errorf("the library is in a log:\n%s", logs)
	}
}

func TestAMemberOnQUICMovesToTLSWhenThatIsBlockedToo(t *testing.T) {
	t.Parallel()
	p := webScene(t, "--direct=false")
	passOnlyQUIC(p.bob.Host)
	p.bob.joined = p.bob.ConnectInvite(p.alice.joined.Invite)
	game := startMatch(p.alice, p.bob)
	uplink(p.bob.Host).Repair()
	uplink(p.bob.Host).Block(anyUDP)
	waitForLink(p.bob.Host, "tls")
	game.waitForFlow()
}

func TestARelayKeepsItsOwnPortFromQUIC(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay("--tls-listen", fmt.Sprint(":", lab.RelayPort))
	expectPhrases(t, relay.Process.Output(), "without QUIC")
	twoMembers(l, relay)
}

func TestAMatchRunsThroughAProxy(t *testing.T) {
	t.Parallel()
	const password = "hunter-two"
	p := webScene(t, "--open")
	proxy := p.lab.Host("proxy")
	proxy.WriteFile("/etc/hosts", p.alice.ReadFile("/etc/hosts"))
	proxy.WriteFile("/run/tinyproxy.conf", "Port 3128\nListen 0.0.0.0\nConnectPort 443\nBasicAuth bob "+password+"\n")
	proxy.Start("tinyproxy", "-d", "-c", "/run/tinyproxy.conf")
	p.lab.Eventually("the proxy listens", func() bool { return strings.Contains(proxy.MustRun("ss", "-Htln"), ":3128") })
	uplink(p.bob.Host).Block(anyUDP)
	uplink(p.bob.Host).Block("tcp dport != 3128 tcp sport > 3128")
	// Only the command has the variable, and not the daemon.
	with := func(password string) *lab.Host {
		return p.bob.WithEnv(fmt.Sprintf("https_proxy=http://bob:%s@%s:3128", password, proxy.IPv4()))
	}
	_, pin, _ := strings.Cut(p.relay.Process.Output(), "pin=")
	byName := []string{"--tls-pin", pin[:64]}

	refused := with("not-"+password).TryConnect(relayName, p.alice.joined.Room, byName...)
	expectPhrases(t, refused.String(), "wants a name and password")
	if p.bob.joined = with(password).Connect(relayName, p.alice.joined.Room, byName...); p.bob.joined.Relay.Source != "proxy" {
		t.Fatalf("Bob has %+v", p.bob.joined.Relay)
	}
	game := startMatch(p.alice, p.bob)
	p.bob.Daemon().Kill()
	shown := refused.Stdout + refused.Stderr + p.bob.Daemon().Output()
	p.bob.StartDaemon()
	game.waitForFlow()
	expectPhrases(t, p.bob.MustRun("ghostlan", "status"), "through the proxy, over TLS")
	p.bob.Disconnect()
	if joined := with(password).ConnectInvite(p.alice.joined.Invite); joined.Relay.Link != "tls" {
		t.Errorf("by the invite, Bob has %+v", joined.Relay)
	}
	game.waitForFlow()
	if shown += p.bob.MustRun("ghostlan", "status", "--json"); strings.Contains(shown, password) {
		t.Errorf("the password is shown:\n%s", shown)
	}
}

// BenchmarkLinks loses 2% each way on a line with a round trip of 40 ms, in an open room, which repairs nothing.
func BenchmarkLinks(b *testing.B) {
	for b.Loop() {
		p := webScene(b, "--open")
		streams, firsts := map[string]*lab.Stream{}, map[string]int{}
		port := p.alice.ListenUDP(lab.GamePort)
		for _, link := range []string{"udp", "quic", "tls"} {
			player := member{Host: p.lab.Player(link)}
			uplink(player.Host).SetDelay(20 * time.Millisecond)
			player.joined = player.ConnectInvite(p.alice.joined.Invite, "--link", link)
			streams[link] = port.StreamSized(player.ListenUDP(lab.GamePort), player.at(lab.GamePort), 200)
			streams[link].WaitForFlow()
			uplink(player.Host).SetLoss(0.02)
		}
		time.Sleep(5 * time.Second)
		for link, stream := range streams {
			firsts[link] = stream.Mark()
		}
		time.Sleep(time.Minute)
		for link, stream := range streams {
			d := stream.Since(firsts[link])
			b.ReportMetric(100*float64(d.Lost)/float64(d.Sent), link+"-lost-%")
			b.ReportMetric(100*float64(d.Late)/float64(d.Sent), link+"-late-%")
			b.ReportMetric(milliseconds(d.Delays[len(d.Delays)/2]), link+"-median-ms")
			b.ReportMetric(milliseconds(percentile99(d)), link+"-p99-ms")
		}
	}
}
