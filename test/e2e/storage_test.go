//go:build lab && linux

package e2e

import (
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

// smallDisk mounts a disk of 64 KiB.
func smallDisk(pc *lab.Host, path string) (fill, free func()) {
	pc.MustRun("mount", "--mkdir", "-t", "tmpfs", "-o", "size=64k", "tmpfs", path)
	fill = func() { pc.MustRun("sh", "-c", `! head -c 1M /dev/zero > "$0"/filler`, path) }
	return fill, func() { pc.MustRun("rm", path+"/filler") }
}

func warnsOf(status lab.Status, code string, words ...string) bool {
	return slices.ContainsFunc(status.Warnings, func(warning lab.Problem) bool {
		return warning.Code == code && !slices.ContainsFunc(words, func(word string) bool { return !strings.Contains(warning.Message, word) })
	})
}

func TestAFullDiskLosesNoProfile(t *testing.T) {
	t.Parallel()
	pc := lab.New(t).Host("alice")
	fill, free := smallDisk(pc, lab.ConfigDir)
	pc.MustRun("ghostlan", "profile", "set", "friday", "room="+testRoom)
	fill()
	files := func() string { return pc.MustRun("sh", "-c", `cd "$0" && ls -A && cat friday.toml`, lab.ConfigDir) }
	before := files()
	for _, name := range []string{"friday", "saturday"} {
		result := pc.Ghostlan("profile", "set", name, "room=OTHER")
		expectFailure(t, result, "storage", 1)
		if !strings.Contains(result.Problem().Message, "no space left") {
			t.Errorf("want the cause from %v", result)
		}
	}
	if after := files(); after != before {
		t.Errorf("the profiles were %q, and are %q", before, after)
	}
	free()
	pc.MustRun("ghostlan", "profile", "set", "friday", "room=OTHER")
}

func TestAnOversizedProfileIsRefusedUnread(t *testing.T) {
	t.Parallel()
	pc := lab.New(t).Host("alice")
	pc.MustRun("ghostlan", "profile", "set", "friday", "room="+testRoom)
	pc.MustRun("truncate", "--size", "1T", lab.ConfigDir+"/huge.toml")
	expectFailure(t, pc.Ghostlan("profile", "show", "huge"), "bad_profile", 2)
	expectFailure(t, pc.Ghostlan("profile", "set", "huge", "room=OTHER"), "bad_profile", 2)
	if list := pc.Ghostlan("profile", "list"); !strings.Contains(list.Stdout, "friday") {
		t.Errorf("one bad profile hides the rest: %v", list)
	}
}

func TestAFullDiskEndsNoGame(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	relay, pc := l.Host("relay").StartRelay().Address(), l.Host("alice")
	fill, free := smallDisk(pc, lab.StateDir)
	// The file ends on a page's last byte, so that it cannot grow at all.
	const start = "127.0.0.1 localhost\n#"
	hosts := start + strings.Repeat("-", 4096-len(start)-1) + "\n"
	pc.WriteFile(lab.StateDir+"/hosts", hosts)
	pc.MustRun("ln", "-sf", lab.StateDir+"/hosts", "/etc/hosts")
	pc.StartDaemon()
	pc.Connect(relay, "EARLIER")
	pc.Disconnect()
	rooms := pc.ReadFile(lab.StateDir + "/rooms.json")

	fill()
	alice := member{pc, pc.Connect(relay, testRoom)}
	pc.WaitForStatus("warns of both files", func(status lab.Status) bool {
		return warnsOf(status, "storage", "no space left", "will not come back") && warnsOf(status, "names_unavailable", "/etc/hosts", "free some")
	})
	expectHostsFile(t, pc, hosts)
	if got := pc.ReadFile(lab.StateDir + "/rooms.json"); got != rooms {
		t.Errorf("rooms.json became %q", got)
	}
	if got := pc.MustRun("ls", "-A", lab.StateDir); got != "filler\nhosts\nrooms.json\n" {
		t.Errorf("the failed writes left %q", got)
	}
	startMatch(alice, joinFrom(l.Host("bob"), relay))

	free()
	waitForName(l, pc, "alice.ghost.internal", alice.joined.Address.String())
	fill()
	pc.Disconnect()
	expectHostsFile(t, pc, hosts)
}

func TestCutOffStateIsReportedAndKept(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := l.Player("alice")
	pc.MustRun("ghostlan", "profile", "set", "friday", "room="+testRoom)
	pc.HostRoom(ownRelay...)
	pc.Daemon().Kill()
	pc.MustRun("sh", "-c", `cd "$0" && truncate --size 30 active.json rooms.json relay.json`, lab.StateDir)

	pc.StartDaemon()
	if status := pc.Status(); status.State != "disconnected" || !warnsOf(status, "storage", "active.json.damaged") || !warnsOf(status, "storage", "rooms.json.damaged") {
		t.Errorf("the status is %+v", status)
	}
	// Invites name the relay's id, so only the player may decide on another.
	result := pc.Ghostlan(pc.WithDefaults(append([]string{"host"}, ownRelay...)...)...)
	if expectFailure(t, result, "storage", 1); !strings.Contains(result.Problem().Message, "relay.json") {
		t.Errorf("want the file's name from %v", result)
	}
	pc.MustRun("rm", lab.StateDir+"/relay.json")
	if got := pc.HostRoom(append(ownRelay, "friday")...); got.Room != testRoom {
		t.Errorf("the profile gave %+v", got)
	}
}
