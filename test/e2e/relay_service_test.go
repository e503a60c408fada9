//go:build lab && linux

package e2e

import (
	"context"
	"io"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"syscall"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/plainrelay"
)

const relayConfig = "/etc/ghostlan-relay.toml"

// askRelay gets a page from the default metrics address.
func askRelay(t *testing.T, server *lab.Host, path string) string {
	t.Helper()
	client := http.Client{Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
			return server.Dial(network, address)
		},
	}}
	response, err := client.Get("http://127.0.0.1:9401" + path)
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	page, err := io.ReadAll(response.Body)
	if err != nil || response.StatusCode != http.StatusOK {
		t.Fatalf("%s: %s %s, %v", path, response.Status, page, err)
	}
	return string(page)
}

func relayMetric(t *testing.T, server *lab.Host, name string) float64 {
	t.Helper()
	_, rest, _ := strings.Cut(askRelay(t, server, "/metrics"), "\nghostlan_relay_"+name+" ")
	text, _, _ := strings.Cut(rest, "\n")
	value, err := strconv.ParseFloat(text, 64)
	if err != nil {
		t.Fatalf("no metric %s", name)
	}
	return value
}

func TestTheRelayIsReloadedDuringAMatch(t *testing.T) {
	t.Parallel()
	const token = "a-token-for-our-friends"
	l := lab.New(t)
	server := l.Host("relay")
	relay := server.StartRelay()
	alice, bob := twoMembers(l, relay)
	match := startMatch(alice, bob)
	carol := l.Host("carol")
	carol.StartDaemon()
	reload := func(config, logged string) {
		t.Helper()
		before := strings.Count(relay.Process.Output(), logged)
		server.WriteFile(relayConfig, config)
		relay.Process.Signal(syscall.SIGHUP)
		l.Eventually("the relay logs "+logged, func() bool { return strings.Count(relay.Process.Output(), logged) > before })
	}
	for config, code := range map[string]string{
		"max_members = 1": "relay_full",
		"max_rooms = 1":   "too_many_rooms",
		"ban = ['" + carol.IPv4().String() + "']": "banned",
	} {
		reload(config, "settings reloaded")
		expectFailure(t, carol.TryConnect(relay.Address(), "OTHER"), code, 1)
	}
	reload("token = '"+token+"'", "settings reloaded")
	for config, logged := range map[string]string{"tokken = ''": "did you mean token?", "": "has no settings"} {
		reload(config, logged)
		if check := server.Run("ghostlan-relay", "--check"); check.ExitCode != 2 || relayMetric(t, server, "config_valid") != 0 {
			t.Errorf("the file %q goes unreported: %v", config, check)
		}
	}
	reload("max_rooms = 9", "the token has gone")
	expectFailure(t, carol.TryConnect(relay.Address(), testRoom), "token_needed", 1)
	expectFailure(t, carol.WithEnv("GHOSTLAN_TOKEN=not-"+token).TryConnect(relay.Address(), testRoom), "wrong_token", 1)
	match.waitForFlow()
	if members := relayMetric(t, server, `members{kind="ghostlan"}`); members != 2 {
		t.Errorf("%v members are left", members)
	}
	carol.WithEnv("GHOSTLAN_TOKEN="+token).Connect(relay.Address(), testRoom)
	if strings.Contains(relay.Process.Output()+carol.Daemon().Output(), token) {
		t.Error("the token is in a log")
	}
}

func TestRelaysShareAMachineAndKeepTheirMetricsToIt(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	server := l.Host("relay")
	server.StartRelay("--cores", "4")
	if health := askRelay(t, server, "/healthz"); health != "ok\n" {
		t.Errorf("the health check says %q", health)
	}
	if _, err := server.Dial("tcp", server.IPv4().String()+":9401"); err == nil {
		t.Error("the metrics are public")
	}
	server.Start("ghostlan-relay", "--listen", ":40002").WaitForOutput("listening")
	for _, args := range [][]string{{"--cores", "4"}, {"--listen", ":40003", "--metrics", "127.0.0.1:9401"}} {
		if result := server.Run("ghostlan-relay", args...); result.ExitCode != 1 || !strings.Contains(result.Stderr, "already in use") {
			t.Errorf("want a taken port to fail: %v", result)
		}
	}

	// Each core's socket gets a copy of a broadcast.
	probe := l.Host("neighbour").ListenUDP(0)
	probe.Send(netip.MustParseAddrPort("255.255.255.255:40001"), plainrelay.PingDatagram(""))
	probe.Receive()
	l.Consistently("a broadcast has one answer", 200*time.Millisecond, func() bool { return !hasWaiting(probe) })
}

func hasWaiting(socket *lab.Socket) bool {
	_ = socket.SetReadDeadline(time.Now().Add(time.Millisecond))
	_, err := socket.Read(make([]byte, 1))
	return err == nil
}

func TestAStrictRelayServesGhostlanAloneAndSaysWhenItStops(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartRelay("--strict", "--max-members-per-address", "1")
	alice, bob := twoMembers(l, relay)
	match := startMatch(alice, bob)
	housemate := alice.Network().Host("housemate").WithEnv("GHOSTLAN_RESOLVERS=")
	expectOneRoom(t, housemate.Ghostlan("rooms", "--relay", relay.Address()), testRoom, relay.AddrPort(), "alice", "bob")
	housemate.StartDaemon()
	expectFailure(t, housemate.TryConnect(relay.Address(), testRoom), "too_many_from_address", 1)

	game, join := housemate.ListenUDP(0), plainrelay.JoinDatagram(testRoom, "game", netip.Addr{})
	game.Send(relay.AddrPort(), ghost.Empty(ghost.TypeList))
	game.Send(relay.AddrPort(), join)
	if answer := game.Receive().Payload; len(answer) > len(join) {
		t.Errorf("a game was sent %d bytes", len(answer))
	}

	if result := relay.Process.Stop(); result.ExitCode != 0 {
		t.Errorf("stopping: %v", result)
	}
	alice.WaitForStatus("has been told", func(s lab.Status) bool {
		return s.Error != nil && s.Error.Code == "relay_stopped"
	})
	relay.Start()
	match.waitForFlow()
}

func TestAHostsRelayBoundsWhatStrangersCanDrawFromIt(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	host := l.Host("host")
	host.StartDaemon()
	host.HostRoom("--open", "--port-mapping=false")
	stranger, relay := l.Host("stranger").ListenUDP(0), relayAt(host.IPv4())
	start, received := time.Now(), 0
	for range 500 {
		stranger.Send(relay, ghost.Empty(ghost.TypeList))
		stranger.Send(relay, plainrelay.PingDatagram(""))
		for answer := stranger.Receive().Payload; !plainrelay.IsPong(answer); answer = stranger.Receive().Payload {
			received += len(answer)
		}
	}
	if allowed := int((time.Since(start).Seconds() + 1.1) * (32 << 10)); received == 0 || received > allowed {
		t.Errorf("500 Lists drew %d bytes, and %d are allowed", received, allowed)
	}
}

func TestAPrivateHostsRelayAmplifiesNothing(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	host := withDaemon(l.Host("host"))
	host.HostRoom(append(ownRelay, "--port-mapping=false")...)
	stranger, relay := l.Host("stranger").ListenUDP(0), relayAt(host.IPv4())
	stranger.Send(relay, ghost.Empty(ghost.TypeList))
	stranger.Send(relay, plainrelay.PingDatagram(""))
	if answer := stranger.Receive().Payload; !plainrelay.IsPong(answer) {
		t.Errorf("a List drew %d bytes", len(answer))
	}
}

func TestAGamePlaysOnBesideACopyAtTheRelaysLimit(t *testing.T) {
	t.Parallel()
	const limit, size = 2 << 20, 4 << 20
	l := lab.New(t)
	server := l.Host("relay")
	relay := server.StartRelay("--member-bytes", strconv.Itoa(limit))
	players := [2]member{{Host: l.Player("alice")}, {Host: l.Player("bob")}}
	for i, p := range players {
		players[i].joined = p.WithStdin("a long password for the copy").Connect(relay.Address(), testRoom, "--password-file", "-", "--direct=false", "--redundancy", "off")
	}
	alice, bob := players[0], players[1]
	match := startMatch(alice, bob)
	missing := func() int { stats := match.there.Stats(); return stats.Sent - stats.Received }
	missingBefore := missing()

	listener := bob.ListenTCP(bob.at(25565))
	conn, err := alice.Dial("tcp", bob.at(25565).String())
	if err != nil {
		t.Fatal(err)
	}
	go func() {
		_, _ = conn.Write(make([]byte, size))
		_ = conn.Close()
	}()
	accepted, err := listener.Accept()
	if err != nil {
		t.Fatal(err)
	}
	defer accepted.Close()
	start := time.Now()
	_ = accepted.SetDeadline(start.Add(lab.Patience))
	if copied, err := io.Copy(io.Discard, accepted); copied != size {
		t.Fatalf("copied %d bytes: %v", copied, err)
	}
	t.Logf("copied in %v, with %v packets over the limit", time.Since(start), relayMetric(t, server, `drops_total{reason="byte_limit"}`))
	l.Eventually("every game packet has arrived", func() bool { return missing() <= missingBefore })
}
