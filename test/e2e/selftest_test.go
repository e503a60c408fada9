//go:build lab && linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func (d diagnosis) passedChecks() string {
	var names []string
	for _, check := range d.Passed {
		names = append(names, check.Check)
	}
	return strings.Join(names, " ")
}

func TestTheSelfTestPassesAndLeavesNothing(t *testing.T) {
	t.Parallel()
	const all = "clock adapter changes sending delivery tcp ipv6 closed_port home_address owners names capture cleanup"
	l := lab.New(t)
	pc := l.NAT("router", lab.PortRestricted).Host("alice")
	traces := func() string {
		return pc.MustRun("sh", "-c", "ip -brief link; ip route show table all; tc filter show dev eth0 egress; cat /etc/hosts; cat "+lab.StateDir+"/*; true")
	}
	expectPass := func() {
		t.Helper()
		before := traces()
		if d := doctorOn(t, l, pc, "--self-test").diagnose(); len(d.Findings) > 0 || d.passedChecks() != all || !d.passed("capture", "were seen") {
			t.Errorf("got %+v", d)
		}
		if after := traces(); after != before {
			t.Errorf("before:\n%s\nafter:\n%s", before, after)
		}
	}
	expectFailure(t, pc.As(ordinaryUID).Ghostlan("doctor", "--self-test"), "daemon_not_running", 3)
	expectPass()
	pc.StartDaemon()
	expectPass()

	pc.HostRoom("--port-mapping=false")
	expectFailure(t, pc.Ghostlan("doctor", "--self-test"), "already_connected", 1)
	expectFailure(t, pc.Ghostlan("doctor", "--unblock", "2342/udp"), "unsupported", 1)
	pc.WaitForState("connected")
}

func TestTheSelfTestFindsAFirewallAndHoldsOffAJoin(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := l.Player("alice")
	pc.WithStdin(`table inet filter { chain input { type filter hook input priority 0; iifname "ghost0" ip daddr 255.255.255.255 drop; }; }`).MustRun("nft", "-f", "-")
	test := pc.Start("ghostlan", "doctor", "--self-test")
	l.Eventually("the self-test has its adapter", func() bool { return pc.Interface("ghost0") != nil })
	expectFailure(t, pc.Ghostlan(pc.WithDefaults("host")...), "already_connected", 1)
	result := test.Wait()
	broken := slices.DeleteFunc(strings.Split(result.Stdout, "\n"), func(line string) bool { return !strings.HasPrefix(line, "BROKEN") })
	if result.ExitCode != 1 || len(broken) != 1 || !strings.Contains(broken[0], "datagram to 255.255.255.255 does not reach") {
		t.Errorf("got %v", result)
	}
	pc.HostRoom("--port-mapping=false")
}
