package daemon

import (
	"crypto/subtle"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// This file compares what is asked for with the connection that there is.

// conflict returns nil if the request is for this very connection.
func conflict(have, asked control.ConnectRequest) error {
	message := fault.Textf("already in room %s", have.Room)
	if have.Room == "" {
		message = "already joining a room"
	}
	switch setting := difference(have, asked); setting {
	case "":
		return nil
	case "room":
	default:
		message += ", with another " + setting
	}
	return fault.Newf(fault.AlreadyConnected, "%s", message).Fix("%s", fault.LeaveFirst)
}

// leadsElsewhere reports whether asked is for another room, or is a new way into this one. A host
// who hosts again with other settings is not put out of a room whose invite friends may hold.
func leadsElsewhere(have, asked control.ConnectRequest) bool {
	switch {
	case asked.Room != "" && asked.Room != have.Room:
		return true
	case asked.Host && have.Host && (asked.Secret == nil || !hasOwner(asked)):
		return false
	}
	return founds(asked) || have.Relay != asked.Relay || have.Listen != asked.Listen ||
		subtle.ConstantTimeCompare(have.Secret, asked.Secret) == 0 || asked.Ticket.Number > have.Ticket.Number
}

// contradicts compares two values that the relay announces if they are not given.
func contradicts[T comparable](have, asked T) bool {
	var unset T
	return have != unset && asked != unset && have != asked
}

// difference names a setting in which asked departs from have, or returns "".
// Asking for no particular room, or secret, is met by any. Fallbacks and
// resolvers only say how to find the same relay.
func difference(have, asked control.ConnectRequest) fault.Text {
	take(&asked.DHT, have.DHT, hasRelay(have)) // such a room does not use it
	switch option := have.Difference(asked.Options); {
	case have.Relay != asked.Relay || have.Listen != asked.Listen:
		return "relay"
	case asked.Room != "" && have.Room != asked.Room, founds(asked) && !have.Host && !hasRelay(have):
		return "room"
	case have.Private != asked.Private || (asked.Secret != nil && subtle.ConstantTimeCompare(have.Secret, asked.Secret) == 0):
		return "password"
	case asked.Ticket.Number > have.Ticket.Number:
		return "invite"
	case option != "":
		return fault.Textf("%s setting", option)
	case asked.Token != "" && subtle.ConstantTimeCompare([]byte(have.Token), []byte(asked.Token)) == 0:
		return "token"
	case have.NoTLS != asked.NoTLS || contradicts(have.TLSPort, asked.TLSPort):
		return "tls_port"
	case contradicts(have.TLSPin, asked.TLSPin):
		return "tls_pin"
	case contradicts(have.RelayKey, asked.RelayKey):
		return "relay_key"
	case have.Name != asked.Name:
		return "name"
	case have.Address != asked.Address && (asked.Address.IsValid() || !have.Private):
		return "address"
	case have.GamePort != asked.GamePort:
		return "game_port"
	case have.Advertise != asked.Advertise:
		return fault.Setting("advertise")
	default:
		return ""
	}
}
