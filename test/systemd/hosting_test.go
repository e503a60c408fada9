//go:build lab && linux

package systemd_test

import (
	"fmt"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/standin"
)

func TestTheSandboxAllowsPortMappingAndWatchingForSleep(t *testing.T) {
	p := newPC(t)
	gateway := p.home.StartUPnP(standin.Quirks{PermanentOnly: true})
	p.installDeb()
	if got := p.player.MustRun("ghostlan", "host", "--listen", ":40001", "--resolvers", ""); !strings.Contains(got, "ghostlan://"+p.home.Router().IPv4().String()) {
		t.Errorf("host printed\n%s", got)
	}
	p.alice.MustRun("test", "-s", "/var/lib/ghostlan/mappings.json")
	const cancelledByAClockJump = "settime flags: 03"
	p.alice.MustRun("grep", "-rq", cancelledByAClockJump, "/proc/"+p.property("ghostlan", "MainPID")+"/fdinfo")

	p.alice.MustRun("systemctl", "stop", "ghostlan")
	if left := gateway.Forwards(); len(left) != 0 {
		t.Errorf("the router is left with %v", left)
	}
}

func TestTheSandboxAllowsARoomWithoutARelay(t *testing.T) {
	p := newPC(t)
	swarm := p.lab.StartSwarm(12)
	p.dhtRouter.Store(&swarm.Addresses()[0])
	p.installDeb()
	if got := p.player.Run("ghostlan", "doctor", "--self-test").Stdout; !strings.Contains(got, "No fault found.") {
		t.Errorf("the self-test said\n%s", got)
	}
	hosted := p.player.Run("ghostlan", "host", "--dht", fmt.Sprintf("%s:%d", dhtRouterName, swarm.Addresses()[0].Port()), "--json")
	p.bob.ConnectInvite(lab.Decode[lab.Status](t, hosted).Invite, swarm.Flag()...)
	p.bob.WaitForPeers(1)
	if got := p.player.Run("ghostlan", "doctor").Stdout; !strings.Contains(got, "can find this PC, at UDP 40002") {
		t.Errorf("the doctor said\n%s", got)
	}
	if p.alice.Host().MustRun("ss", "-Hlun", "sport = 40002") == "" {
		t.Error("nothing listens for housemates")
	}

	p.player.MustRun("ghostlan", "disconnect")
	p.alice.MustRun("test", "-s", "/var/lib/ghostlan/dht.json")
	p.alice.MustRun("dpkg", "--purge", "ghostlan")
	p.alice.MustRun("test", "!", "-e", "/var/lib/ghostlan")
}
