package daemon

import (
	"bytes"
	"errors"
	"reflect"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/sys/proxy"
)

// This file keeps the store in step with a connection.

// maxOthers is how many names it takes to know a saved room again.
const maxOthers = 5

// record stores a membership before anyone is told of it, so that a player who
// has seen "connected" gets the room back after a crash.
func (c *connection) record(s *session, view room.View) {
	c.mu.Lock()
	if view.Ready && c.ctx.Err() == nil && c.isDeadEnd(s) {
		c.failure = fault.Newf(fault.NoAnswer, "nobody is in room %s now", view.Room).
			Fix("try again when a friend is there, or ask for a new invite. To wait there alone, %s before you join", fault.Leave)
		c.cancel()
	}
	ready := view.Ready && c.ctx.Err() == nil
	if ready { // under the lock, so that an abandoned join is never stored
		c.request.Room, c.established = view.Room, true
	}
	c.mu.Unlock()
	c.store.setNodes(view.Nodes)
	_ = c.save(s) // the status warns of it
	if s.wasReady = s.wasReady || ready; s.wasReady {
		c.notice(s)
	}
	c.update(func() { s.ready = ready })
}

// isDeadEnd reports whether a room has been left for a new invite that leads to nobody. Such a room
// may be long gone, and one who was in no room loses nothing by waiting there. The caller holds mu.
func (c *connection) isDeadEnd(s *session) bool {
	return !c.established && c.previous != nil && c.savedBefore == nil && hasOwner(c.request) && !c.request.Host && len(s.room.Members().Snapshot()) < 2
}

// save stores the room as it is now, if the connection has ever worked.
func (c *connection) save(s *session) error {
	c.saving.Lock()
	defer c.saving.Unlock()
	view := s.room.View()
	before := c.store.visit(placeOf(c.settings()))
	c.mu.Lock()
	kept, doubted := believed(c.request, before.Request, view.Ticket)
	take(&c.request.Ticket, kept.Ticket, !doubted)
	request, established := c.request, c.established
	c.mu.Unlock()
	if s.closed {
		return errNotYet
	} else if !established || view.Memory.Port == 0 { // the room has not begun
		return nil
	}
	latest := visit{place: placeOf(request), Memory: view.Memory}
	if request.Private {
		take(&latest.Relay, "", doubted) // so that nothing which that relay has said is used again
		kept.Proxy = proxy.Setting{}     // a return brings its own, so its password need not outlast the visit
		latest.Request, latest.Last = toStore(kept), time.Now().UTC().Truncate(time.Minute)
		latest.Owner, latest.Others = before.Owner || request.Host && hasOwner(request), before.Others
		if members, _ := s.room.List(); len(members) > 0 { // there are none once the room has ended
			latest.Owner, latest.Others = summarise(members)
		}
	}
	c.store.remember(latest)
	if c.unstored = nil; reflect.DeepEqual(c.active, request) {
		return nil
	}
	c.active = request
	return c.store.setActive(request)
}

// believed returns the request to save. A removed member can make up an invite, so one that
// names another relay is doubted, and serves for this visit only, until the room's list has its ticket as the good one.
func believed(request control.ConnectRequest, saved *control.ConnectRequest, good roomkey.Ticket) (kept control.ConnectRequest, doubted bool) {
	kept = request
	if ticket := request.Ticket.Secret; saved != nil && !bytes.Equal(ticket, saved.Ticket.Secret) && !bytes.Equal(ticket, good.Secret) {
		takeRelay(&kept, *saved)
		doubted = !reflect.DeepEqual(kept, request)
		take(&kept.Ticket, saved.Ticket, doubted)
	}
	take(&kept.Ticket, good, good.Number != 0)
	return kept, doubted
}

func summarise(members []control.Member) (owner bool, others []string) {
	for _, m := range members {
		if m.Self {
			owner = m.Owner
		} else if len(others) < maxOthers {
			others = append(others, m.Name)
		}
	}
	return owner, others
}

// memory returns what the next session starts from.
func (c *connection) memory(request control.ConnectRequest) visit {
	c.saving.Lock()
	defer c.saving.Unlock()
	last := c.store.visit(placeOf(request))
	take(&last.StaticKey, c.founder, last.StaticKey == nil)
	take(&last.StaticKey, c.store.triedKey(placeOf(request)), last.StaticKey == nil)
	if c.unstored != nil {
		last.Memory = *c.unstored
	}
	return last
}

// conclude stores what a session that has ended, for that cause, leaves behind.
func (c *connection) conclude(s *session, cause error) {
	if errors.Is(cause, room.ErrNewKey) {
		memory := s.room.View().Memory
		c.store.amend(placeOf(c.settings()), func(v *visit) { v.Memory = memory })
		c.saving.Lock()
		c.unstored = &memory
		c.saving.Unlock()
	}
	_ = c.save(s)
	c.saving.Lock()
	defer c.saving.Unlock()
	s.closed = true
	var tried []byte
	take(&tried, s.room.View().Memory.StaticKey, !c.isEstablished() && !isFinal(cause))
	c.store.setTried(placeOf(c.settings()), tried)
	var err error
	switch at := placeOf(c.settings()); {
	case fault.Is(cause, fault.Removed), fault.Is(cause, fault.InviteRetired) && c.savedBefore == nil:
		err = c.store.forget(at)
	case fault.Is(cause, fault.InviteRetired):
		c.store.amend(at, func(v *visit) { v.Request = c.savedBefore })
	default:
		_ = c.store.flush()
	}
	if isFinal(cause) && c.isEstablished() {
		err = errors.Join(err, c.store.clearActive())
	}
	if err != nil {
		c.log.Warn("cannot delete the room that this PC is out of", "error", err)
	}
}

// isFinal reports whether the room will not have this PC, however often it asks.
func isFinal(err error) bool {
	return fault.Is(err, fault.Removed) || fault.Is(err, fault.InviteRetired)
}
