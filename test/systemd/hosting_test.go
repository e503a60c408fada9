//go:build lab && linux

package systemd_test

import (
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/standin"
)

func TestTheSandboxAllowsPortMappingAndWatchingForSleep(t *testing.T) {
	p := newPC(t)
	gateway := p.home.StartUPnP(standin.Quirks{PermanentOnly: true})
	p.installDeb()
	if got := p.player.MustRun("ghostlan", "host", "--resolvers", ""); !strings.Contains(got, "ghostlan://"+p.home.Router().IPv4().String()) {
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
