package daemon

import (
	"bytes"
	"crypto/rand"
	"net"
	"net/netip"
	"runtime"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/link"
)

// The system takes microseconds over its own broadcast, unless it is very busy.
const homeKnockWait = 400 * time.Millisecond

// homeBroadcast returns that of the main network. Containers' bridges have firewalls of their own, and no members.
func (s system) homeBroadcast() (netip.Addr, bool) {
	networks, _ := s.networks() // with no list there is nothing to test
	for _, own := range s.addresses() {
		for _, network := range networks {
			if broadcast, ok := network.Broadcast(); ok && network.Prefix.Addr() == own {
				return broadcast, true
			}
		}
	}
	return netip.Addr{}, false
}

// knockAtHome sees whether the firewall lets a housemate's search in. Linux hands a PC its own
// broadcast as if it had come from the network, and shows a raw socket only what the firewall passes.
func (s system) knockAtHome() control.Passage {
	broadcast, ok := s.homeBroadcast()
	if !ok || runtime.GOOS != "linux" {
		return control.Untested
	}
	behind, err := net.ListenIP("ip4:udp", &net.IPAddr{IP: broadcast.AsSlice()})
	if err != nil {
		return control.Untested
	}
	defer behind.Close()
	sender, err := net.ListenUDP("udp4", nil)
	if err != nil {
		return control.Untested
	}
	defer sender.Close()
	knock := []byte(rand.Text())
	if _, err := sender.WriteToUDPAddrPort(knock, netip.AddrPortFrom(broadcast, link.HomePort)); err != nil {
		return control.Untested
	}
	_ = behind.SetReadDeadline(time.Now().Add(homeKnockWait))
	for packet := make([]byte, 128); ; {
		if n, err := behind.Read(packet); err != nil {
			return control.Dropped
		} else if bytes.HasSuffix(packet[:n], knock) {
			return control.Passed
		}
	}
}
