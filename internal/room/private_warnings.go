package room

import (
	"maps"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/meet/dht"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/relayclient"
)

// warn says what keeps this PC from those whom the player may expect.
func (p *private) warn(relay relayclient.Status, status *control.Status) {
	presence := p.tunnel.Presence()
	switch failed := presence.Failed; {
	case failed > 0 && relay.RelayID == "":
		status.Warn(fault.Newf(fault.WrongPassword, "%d more on the relay use this room's code, but have not proved the same password", failed).
			Fix("if they are your friends, compare passwords or share an invite"))
	case failed > 0:
		status.Warn(fault.Newf(fault.NoAnswer, "%d more are in the room but do not answer", failed).Fix("they may have just lost their connection"))
	case relay.PrivateTwin && !p.room.memory.KnowsSecret:
		status.Warn(fault.New(fault.WrongPassword, "others use this room's code with another password or invite").
			Fix("if they are your friends, compare yours with theirs"))
	}
	p.noteOlder()
	for _, name := range slices.Sorted(maps.Keys(p.older)) {
		status.Warn(fault.Newf(fault.OlderMember, "%s runs an older Ghostlan, and cannot play with you", name).Fix("ask them to upgrade"))
	}
	if p.wasCopied {
		status.Warn(fault.New(fault.CopiedPC, "another PC was in the room with this one's keys, as happens when a disk is copied, so this PC is now a new member").
			Fix("nothing needs doing, but you may want to change your name"))
	}
	if status.State != control.Connected {
		return
	}
	if wanted := p.room.config.Address; wanted.IsValid() && wanted != status.Address {
		status.Warn(p.addressTaken())
	}
	if problem := p.meeting.problem(); problem != nil {
		status.Warn(problem)
	} else if len(status.Peers)+len(p.older) == 0 && p.expectsOthers() && !p.meeting.isLooking() {
		status.Warn(p.alone())
	}
}

// noteOlder outlasts their visit, which may end at once with an error that blames the password.
func (p *private) noteOlder() {
	const remembered = 5 * time.Minute
	older, now := map[string]time.Time{}, time.Now()
	for _, name := range p.presence.Older {
		older[name] = now
	}
	for name, seen := range p.older {
		upgraded := slices.ContainsFunc(p.room.table.Snapshot(), func(m members.Member) bool { return m.Name == name && !m.Self })
		if older[name].IsZero() && !upgraded && now.Sub(seen) < remembered && len(older) < ghost.MaxMembers {
			older[name] = seen
		}
	}
	p.older = older
}

func (p *private) alone() *fault.Error {
	switch code := p.room.config.Room; {
	case len(p.group.Members()) == 1 && !p.group.Owned():
		return errAlone(code)
	case p.room.hasRelay() || p.meeting.dht != nil:
		return fault.Newf(fault.Alone, "nobody else is in room %s now", code).Fix("stay, and you will meet them when they come")
	case p.room.config.NoDirect:
		return fault.Newf(fault.Alone, "nobody answers at the invite's addresses, and without direct paths there is no other way to room %s", code).
			Fix("reconnect with %s, or have the room hosted on a relay", fault.Set("direct", true))
	default:
		return fault.Newf(fault.Alone, "nobody from room %s answers at home or where they last were, and the DHT is off", code).
			Fix("stay in case they come, or reconnect with %s", fault.Set("dht", "default"))
	}
}

// problem is what stands between this PC and a member, or any who may come.
func (m *meeting) problem() *fault.Error {
	if m.dht == nil {
		return nil
	}
	const cure = "have another friend join from an ordinary home line, turn on UPnP in either router, or make the room with %s"
	switch finding := m.caller.Finding(m.tunnel.Now()); {
	case finding.BothSymmetric:
		return fault.New(fault.NoWayThrough, "a member is trying to reach you, but both of your routers are symmetric NATs, which let no direct path through").Fix(cure, fault.OnAServer)
	case finding.Barred > 0:
		return fault.New(fault.NoWayThrough, "a member is trying to reach you, but a router or firewall between you lets nothing through").Fix(cure, fault.OnAServer)
	case m.dht.Snapshot().State == dht.Blocked:
		return fault.New(fault.DHTBlocked, "the BitTorrent DHT does not answer, so members outside your home may not find you. This PC is offline, or its network blocks the DHT").
			Fix("use another network, or make the room with %s", fault.OnAServer)
	default:
		return nil
	}
}
