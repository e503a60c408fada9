//go:build lab && linux

package e2e

import (
	"fmt"
	"io"
	"os"
	"strings"
	"syscall"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/plainrelay"
)

// networkState is everything that a connection may change on a PC.
func networkState(pc *lab.Host) string {
	return pc.MustRun("sh", "-ec", `
		ip -brief link; ip -brief address; ip rule
		ip -4 route show table all; ip -6 route show table all
		ss -Hantuw0; cat /etc/hosts /etc/resolv.conf`)
}

func expectNetworkState(t *testing.T, pc *lab.Host, want string) {
	t.Helper()
	if got := networkState(pc); got != want {
		t.Errorf("%s began as\n%s\nand ended as\n%s", pc.Name(), want, got)
	}
}

func openFiles(t *testing.T, p *lab.Process) int {
	t.Helper()
	files, err := os.ReadDir(fmt.Sprintf("/proc/%d/fd", p.PID()))
	if err != nil {
		t.Fatal(err)
	}
	return len(files)
}

// expectNothingLeft runs use, which must end disconnected, a few times, so that
// even one goroutine or file lost each time stands out.
func expectNothingLeft(t *testing.T, l *lab.Lab, pc *lab.Host, use func()) {
	t.Helper()
	network, goroutines, files := networkState(pc), pc.Runtime().Goroutines, openFiles(t, pc.Daemon())
	for range 3 {
		use()
		expectNetworkState(t, pc, network)
		if status := pc.Status(); status.State != "disconnected" || status.Address.IsValid() || len(status.Peers) != 0 {
			t.Errorf("the status is %+v", status)
		}
	}
	l.Eventually(fmt.Sprintf("the daemon is back to %d goroutines", goroutines), func() bool { return pc.Runtime().Goroutines <= goroutines })
	l.Eventually(fmt.Sprintf("the daemon is back to %d open files", files), func() bool { return openFiles(t, pc.Daemon()) <= files })
}

func TestDisconnectLeavesNothing(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		bob := joinFrom(l.NAT("bob-router", lab.PortRestricted).Host("bob"), relay.Address())
		server, alice := bob.ListenUDP(lab.GamePort), l.Player("alice")
		expectNothingLeft(t, l, alice, func() {
			joined := alice.Connect(relay.Address(), testRoom)
			client := alice.ListenUDP(0)
			client.Send(bob.at(lab.GamePort), []byte("hello"))
			server.Expect(joined.At(lab.GamePort), []byte("hello"))
			client.Close()
			alice.Disconnect()
		})
		bob.WaitForPeers(0)
		if relay.Plain != nil && relay.Plain.Leaves() < 3 {
			t.Errorf("three disconnects sent %d Leaves", relay.Plain.Leaves())
		}
	})
}

func TestDisconnectEndsTheEmbeddedRelay(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice := l.Player("alice")
	expectNothingLeft(t, l, alice, func() {
		alice.HostRoom("--open")
		alice.Disconnect()
	})
}

func TestDisconnectWorksWhileReconnecting(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay, alice := l.Host("relay").StartRelay(), l.Player("alice")
	before := networkState(alice)
	alice.Connect(relay.Address(), testRoom)
	relay.Kill()
	alice.WaitForState("reconnecting")
	alice.Disconnect()
	expectNetworkState(t, alice, before)
}

func TestDisconnectIsRemembered(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice := l.Player("alice")
	alice.Connect(l.Host("relay").StartRelay().Address(), testRoom)
	alice.Disconnect()
	alice.Daemon().Kill()
	alice.StartDaemon()
	l.Consistently("the daemon stays out", lab.Silence, func() bool { return alice.Status().State == "disconnected" })
}

func TestCtrlCCancelsAJoin(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay, alice := l.Host("relay").StartPlainRelay(plainrelay.Quirks{}), l.Player("alice")
	expectNothingLeft(t, l, alice, func() {
		relay.Host.Line().Cut()
		join := alice.StartConnect(relay.Address(), testRoom)
		alice.WaitForState("connecting")
		join.Signal(syscall.SIGINT)
		expectFailure(t, join.Wait(), "cancelled", 1)

		// A join that had carried on in the daemon would now succeed.
		relay.Host.Line().Repair()
		alice.WaitForState("disconnected")
	})
	if members := relay.Plain.Members(testRoom); len(members) != 0 {
		t.Errorf("the relay has %+v", members)
	}
}

func TestConnectTwice(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay := l.Host("relay").StartPlainRelay(plainrelay.Quirks{})
	alice := joinFrom(l.NAT("router", lab.PortRestricted).Host("alice"), relay.Address())
	checkAdapter, entry := keepsAdapter(t, alice), relay.Plain.Members(testRoom)[0]

	if again := alice.Connect(relay.Address(), testRoom); again.State != "connected" || again.Address != alice.joined.Address {
		t.Errorf("the same settings gave %+v", again)
	}
	renamed := alice.TryConnect(relay.Address(), testRoom, "--name", "other")
	expectFailure(t, renamed, "already_connected", 1)
	expectPhrases(t, renamed.Problem().Message, "disconnect")
	// A launcher must ask to change rooms.
	response, err := alice.API().Post("http://daemon/v1/connect", "application/json",
		strings.NewReader(fmt.Sprintf(`{"relay": %q, "room": "OTHER", "name": "alice", "game_port": %d}`, relay.Address(), lab.GamePort)))
	if err != nil {
		t.Fatal(err)
	}
	defer response.Body.Close()
	answer, _ := io.ReadAll(response.Body)
	expectPhrases(t, string(answer), `"already_connected"`, "disconnect")
	checkAdapter()
	if members := relay.Plain.Members(testRoom); len(members) != 1 || members[0] != entry {
		t.Errorf("the relay had %+v and has %+v", entry, members)
	}

	if other := alice.Connect(relay.Address(), "OTHER"); other.State != "connected" || other.Room != "OTHER" {
		t.Errorf("another room gave %+v", other)
	}
	l.Eventually("the first room is left", func() bool { return len(relay.Plain.Members(testRoom)) == 0 })
}

// BenchmarkDisconnect times the whole command. The target is 500 ms.
func BenchmarkDisconnect(b *testing.B) {
	l := lab.New(b)
	relay, alice := l.Host("relay").StartRelay(), l.Player("alice")
	for b.Loop() {
		b.StopTimer()
		alice.Connect(relay.Address(), testRoom)
		b.StartTimer()
		alice.Disconnect()
	}
	b.ReportMetric(float64(b.Elapsed().Milliseconds())/float64(b.N), "ms/op")
}
