//go:build lab && linux

package browser_test

import (
	"fmt"
	"net/netip"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestAnUnknownGameCostsOneClick(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := l.Player("alice"), l.Player("bob")
	room := alice.HostRoom("--relay", l.Host("relay").StartRelay().Address())
	bob.ConnectInvite(room.Invite, "--name", "`bob`<b>")
	_, aliceURL := startUI(alice)
	_, bobURL := startUI(bob)
	host, guest := startChromium(t, l, alice).open(aliceURL), startChromium(t, l, bob).open(bobURL)
	dial := func(port uint16) *lab.Process {
		alice.ListenTCP(netip.AddrPortFrom(netip.IPv4Unspecified(), port))
		return bob.Start("bash", "-c", fmt.Sprintf("exec 3<>/dev/tcp/%s/%d", room.Address, port))
	}

	game := dial(12345)
	host.see("`bob`<b> wants to reach browser.test on TCP 12345")
	guest.see("Waiting for alice to allow TCP 12345")
	host.click("Allow 12345/tcp")
	if result := game.Wait(); result.ExitCode != 0 {
		t.Fatal(result)
	}
	guest.waitFor(`!document.body.innerText.includes("Waiting for")`)
	host.click("Close 12345/tcp")
	alice.WaitForStatus("allows nothing", func(s lab.Status) bool { return len(s.Allowed) == 0 })

	t.Log("what does not look like a game takes a second click")
	share := dial(445)
	host.click("Allow 445/tcp…")
	host.see("Open 445/tcp to every member?", "That port is for file sharing")
	if !share.Running() {
		t.Fatal(share.Wait())
	}
	host.click("Allow")
	if result := share.Wait(); result.ExitCode != 0 {
		t.Fatal(result)
	}

	t.Log("the doctor has the same button")
	other := dial(12346)
	host.see("TCP 12346")
	host.click("Doctor")
	host.click("Allow 12346/tcp")
	if result := other.Wait(); result.ExitCode != 0 {
		t.Fatal(result)
	}
}
