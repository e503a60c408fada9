//go:build lab && linux

package systemd_test

import (
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestTheDebFromInstallToRemoval(t *testing.T) {
	p := newPC(t)
	expectUnchanged := p.remember()
	p.sudo("dpkg", "--install", p.download("ghostlan", oldVersion, "deb"))
	p.expectMenuEntry("/usr/bin/ghostlan")
	p.player.MustRun("ghostlan", "profile", "set", "friday", "room=FRIDAY")
	p.join("ghostlan")
	p.expectMethod(throughResolved)
	p.expectOtherNames()

	guest := p.alice.As("guest")
	p.expectFailure(guest.Run("ghostlan", "disconnect"), 1, "sudo usermod -aG ghostlan guest")
	p.expectFailure(guest.Run("ghostlan", p.connectArgs("--json")...), 1, "no_permission")
	p.expectFailure(guest.Run("ghostlan", "service", "stop"), 1, "sudo ghostlan service stop")
	p.expectFailure(p.alice.Run("ghostlan", "service", "uninstall"), 1, "apt remove ghostlan")

	kill := func() { p.alice.MustRun("systemctl", "kill", "--signal=KILL", "ghostlan") }
	p.expectRestart(kill)
	p.expectMethod(throughResolved)

	p.alice.MustRun("systemctl", "mask", "--now", "systemd-resolved")
	p.expectMethod("hosts")
	p.expectRestart(kill)
	p.expectMethod("hosts")

	p.expectRestart(func() { p.sudo("dpkg", "--install", p.download("ghostlan", newVersion, "deb")) })
	p.expectRunningVersion("ghostlan", newVersion)
	p.expectMethod("hosts")

	p.alice.MustRun("systemctl", "unmask", "systemd-resolved")
	p.expectRestart(p.alice.Reboot)
	p.expectMethod(throughResolved)

	// Removal comes in mid-game, with names in the hosts file.
	p.alice.MustRun("systemctl", "mask", "--now", "systemd-resolved")
	p.expectMethod("hosts")
	p.sudo("dpkg", "--remove", "ghostlan")
	p.bob.WaitForPeers(0)
	p.alice.MustRun("sh", "-c", "systemctl unmask systemd-resolved && systemctl start systemd-resolved")
	expectUnchanged()
	p.player.MustRun("test", "-s", "/home/player/.config/ghostlan/friday.toml")

	// dpkg takes this for an upgrade.
	p.sudo("dpkg", "--install", p.download("ghostlan", newVersion, "deb"))
	p.join("ghostlan")
}

func TestTheRPMFromInstallToRemoval(t *testing.T) {
	p := newPC(t)
	expectUnchanged := p.remember()
	// Debian's rpm does not know what dpkg has installed.
	rpm := func(args ...string) { p.sudo(append([]string{"rpm", "--nodeps"}, args...)...) }
	rpm("--install", p.download("ghostlan", oldVersion, "rpm"))
	p.join("ghostlan")
	p.expectRestart(func() { rpm("--upgrade", p.download("ghostlan", newVersion, "rpm")) })
	p.expectRunningVersion("ghostlan", newVersion)

	p.sudo("systemctl", "disable", "--now", "ghostlan")
	rpm("--upgrade", "--oldpackage", p.download("ghostlan", oldVersion, "rpm"))
	p.expectService(serviceState{Installed: true})
	p.expectFailure(p.player.Run("ghostlan", "status"), 3, "sudo ghostlan service start")

	rpm("--erase", "ghostlan")
	// On a system of rpm's own, other packages own these folders.
	p.alice.MustRun("sh", "-c", "cd /usr/share && rmdir -p --ignore-fail-on-non-empty licenses fish/* zsh/site-functions applications icons/hicolor/scalable/apps /etc/xdg/autostart")
	expectUnchanged()
}

// expectMenuEntry looks where a player's desktop would.
func (p *pc) expectMenuEntry(program string) {
	p.t.Helper()
	entry := p.player.MustRun("sh", "-lc", `IFS=:; for dir in ${XDG_DATA_DIRS:-/usr/local/share:/usr/share}; do
		cat $dir/applications/ghostlan.desktop; cat $dir/pixmaps/ghostlan.svg $dir/icons/hicolor/scalable/apps/ghostlan.svg
	done; cat /etc/xdg/autostart/ghostlan-tray.desktop`)
	for _, want := range []string{"Exec=" + program + " ui --detach -- %u\n", "Exec=" + program + " tray --if-wanted\n", "x-scheme-handler/ghostlan", "<svg"} {
		if !strings.Contains(entry, want) {
			p.t.Errorf("the menu entry lacks %q:\n%s", want, entry)
		}
	}
}

type serviceState struct {
	Installed, Running bool
	StartsAtBoot       bool `json:"starts_at_boot"`
}

func (p *pc) expectService(want serviceState) {
	p.t.Helper()
	if got := lab.Decode[serviceState](p.t, p.alice.As("guest").Run("ghostlan", "service", "status", "--json")); got != want {
		p.t.Errorf("the service is %+v, want %+v", got, want)
	}
}

func TestTheTarballFromInstallToRemoval(t *testing.T) {
	p := newPC(t)
	expectUnchanged := p.remember()
	install := func(version string) {
		p.player.MustRun("sh", "-c", "umask 077; "+p.unpack("ghostlan", version)+"/install.sh")
	}
	install(oldVersion)
	p.expectService(serviceState{true, true, true})
	p.expectMenuEntry("/usr/local/bin/ghostlan")
	p.join("ghostlan")
	p.expectMethod(throughResolved)
	p.alice.As("guest").MustRun("cat", "/usr/local/share/man/man1/ghostlan-connect.1.gz", "/usr/local/share/bash-completion/completions/ghostlan")

	p.expectRestart(func() { install(newVersion) })
	p.expectRunningVersion("ghostlan", newVersion)
	p.sudo("ghostlan", "service", "uninstall")
	expectUnchanged()

	// A package takes over from the tarball, and keeps the room.
	install(newVersion)
	p.join("ghostlan")
	p.expectRestart(func() { p.sudo("dpkg", "--install", p.download("ghostlan", oldVersion, "deb")) })
	p.expectRunningVersion("ghostlan", oldVersion)
	p.expectService(serviceState{true, true, true})
	p.sudo("dpkg", "--purge", "ghostlan")
	expectUnchanged()
}

func TestABareProgramInstallsWhereUsrIsReadOnly(t *testing.T) {
	const bare, installed = "/home/player/download", "/opt/ghostlan/bin/ghostlan"
	p := newPC(t)
	p.alice.CopyIn(p.lab.Program("ghostlan"), bare)
	protect := func() { p.alice.MustRun("mount", "--bind", "--options=ro", "/usr", "/usr") }
	expectUnchanged := p.remember()
	protect()
	p.expectFailure(p.player.Run(bare, "status"), 3, "sudo ghostlan service install")
	p.expectFailure(p.player.Run(bare, "service", "install"), 1, "sudo "+bare+" service install")

	if got := p.sudo(bare, "service", "install"); !strings.Contains(got, installed) {
		t.Errorf("it does not say where the program is:\n%s", got)
	}
	p.player.MustRun("rm", "-f", bare)
	p.join(installed)
	p.player.MustRun("sh", "-lc", "ghostlan status")
	p.expectMenuEntry(installed)

	p.expectRestart(p.alice.Reboot)
	protect()
	p.sudo(installed, "service", "uninstall")
	p.alice.MustRun("umount", "--lazy", "/usr")
	expectUnchanged()

	// SteamOS is known by this folder, and is told what its updates must keep.
	p.alice.MustRun("mkdir", "/etc/atomic-update.conf.d")
	p.sudo(p.unpack("ghostlan", oldVersion) + "/install.sh")
	if got := p.alice.MustRun("sh", "-c", "xargs cat </etc/atomic-update.conf.d/ghostlan.conf"); !strings.Contains(got, "ExecStart="+installed) {
		t.Errorf("the files to keep hold\n%s", got)
	}
}

func TestTheRelayInstalls(t *testing.T) {
	p := newPC(t)
	p.alice.MustRun("mkdir", "-p", "-m", "700", "/var/lib/private") // as systemd leaves it
	expectUnchanged := p.remember()
	dpkg := func(version string) { p.sudo("dpkg", "--install", p.download("ghostlan-relay", version, "deb")) }
	script := func(version string) { p.sudo(p.unpack("ghostlan-relay", version) + "/install.sh") }
	neighbour := p.alice.Host().Network().Host("neighbour")
	neighbour.StartDaemon()

	for _, way := range []struct {
		install func(version string)
		remove  []string
	}{
		{dpkg, []string{"dpkg", "--remove", "ghostlan-relay"}},
		{script, []string{"/home/player/ghostlan-relay/install.sh", "--uninstall"}},
	} {
		way.install(oldVersion)
		p.expectHardened("ghostlan-relay.service")
		id := p.alice.ReadFile("/var/lib/ghostlan-relay/relay.json")
		way.install(newVersion)
		p.expectRunningVersion("ghostlan-relay", newVersion)
		if p.alice.ReadFile("/var/lib/ghostlan-relay/relay.json") != id || p.property("ghostlan-relay", "UnitFileState") != "enabled" {
			t.Error("the upgrade changed the relay's id, or left it disabled")
		}

		logged := func(text string) bool {
			return strings.Contains(p.alice.MustRun("journalctl", "_PID="+p.property("ghostlan-relay", "MainPID")), text)
		}
		p.alice.MustRun("systemctl", "kill", "--signal=USR1", "ghostlan-relay")
		p.lab.Eventually("the relay logs in detail", func() bool { return logged("detailed=true") })
		neighbour.Connect(p.alice.Host().IPv4().String(), room)
		p.lab.Eventually("the relay logs the join", func() bool { return logged("member joined") })
		neighbour.Disconnect()
		p.expectRelayTakesSettings()

		p.sudo(way.remove...)
		expectUnchanged()
	}
}

// expectRelayTakesSettings follows the operator's guide.
func (p *pc) expectRelayTakesSettings() {
	p.t.Helper()
	const config, token = "/etc/ghostlan-relay.toml", "/var/lib/ghostlan-relay/token"
	write := func(text string) {
		p.alice.MustRun("sh", "-c", `echo "$1" >`+config+` && chmod 644 `+config, "sh", text)
	}
	p.alice.MustRun("sh", "-c", "umask 77 && echo a-token-for-our-friends >"+token+" && chown --reference=/var/lib/ghostlan-relay/ "+token)
	write("tls_listen = ':443'\ntoken_file = '" + token + "'")
	p.alice.MustRun("systemctl", "restart", "ghostlan-relay")
	pid := p.property("ghostlan-relay", "MainPID")
	p.alice.MustRun("systemctl", "reload", "ghostlan-relay")
	p.lab.Eventually("the relay reloads", func() bool { return strings.Contains(p.alice.MustRun("journalctl", "_PID="+pid), "token=true") })
	write("max_rooms = 0")
	if result := p.alice.Run("systemctl", "reload", "ghostlan-relay"); result.ExitCode == 0 || p.property("ghostlan-relay", "MainPID") != pid {
		p.t.Errorf("a bad file should fail the reload and leave the relay running: %v", result)
	}
	p.alice.MustRun("rm", config)
}
