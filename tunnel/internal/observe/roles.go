package observe

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/room/games"
	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// After this much silence, whoever speaks begins a new conversation.
const pause = 5 * time.Second

// Roles tells who spoke first on each port, which is all that sets a game's host apart from its guests.
// A TCP port counts as having asked if this PC has connected to a member's of that number.
func (o *Observer) Roles(now time.Duration) map[ports.Port]games.Role {
	roles := map[ports.Port]games.Role{}
	note := func(port ports.Port, served bool, at time.Duration) {
		role := roles[port]
		if served {
			role.Served = max(role.Served, at)
		} else {
			role.Asked = max(role.Asked, at)
		}
		roles[port] = role
	}
	for member := range o.out {
		for i := range o.out[member] {
			e := &o.out[member][i]
			k, silence := key(e.key.Load()), idle(now, e.stamp.Load())
			if k == 0 {
				break // a table fills from its start
			}
			switch local, remote := uint16(k>>16), uint16(k); {
			case silence >= Memory:
			case k == newKey(local, remote, Accepted)|keyTCP:
				note(ports.TCP(local), true, now-silence)
				note(ports.TCP(remote), false, now-silence)
			case k == newKey(local, remote, Carried):
				note(ports.UDP(local), o.isAnswer(member, local, remote, time.Duration(e.began.Load())), now-silence)
			}
		}
	}
	return roles
}

// isAnswer reports whether the member had spoken or searched by then, and not in answer to a search of this PC's.
func (o *Observer) isAnswer(member int, local, remote uint16, at time.Duration) bool {
	heard := newKey(remote, local, Carried)
	if began, spoke := o.in[member].leadsUpTo(heard, at); spoke {
		_, searched := o.out[subnet.Number(subnet.Broadcast)].leadsUpTo(newKey(local, remote, Carried)|keyBroadcast, began)
		if !searched {
			return true
		}
	}
	_, sought := o.in[member].leadsUpTo(heard|keyBroadcast, at)
	return sought
}

// leadsUpTo reports whether a flow began before a moment, and had not paused by then.
func (t *table) leadsUpTo(k key, at time.Duration) (began time.Duration, ok bool) {
	for i := range t {
		if e := &t[i]; key(e.key.Load()) == k {
			began = time.Duration(e.began.Load())
			return began, began <= at && idle(at, e.stamp.Load()) < pause
		}
	}
	return 0, false
}
