package daemon

import (
	"crypto/subtle"
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// This file completes a request from the saved room that it is for.

// recall returns the request to carry out, checked. present is the running connection, or nil.
func (s *store) recall(asked control.ConnectRequest, present *connection) (control.ConnectRequest, error) {
	if amends(asked) {
		if present == nil {
			return asked, errNotConnected
		}
		have := present.settings()
		take(&asked.Address, have.Address, !slices.Contains(asked.Given, "address"))
		take(&asked.Proxy, have.Proxy, asked.Proxy.URL == "") // the page may not have the terminal's variables
		return normalise(overlay(have, asked))
	}
	name, ownOnly := asked.Saved, false
	if name == "" && founds(asked) && asked.Given != nil {
		name, ownOnly = asked.Room, true
	}
	if name != "" {
		saved, err := s.find(name, ownOnly)
		if err == nil {
			return normalise(overlay(*saved.Request, asked))
		} else if !ownOnly || !fault.Is(err, fault.UnknownRoom) {
			return asked, err
		}
	}
	request, err := normalise(asked)
	if err != nil {
		return request, err
	}
	saved := s.visit(placeOf(request)).Request
	if present != nil && founds(request) && request.Room == "" {
		if have := present.settings(); have.Host && have.Private { // to host twice changes nothing, even after a renaming
			saved = &have
		}
	}
	if saved == nil {
		return request, nil
	}
	if asked.Given != nil {
		take(&request.Name, saved.Name, !slices.Contains(asked.Given, "name"))
	}
	request.Host = request.Host || saved.Host
	// Invites spell one relay in many ways, and one that is inside this daemon as others see it.
	if hasOwner(request) && asked.Given != nil && !asked.Host && (saved.Listen != "" || present.isOnRelayOf(request)) {
		takeRelay(&request, *saved)
	}
	return request, nil
}

// amends reports whether the request is to enter the present room again, whichever that is.
func amends(asked control.ConnectRequest) bool {
	return asked.Rejoin && asked.Saved+asked.Room == "" && !asked.Host && !hasRelay(asked)
}

// overlay returns a saved room's request, with what the player has given in asked.
func overlay(saved, asked control.ConnectRequest) control.ConnectRequest {
	given := func(key string) bool { return slices.Contains(asked.Given, key) }
	moves := given("relay") || given("listen") || !hasRelay(saved) && asked.Listen != "" && (given("advertise") || given("direct"))
	if moves && (saved.Relay != asked.Relay || saved.Listen != asked.Listen) {
		takeRelay(&saved, asked)
	}
	saved.Options, saved.Player, saved.Proxy = saved.With(asked.Options, asked.Given), asked.Player, asked.Proxy
	take(&saved.Name, asked.Name, given("name"))
	saved.Address = asked.Address // the list of members has the last one, and may have had to change it
	take(&saved.GamePort, asked.GamePort, given("game_port"))
	take(&saved.Fallback, asked.Fallback, given("fallback"))
	take(&saved.Resolvers, asked.Resolvers, given("resolvers"))
	take(&saved.TLSPort, asked.TLSPort, given("tls_port"))
	take(&saved.NoTLS, asked.NoTLS, given("tls_port"))
	take(&saved.TLSPin, asked.TLSPin, given("tls_pin"))
	take(&saved.RelayKey, asked.RelayKey, given("relay_key"))
	take(&saved.Token, asked.Token, given("token"))
	take(&saved.Advertise, asked.Advertise, given("advertise"))
	return saved
}

func take[T any](field *T, value T, wanted bool) {
	if wanted {
		*field = value
	}
}

// takeRelay replaces all that describes a relay, so that one's token never goes to another.
func takeRelay(to *control.ConnectRequest, from control.ConnectRequest) {
	to.Relay, to.RelayID, to.Fallback, to.Resolvers = from.Relay, from.RelayID, from.Fallback, from.Resolvers
	to.TLSPort, to.TLSPin, to.NoTLS, to.Token = from.TLSPort, from.TLSPin, from.NoTLS, from.Token
	to.Listen, to.Advertise, to.Fleet, to.RelayKey = from.Listen, from.Advertise, from.Fleet, from.RelayKey
}

// isOnRelayOf reports whether the connection, which may be nil, is in the request's room by the relay that it names.
func (c *connection) isOnRelayOf(request control.ConnectRequest) bool {
	if c == nil || !placeOf(c.settings()).is(placeOf(request)) {
		return false
	}
	s := c.currentSession()
	return s != nil && s.room.View().Relay.Connected && request.RelayID != "" && s.room.View().Relay.RelayID == request.RelayID
}

// isAt reports whether a guest's request leads to this very room, by another spelling of its relay.
// To leave for it would put a host's friends out, and end the relay that is asked for.
func (c *connection) isAt(request control.ConnectRequest) bool {
	have, s := c.settings(), c.currentSession()
	if s == nil || request.Host || hasOwner(request) || request.Relay == "" || request.Relay == have.Relay ||
		request.Room != have.Room || subtle.ConstantTimeCompare(request.Secret, have.Secret) == 0 {
		return false
	}
	relay := s.room.View().Relay
	at, err := netip.ParseAddrPort(request.Relay)
	own := have.Listen != "" && at.Port() == relay.RelayAddress.Port() && slices.Contains(c.system.addresses(), at.Addr())
	same := err == nil && (own || at == relay.RelayAddress) || request.Relay == have.Advertise || request.RelayID != "" && request.RelayID == relay.RelayID
	// A guest who has lost the relay may be following it to a new address.
	return same && (relay.Connected || have.Listen != "")
}

// needsKeyOf reports whether the connection is shut out by its relay's changed key, and the request brings one for this room.
func (c *connection) needsKeyOf(request control.ConnectRequest) bool {
	s := c.currentSession()
	return s != nil && fault.Is(s.room.View().Relay.Problem, fault.WrongRelayKey) &&
		(request.RelayKey != "" || len(request.Fleet) > 0) && placeOf(c.settings()).is(placeOf(request))
}
