//go:build lab && linux

package e2e

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/test/lab"
)

const (
	nonsenseWarmUp, nonsenseTotal = 2000, 12000
	// Keeping 100 bytes of each datagram, or one name in ten, would pass this.
	nonsenseHeapGrowth = 768 << 10
	nonsenseLogLines   = 150
)

var ourHostsLine = regexp.MustCompile(`^(#.*|(fd67:686f:7374::)?10\.80\.0\.\d+ [a-z0-9-]+\.ghost\.internal # ghostlan [0-9.]+)\n?$`)

func TestARelayThatSendsNonsense(t *testing.T) {
	t.Parallel()
	for _, c := range []struct {
		name              string
		extended, private bool
	}{{"plain", false, false}, {"extended", true, false}, {"private", true, true}} {
		t.Run(c.name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			server, pc := l.Host("relay"), l.NAT("router", lab.PortRestricted).Host("alice")
			relay, at := startNonsenseRelay(t, server, c.extended), server.IPv4().String()
			hosts := pc.ReadFile("/etc/hosts")
			// Frequent collections make the heap's size that of what is kept.
			pc.WithEnv("GOGC=10").StartDaemon()
			game, client := pc.ListenUDP(lab.GamePort), pc.ListenUDP(0)
			allowed := ""
			if c.private {
				pc.HostRoom("--relay", at, "--room", testRoom, "--address", victimAddress.String())
			} else {
				pc.Connect(at, testRoom, "--address", victimAddress.String())
				client.Send(netip.AddrPortFrom(saneMember.Address, lab.GamePort), nil)
				allowed = fmt.Sprintf("ip saddr 10.80.0.1-10.80.0.254 ip daddr { %v, 10.80.0.255 } udp dport %d accept\n"+
					"ip saddr %v ip daddr %[1]v udp dport %[4]d accept", victimAddress, lab.GamePort, saneMember.Address, client.Port())
			}
			strays := countStrays(pc, allowed)

			relay.setMad(true)
			after := func(datagrams int) lab.Runtime {
				l.Eventually("the relay has raved", func() bool { return relay.nonsenseSent() >= datagrams })
				return leastUse(pc)
			}
			early := after(nonsenseWarmUp)
			for _, command := range [][]string{{"status"}, {"status", "--json"}, {"qos", "--probes", "1"}, {"rooms", "--relay", at, "--resolvers", ""}} {
				result := pc.Run("ghostlan", command...)
				expectPrintable(t, result.Command, result.Stdout+result.Stderr)
				if result.ExitCode > 1 {
					t.Errorf("failed: %v", result)
				}
				expectOnlyMembersAdded(t, hosts, pc.ReadFile("/etc/hosts"))
			}
			late := after(max(nonsenseTotal, relay.nonsenseSent()+nonsenseWarmUp))
			if late.HeapBytes > early.HeapBytes+nonsenseHeapGrowth || late.Goroutines > early.Goroutines+4 {
				t.Errorf("the daemon grew from %+v to %+v", early, late)
			}
			relay.setMad(false)

			if status := pc.WaitForState("connected"); len(status.Drops) == 0 {
				t.Error("the nonsense never arrived, or was not counted")
			}
			if !c.private {
				pc.WaitForStatus("lists only bob", func(s lab.Status) bool { return len(s.Peers) == 1 && s.Peers[0].Name == "bob" })
				expectGameStillArrives(l, relay, game)
			}
			if count := strays(); count != "0" {
				t.Errorf("%s packets went beyond the game", count)
			}
			pc.Disconnect()
			expectHostsFile(t, pc, hosts)
			log := pc.Daemon().Stop()
			expectPrintable(t, "the daemon", log.Stderr)
			if lines := strings.Count(log.Stderr, "\n"); lines > nonsenseLogLines || log.ExitCode != 0 {
				t.Errorf("the daemon logged %d lines, and left with status %d", lines, log.ExitCode)
			}
		})
	}
}

// countStrays counts what the daemon hands the system, other than what the rules accept.
func countStrays(pc *lab.Host, rules string) (count func() string) {
	pc.WithStdin(`table inet watch {
		chain strays {
			type filter hook prerouting priority raw
			iifname != "ghost0" accept
			`+rules+`
			counter
		}
	}`+"\n").MustRun("nft", "-f", "-")
	return func() string {
		return regexp.MustCompile(`packets (\d+)`).FindStringSubmatch(pc.MustRun("nft", "list", "table", "inet", "watch"))[1]
	}
}

func leastUse(pc *lab.Host) lab.Runtime {
	least := pc.Runtime()
	for range 20 {
		use := pc.Runtime()
		least.Goroutines, least.HeapBytes = min(least.Goroutines, use.Goroutines), min(least.HeapBytes, use.HeapBytes)
	}
	return least
}

func expectPrintable(t *testing.T, source, output string) {
	t.Helper()
	for line := range strings.SplitSeq(output, "\n") {
		if line != safetext.Clean(line) || strings.HasPrefix(line, "192.0.2.6") {
			t.Errorf("%s printed %q", source, line)
		}
	}
}

func expectOnlyMembersAdded(t *testing.T, before, now string) {
	t.Helper()
	added, kept := strings.CutPrefix(now, before)
	for line := range strings.Lines(added) {
		// A read may end in the middle of a write.
		if !kept || (strings.HasSuffix(line, "\n") && !ourHostsLine.MatchString(line)) {
			t.Errorf("the hosts file holds %q", line)
		}
	}
}

func expectGameStillArrives(l *lab.Lab, relay *nonsenseRelay, game *lab.Socket) {
	l.Eventually("the game is heard again", func() bool {
		relay.toPlayer(ghost.Game{From: saneMember.Address, Data: []byte("ollie")}.Encode(ghost.Full))
		for {
			if got, ok := game.TryReceive(nonsenseInterval); !ok || string(got.Payload) == "ollie" {
				return ok
			}
		}
	})
}
