// Package firewall keeps Ghostlan's inbound rules in Windows Firewall, and deals with those against games.
package firewall

import (
	"errors"
	"fmt"
	"net/netip"
	"strings"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	group      = "Ghostlan"
	daemonRule = "Ghostlan daemon"
	roomRule   = "Ghostlan room"
	// standInRule serves while the firewall does not know the adapter.
	standInRule = "Ghostlan room, by address"

	// Windows lets rules share a name, and removes one at a time.
	maxNamesakes = 64
)

// ErrStandIn says that the room is let in, but by a rule that names no adapter.
var ErrStandIn = errors.New("the room is let in by its addresses instead")

var (
	members6 = netip.PrefixFrom(subnet.LinkLocal(subnet.Prefix.Addr()), 128-32+subnet.Prefix.Bits())
	// members is every address that a member may have.
	members = fmt.Sprintf("%v,%v,%v", subnet.Prefix, subnet.Prefix6, members6)
	// targets is every address that a member may send to.
	targets = members + ",224.0.0.0-255.255.255.255,ff02::/16"
	// strangers is every other sender. A rule cannot say "except", and refuses some addresses that no sender has.
	strangers = between("1.0.0.0", "223.255.255.255", subnet.Prefix) + "," +
		between("::2", "feff:ffff:ffff:ffff:ffff:ffff:ffff:ffff", subnet.Prefix6, members6)
)

// between spells the ranges from first to last that lie around holes, which are in order.
func between(first, last string, holes ...netip.Prefix) string {
	var ranges []string
	for _, hole := range holes {
		ranges = append(ranges, fmt.Sprint(first, "-", hole.Addr().Prev()))
		end := hole.Addr().AsSlice()
		for bit := hole.Bits(); bit < len(end)*8; bit++ {
			end[bit/8] |= 0x80 >> (bit % 8)
		}
		final, _ := netip.AddrFromSlice(end)
		first = final.Next().String()
	}
	return strings.Join(append(ranges, first+"-"+last), ",")
}

// rule lets traffic in on every profile. An empty field does not narrow it.
type rule struct {
	name, description string
	program, adapter  string
	local, remote     string
}

// ruleList is the system's list of rules.
type ruleList interface {
	has(name string) bool
	add(rule) error
	remove(name string) error
}

// AllowDaemon lets in the daemon's own traffic. It leaves out the room's
// addresses, so that a test packet from there gets in as a game's would, or not at all.
func AllowDaemon(program string) error {
	return withRules(func(rules ruleList) error { return allowDaemon(rules, program) })
}

// AllowRoom lets in the room's traffic on an adapter that has an address. After ErrStandIn it is worth another call.
func AllowRoom(adapter string) error {
	return withRules(func(rules ruleList) error { return allowRoom(rules, adapter) })
}

// Remove deletes the rules, if they are there.
func Remove() error { return withRules(removeAll) }

func allowDaemon(rules ruleList, program string) error {
	return replace(rules, rule{name: daemonRule, program: program, remote: strangers, description: "Lets friends reach Ghostlan. Removed on disconnect."})
}

func replace(rules ruleList, r rule) error {
	if err := remove(rules, r.name); err != nil {
		return err
	}
	return rules.add(r)
}

func allowRoom(rules ruleList, adapter string) error {
	room := rule{name: roomRule, adapter: adapter, remote: members, description: "Lets the room's members reach your games. Removed on disconnect."}
	err := replace(rules, room)
	if err == nil {
		return remove(rules, standInRule)
	}
	if room.name, room.adapter, room.local = standInRule, "", targets; !rules.has(standInRule) {
		if err := rules.add(room); err != nil {
			return err
		}
	}
	return fmt.Errorf("%w: %w", err, ErrStandIn)
}

func removeAll(rules ruleList) error { return remove(rules, daemonRule, roomRule, standInRule) }

func remove(rules ruleList, names ...string) error {
	for _, name := range names {
		for n := 0; n < maxNamesakes && rules.has(name); n++ {
			if err := rules.remove(name); err != nil {
				return fmt.Errorf("cannot remove the firewall rule %q: %w", name, err)
			}
		}
	}
	return nil
}
