//go:build lab && linux

package systemd_test

import (
	"regexp"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

const helperSocket = "/run/ghostlan-hosts.sock"

func (p *pc) installDeb() { p.sudo("dpkg", "--install", p.download("ghostlan", oldVersion, "deb")) }

func (p *pc) helpers() []string {
	return regexp.MustCompile(`ghostlan-hosts@\S+`).FindAllString(p.alice.MustRun("systemctl", "list-units", "--plain", "--full", "ghostlan-hosts@*"), -1)
}

func TestTheServiceIsConfinedAndWatched(t *testing.T) {
	p := newPC(t)
	p.installDeb()
	p.join("ghostlan")
	p.expectHardened("ghostlan.service")
	p.expectHardened("ghostlan-hosts@any.service")
	p.expectHardened("ghostlan-programs@any.service")
	if got := p.alice.Run("systemd-analyze", "verify", "--man=no", "ghostlan.service", "ghostlan-hosts@any.service", "ghostlan-programs@any.service"); got.ExitCode != 0 || got.Stderr != "" {
		t.Error(got)
	}
	const netAdminAndRaw = "CapEff:\t0000000000003000"
	if got := p.alice.ReadFile("/proc/" + p.property("ghostlan", "MainPID") + "/status"); !strings.Contains(got, netAdminAndRaw) || strings.Contains(got, "Uid:\t0\t") {
		t.Errorf("the daemon's process:\n%s", got)
	}
	p.expectFailure(p.player.Run("ls", "/var/lib/ghostlan"), 2, "Permission denied")
	if got := p.player.Run("find", "/run/ghostlan", helperSocket, "-writable").Stdout; got != "/run/ghostlan/ghostlan.sock\n" {
		t.Errorf("a member of the group can write\n%s", got)
	}
	p.expectMethod(throughResolved)

	p.alice.WriteFile("/etc/systemd/system/ghostlan.service.d/quick.conf", "[Service]\nWatchdogSec=3\nTimeoutAbortSec=1\n")
	p.expectRestart(func() { p.alice.MustRun("sh", "-c", "systemctl daemon-reload && systemctl restart ghostlan") })
	fed := map[string]bool{}
	p.lab.Eventually("the watchdog is fed for more than a period", func() bool {
		fed[p.property("ghostlan", "WatchdogTimestampMonotonic")] = true
		return len(fed) > 4
	})
	if restarts := p.property("ghostlan", "NRestarts"); restarts != "0" {
		t.Errorf("a healthy daemon was restarted %s times", restarts)
	}
	p.expectRestart(func() { p.alice.MustRun("systemctl", "kill", "--signal=STOP", "ghostlan") })
}

func TestTheSandboxAllowsATAPAndDiscovery(t *testing.T) {
	p := newPC(t)
	p.installDeb()
	p.player.MustRun("ghostlan", p.connectArgs("--adapter", "tap")...)
	p.expectGame()
	p.expectMethod(throughResolved)
	if got := p.alice.MustRun("ip", "link", "show", p.status().Interface); !strings.Contains(got, "link/ether") {
		t.Errorf("the adapter is no TAP:\n%s", got)
	}
	if got := p.alice.MustRun("ss", "--packet", "--all", "--processes"); !strings.Contains(got, `"ghostlan"`) {
		t.Errorf("the daemon has no packet socket, and warns of %+v:\n%s", p.status().Warnings, got)
	}
	if got := p.alice.MustRun("tc", "filter", "show", "dev", lab.Adapter, "egress"); !strings.Contains(got, p.status().Interface) {
		t.Errorf("nothing turns a Wine game's packets into the room:\n%s", got)
	}
}

func TestTheHostsHelper(t *testing.T) {
	p := newPC(t)
	p.alice.MustRun("systemctl", "mask", "--now", "systemd-resolved")
	p.installDeb()
	p.alice.WriteFile("/etc/systemd/system/ghostlan.service.d/once.conf", "[Service]\nRestart=no\n")
	p.alice.MustRun("systemctl", "daemon-reload")
	expectGone := func() {
		t.Helper()
		p.lab.Eventually("the names and the helper are gone", func() bool { return p.alice.ReadFile("/etc/hosts") == p.hosts && p.helpers() == nil })
	}
	start := func() {
		t.Helper()
		p.lab.Eventually("systemd sees the daemon's death", func() bool { return p.property("ghostlan", "ActiveState") == "failed" })
		p.sudo("ghostlan", "service", "start")
	}
	expectGone()
	p.join("ghostlan")
	p.expectMethod("hosts")

	// No daemon comes back to tidy up.
	p.alice.MustRun("systemctl", "kill", "--signal=KILL", "ghostlan")
	expectGone()
	start()
	p.expectMethod("hosts")

	for name, upset := range map[string]string{
		"carl": "systemctl kill --signal=KILL 'ghostlan-hosts@*'",
		"dora": "cp -p /etc/hosts /etc/hosts.new && mv /etc/hosts.new /etc/hosts",
	} {
		p.alice.MustRun("sh", "-c", upset)
		address := p.lab.Player(name).Connect(p.relay, room).Address.String()
		p.lab.Eventually(name+" resolves, from one block", func() bool {
			return p.getent(name+".ghost.internal") == address && strings.Count(p.alice.ReadFile("/etc/hosts"), bobName) == 2
		})
	}
	p.player.MustRun("ghostlan", "disconnect")
	expectGone()

	// As after a power cut, neither lives to tidy up. The next daemon does, in no room.
	p.join("ghostlan")
	p.expectMethod("hosts")
	p.alice.MustRun("sh", "-ec", `systemctl kill --signal=KILL 'ghostlan-hosts@*'; systemctl kill --signal=KILL ghostlan
		rm /var/lib/ghostlan/active.json; grep ghostlan /etc/hosts`)
	start()
	expectGone()

	// Even if its socket is opened to all, it serves no other user.
	p.alice.MustRun("sh", "-c", "systemctl stop ghostlan && systemctl start ghostlan-hosts.socket && chmod 666 "+helperSocket+" && install -d -o player /run/own")
	p.alice.MustRun("systemd-run", "--uid=player", "--property=AmbientCapabilities=CAP_NET_ADMIN", "--property=Type=notify",
		"--setenv=GHOSTLAN_SOCKET=/run/own/socket", "--setenv=GHOSTLAN_HOSTS_HELPER="+helperSocket, "ghostlan", "daemon")
	p.player.MustRun("env", append([]string{"GHOSTLAN_SOCKET=/run/own/socket", "ghostlan"}, p.connectArgs("--room", "OTHER")...)...)
	p.lab.Eventually("the helper refuses", func() bool {
		return strings.Contains(p.alice.MustRun("journalctl", "--identifier=ghostlan"), "may not change the hosts file")
	})
	expectGone()
}

func TestTheServiceAndRootsOwnDaemonTakeTurns(t *testing.T) {
	p := newPC(t)
	bare := p.unpack("ghostlan", oldVersion) + "/ghostlan"
	runByHand := func() *lab.Process {
		t.Helper()
		daemon := p.alice.Start("sh", "-c", `echo $$ >/run/by-hand.pid; exec "$0" daemon`, bare)
		daemon.WaitForOutput("listening")
		return daemon
	}
	kill := func(daemon *lab.Process) {
		p.alice.MustRun("sh", "-c", "kill -KILL $(cat /run/by-hand.pid)")
		daemon.Wait()
	}

	daemon := runByHand()
	p.alice.MustRun(bare, p.connectArgs()...)
	p.expectFailure(p.player.Run("sudo", bare, "service", "install"), 1, "a daemon is already running")
	p.expectGame()
	kill(daemon)
	p.sudo("ghostlan", "service", "start")
	p.expectGame()
	for _, user := range []string{"", "player"} {
		p.expectFailure(p.alice.As(user).Run("ghostlan", p.connectArgs("--foreground")...), 1, "sudo ghostlan service stop")
	}

	// Now root writes in the service's folders.
	p.sudo("ghostlan", "service", "stop")
	daemon = runByHand()
	p.expectGame()
	p.player.MustRun("ghostlan", "disconnect")
	p.join("ghostlan")
	kill(daemon)
	p.sudo("ghostlan", "service", "start")
	p.expectGame()
}
