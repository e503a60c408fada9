//go:build lab && linux

package browser_test

import (
	"net/netip"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestAHostedGameHasAnAddressToCopy(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := l.Player("alice"), l.Player("bob")
	room := alice.HostRoom("--relay", l.Host("relay").StartRelay().Address(), "--name", "<b>alice")
	bob.ConnectInvite(room.Invite)
	_, url := startUI(bob)
	guest := startChromium(t, l, bob).open(url)
	guest.see("None has been seen yet")

	server := alice.ListenTCP(netip.AddrPortFrom(netip.IPv4Unspecified(), 3979))
	guest.see("OpenTTD, hosted by <b>alice")
	guest.click("Copy " + room.At(3979).String())
	guest.see("Copied")
	if got := guest.clipboard(); got != room.At(3979).String() {
		t.Errorf("copied %q", got)
	}
	_ = server.Close()
	guest.see("None has been seen yet")
}
