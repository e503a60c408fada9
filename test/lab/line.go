//go:build lab && linux

package lab

import (
	"fmt"
	"net/netip"
	"strings"
	"time"
)

// Line is the cable between a host and its network. Its faults apply in both
// directions. Packets are dropped at the far end, so the sender sees no error,
// and address resolution is spared, so a repair takes effect at once.
type Line struct {
	host, router *Host
	adapter      string
	port         string // the far end, on the router's bridge
	loss         float64
	blocked      []string
	delay        *delay
}

// SetLoss drops this fraction of packets at random, in each direction.
func (l *Line) SetLoss(fraction float64) {
	l.host.lab.t.Helper()
	l.loss = fraction
	l.applyFilter()
}

// Cut drops everything until Repair.
func (l *Line) Cut() {
	l.host.lab.t.Helper()
	l.Block("")
}

// CutFrom drops what goes to or comes from one address until Repair.
func (l *Line) CutFrom(address netip.Addr) {
	l.host.lab.t.Helper()
	family := "ip"
	if address.Is6() {
		family = "ip6"
	}
	l.Block(family + " saddr " + address.String())
	l.Block(family + " daddr " + address.String())
}

// Block drops packets that fit an nftables match until Repair: for example
// "meta l4proto udp", or "ip length > 1280".
func (l *Line) Block(match string) {
	l.host.lab.t.Helper()
	l.blocked = append(l.blocked, match)
	l.applyFilter()
}

// Repair undoes Cut, CutFrom and Block.
func (l *Line) Repair() {
	l.host.lab.t.Helper()
	l.blocked = nil
	l.applyFilter()
}

// SetPlugged pulls the cable or puts it back. Unlike Cut, the host's system sees it.
func (l *Line) SetPlugged(plugged bool) {
	l.host.lab.t.Helper()
	if !plugged {
		l.router.ip("link set " + l.port + " down")
		return
	}
	l.router.ip("link set " + l.port + " up")
	l.waitUntilUp()
}

// SetRate limits each direction, with a queue that holds packets for up to a time. Zero lifts the limit.
func (l *Line) SetRate(bitsPerSecond int, wait time.Duration) {
	l.host.lab.t.Helper()
	queue := "pfifo"
	if bitsPerSecond > 0 {
		// The burst is one full frame, so that a short GSO batch is paced too.
		queue = fmt.Sprintf("tbf rate %dbit burst 1600 latency %dms", bitsPerSecond, wait.Milliseconds())
	}
	l.host.configure("qdisc replace dev "+l.adapter+" root "+queue, "tc", "-batch", "-")
	l.router.configure("qdisc replace dev "+l.port+" root "+queue, "tc", "-batch", "-")
}

// applyFilter replaces the line's rules in one transaction.
func (l *Line) applyFilter() {
	l.host.lab.t.Helper()
	const million = 1_000_000
	rules := []string{
		"ether type arp accept",
		"icmpv6 type { nd-neighbor-solicit, nd-neighbor-advert } accept",
	}
	for _, match := range l.blocked {
		rules = append(rules, match+" drop")
	}
	if l.loss > 0 {
		rules = append(rules, fmt.Sprintf("numgen random mod %d <= %d drop", million, max(0, int(l.loss*million)-1)))
	}
	l.router.nft(fmt.Sprintf(`
table bridge %[1]s
delete table bridge %[1]s
table bridge %[1]s {
	chain faults {
		%[2]s
	}
	chain up { type filter hook prerouting priority 0; iifname %[1]q jump faults; }
	chain down { type filter hook postrouting priority 0; oifname %[1]q jump faults; }
}`, l.port, strings.Join(rules, "\n")))
}

// waitUntilUp covers the moment that the kernel takes to notice a new link,
// during which a test's first packet would vanish.
func (l *Line) waitUntilUp() {
	l.host.lab.t.Helper()
	l.router.waitUntilForwarding(l.port)
	l.host.lab.Eventually(l.host.name+" has a link", func() bool {
		return l.host.ReadFile("/sys/class/net/"+l.adapter+"/operstate") == "up\n"
	})
}

func (h *Host) waitUntilForwarding(port string) {
	h.lab.t.Helper()
	const forwarding = "3\n"
	h.lab.Eventually(h.name+" forwards on "+port, func() bool {
		// Asking for a link's state makes the kernel act on its pending changes.
		h.ip("link show " + port)
		return h.ReadFile("/sys/class/net/"+port+"/brport/state") == forwarding
	})
}
