package daemon

import (
	"bytes"
	"context"
	"crypto/sha256"
	"encoding/base64"
	"errors"
	"fmt"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/atomicfile"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// This file lists, finds and forgets the saved rooms.

// fullID tells apart rooms that have one code.
func (p place) fullID() string {
	sum := sha256.Sum256(fmt.Append(nil, p.key()))
	return fmt.Sprintf("%s-%x", p.Room, sum[:3])
}

func (s *store) savedVisits() []visit {
	s.mu.Lock()
	defer s.mu.Unlock()
	return slices.DeleteFunc(slices.Clone(s.visits), func(v visit) bool { return v.Request == nil })
}

func (v visit) listed(among []visit) control.SavedRoom {
	saved := control.SavedRoom{
		Room: v.Room, ID: v.Room, Name: v.Request.Name, Members: append([]string{}, v.Others...), Owner: v.Owner, Relay: v.Request.Relay, LastVisit: v.Last,
	}
	if slices.ContainsFunc(among, func(other visit) bool { return other.Room == v.Room && !other.is(v.place) }) {
		saved.ID = v.fullID()
	}
	return saved
}

func (s *store) saved() []control.SavedRoom {
	visits, rooms := s.savedVisits(), []control.SavedRoom{}
	for _, v := range visits {
		rooms = append(rooms, v.listed(visits))
	}
	return rooms
}

// find takes a code or a full id, in any letter case. ownOnly keeps to rooms that this PC made or owns.
func (s *store) find(name string, ownOnly bool) (visit, error) {
	found := slices.DeleteFunc(s.savedVisits(), func(v visit) bool {
		return ownOnly && !v.Owner && !v.Request.Host || !strings.EqualFold(v.fullID(), name) && v.Room != ghost.NormaliseRoom(name)
	})
	switch len(found) {
	case 0:
		// The name is not quoted: it may be part of an invite.
		return visit{}, fault.New(fault.UnknownRoom, "no saved room has that code").Fix("%s lists them while you are in no room", fault.Status)
	case 1:
		return found[0], nil
	}
	var choices []string
	for _, v := range found {
		choice := fmt.Sprintf("%s: as %s, last on %s", v.fullID(), v.Request.Name, v.Last.Local().Format(time.DateOnly+" 15:04"))
		if len(v.Others) > 0 {
			choice += ", with " + strings.Join(v.Others, ", ")
		}
		choices = append(choices, choice)
	}
	return visit{}, fault.Newf(fault.BadUsage, "%d saved rooms have the code %s", len(found), found[0].Room).
		Fix("connect to one, or forget one, by its longer name").Explain(choices)
}

// adopt saves the room of a stored connection, which version 1 did not.
func (s *store) adopt(request control.ConnectRequest) {
	if v := s.visit(placeOf(request)); request.Private && v.Request == nil {
		v.place, v.Request, v.Last = placeOf(request), toStore(request), time.Now().UTC().Truncate(time.Minute)
		s.remember(v)
	}
}

// forget deletes a room, and any damaged file that still holds its secret or its key.
func (s *store) forget(p place) error {
	gone := s.visit(p)
	s.mu.Lock()
	s.visits, s.unsaved, s.crowdedOut = s.without(p), true, nil
	s.mu.Unlock()
	traces := []string{p.Tag, base64.StdEncoding.EncodeToString(gone.StaticKey)}
	if gone.Request != nil {
		traces = append(traces, base64.StdEncoding.EncodeToString(gone.Request.Secret))
	}
	err := s.flush()
	s.flushing.Lock()
	defer s.flushing.Unlock()
	atomicfile.Sweep(s.dir.File(visitsFile))
	for _, name := range []string{visitsFile + ".damaged", activeFile + ".damaged"} {
		text, _ := os.ReadFile(s.dir.File(name)) // there is seldom one
		if slices.ContainsFunc(traces, func(trace string) bool { return trace != "" && bytes.Contains(text, []byte(trace)) }) {
			err = errors.Join(err, s.dir.Remove(name))
		}
	}
	return err
}

// Forget implements control.Service.
func (d *Daemon) Forget(_ context.Context, name string) (control.SavedRoom, error) {
	d.change.Lock()
	defer d.change.Unlock()
	v, err := d.store.find(name, false)
	if err != nil {
		return control.SavedRoom{}, err
	}
	if c := d.running(); c != nil && c.needs(v.place) {
		return control.SavedRoom{}, fault.Newf(fault.AlreadyConnected, "cannot forget room %s while you are in it", v.Room).Fix("%s", fault.LeaveFirst)
	} else if c := d.connection(); c != nil && c.ctx.Err() != nil {
		c.stop() // it may still be storing the room
	}
	forgotten := v.listed(d.store.savedVisits())
	d.log.Info("forgetting a saved room", "room", v.Room)
	return forgotten, d.store.forget(v.place)
}
