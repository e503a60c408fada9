package daemon

import (
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func disconnected() control.Status {
	return control.Status{
		State: control.Disconnected, NameResolution: "none",
		Peers: []control.Peer{}, Games: []control.Game{}, Discovery: []control.SharedPort{}, Drops: []control.Drop{}, Warnings: []*fault.Error{},
		Requests: []control.Request{}, Waiting: []control.Attempt{}, Allowed: []string{}, Events: []control.Event{}, Saved: []control.SavedRoom{},
	}
}

// status may be called on a nil connection.
func (c *connection) status() control.Status {
	if c == nil {
		return disconnected()
	}
	c.mu.Lock()
	s, failure, ended := c.session, fault.From(c.failure), c.ctx.Err() != nil
	ready := s != nil && s.ready
	c.mu.Unlock()
	if ended {
		<-c.done // "disconnected" promises that the adapter has gone
		status := disconnected()
		status.Error = failure
		return status
	}
	status := c.outline()
	if status.Error = failure; s != nil {
		s.describe(&status, ready)
	}
	return status
}

// outline is the part of a status that needs no session.
func (c *connection) outline() control.Status {
	status := disconnected()
	c.mu.Lock()
	request := c.request
	status.State, status.Events = control.Connecting, append(status.Events, c.events...)
	take(&status.State, control.Reconnecting, c.established)
	c.mu.Unlock()
	status.Room, status.Name, status.Private = request.Room, request.Name, request.Private
	if request.Private {
		status.Allowed = append(status.Allowed, c.store.visit(placeOf(request)).Allowed...)
	} else {
		status.GamePort = request.GamePort
	}
	if hasRelay(request) {
		status.Relay = &control.Relay{Name: relayAddress(request), Embedded: request.Listen != ""}
	}
	return status
}
