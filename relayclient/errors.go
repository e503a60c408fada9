package relayclient

import (
	"errors"
	"fmt"
	"io"
	"net"
	"net/netip"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link/wss"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
)

// relayName is the relay as the player named it, with the address in use if that differs.
func (m *machine) relayName() string {
	if hostport.Of(m.relay.addr) == m.finder.relay || m.relay.source == fromProxy {
		return m.finder.relay.String()
	}
	return fmt.Sprintf("%s (%s)", m.finder.relay.Host, m.relay.addr)
}

func (m *machine) silenceError() error {
	if m.connected {
		return fault.Newf(fault.NoAnswer, "relay %s has stopped answering", m.relayName()).
			Fix("Ghostlan keeps trying; if it lasts, check this PC's connection and that the relay is running")
	}
	return fault.Newf(fault.NoAnswer, "relay %s was found but did not answer our request", m.relayName()).
		Fix("try again, and check that it speaks ghost protocol v%d", ghost.Version)
}

func (m *machine) shutdownError(roomClosed bool) error {
	if roomClosed {
		return fault.New(fault.RoomClosed, "the host closed the room").Fix("stay, and you are back in if they open it again, or %s", fault.Leave)
	}
	return fault.Newf(fault.RelayStopped, "relay %s is stopping or restarting", m.relayName()).
		Fix("Ghostlan rejoins as soon as it is back; if it lasts, ask its operator")
}

func (m *machine) brokenStreamError() error {
	return fault.Newf(fault.NoAnswer, "the TLS connection to relay %s has ended", m.relayName()).
		Fix("if that keeps happening, check this PC's connection and that the relay is running")
}

// refusals are the verdicts whose message needs only the relay's name.
var refusals = map[ghost.Verdict]struct {
	code    fault.Code
	problem string
	remedy  fault.Text
}{
	ghost.RefusedRelayFull:    {fault.RelayFull, "has all the members it takes", "try later, or use another with " + fault.Setting("relay")},
	ghost.RefusedTooManyRooms: {fault.TooManyRooms, "has all the rooms it takes", "join one that exists, try later, or use another with " + fault.Setting("relay")},
	ghost.RefusedTooManyFromAddress: {fault.TooManyFromAddress,
		"takes no more members from this network's address", "have someone here disconnect, or ask its operator to raise the limit"},
	ghost.RefusedTokenNeeded: {fault.TokenNeeded,
		"asks for an access token", "get an invite, or ask its operator for the token and give it with " + fault.Setting("token")},
	ghost.RefusedWrongToken: {fault.WrongToken,
		"does not accept our access token, which may have been changed", "get a fresh invite, or give the current token with " + fault.Setting("token")},
	ghost.RefusedOtherRoom: {fault.WrongRoom,
		"runs on a player's PC and serves only the room that they host, which is not this one", "check the code, or ask them for a fresh invite"},
	ghost.RefusedBanned: {fault.Banned, "has banned this network's address", "ask its operator, or use another with " + fault.Setting("relay")},
}

func (m *machine) verdictError(reply ghost.ExtJoinReply) error {
	if refusal, ok := refusals[reply.Verdict]; ok {
		return fault.Newf(refusal.code, "relay %s %s", m.relayName(), refusal.problem).Fix("%s", refusal.remedy)
	}
	switch reply.Verdict {
	case ghost.RefusedVersion:
		return m.versionError(reply.Version)
	case ghost.RefusedRoomFull:
		return m.roomFullError()
	case ghost.RefusedAddressTaken:
		return m.addressTakenError()
	case ghost.RefusedWrongSecret:
		return roomkey.WrongPassword(m.room)
	case ghost.Accepted:
		return m.otherRoomError(reply.Room)
	default:
		return m.refusedError()
	}
}

func (m *machine) versionError(theirs uint8) error { return versionError(m.relayName(), theirs) }

func versionError(relay string, theirs uint8) error {
	fix := "ask its operator to upgrade it, or use another"
	if theirs > ghost.Version {
		fix = "upgrade Ghostlan, or use another relay"
	}
	return fault.Newf(fault.WrongVersion, "relay %s speaks protocol v%d, and this Ghostlan v%d", relay, theirs, ghost.Version).Fix("%s with %s", fix, fault.Setting("relay"))
}

func (m *machine) roomFullError() error {
	return fault.Newf(fault.RoomFull, "room %s is full, with %d members", m.room, ghost.MaxMembers).Fix("wait for one to leave, or use another room")
}

func (m *machine) addressTakenError() error {
	if !m.addresses.fixed {
		return fault.Newf(fault.AddressTaken, "relay %s says that every address we asked for is taken", m.relayName()).Fix("try again, or use another relay")
	}
	return fault.Newf(fault.AddressTaken, "another member of room %s has %s, or had it in the last 10 minutes (as you may have, before reinstalling)", m.room, m.config.Address).
		Fix("wait, choose another with %s, or leave address unset to get a free one", fault.Setting("address"))
}

func (m *machine) refusedError() error {
	return fault.Newf(fault.Refused, "relay %s refused us and gave no reason", m.relayName()).
		Fix("the room or the relay may be full, so try another room, or ask its operator")
}

func (m *machine) otherRoomError(room string) error {
	return fault.Newf(fault.Refused, "relay %s put us in room %q instead of the one we asked for", m.relayName(), room).
		Fix("see what it offers with %s", fault.Rooms)
}

// explain says why a search found nothing, with what each source said.
func (f *finder) explain() error {
	for _, c := range f.candidates {
		if c.version != 0 && c.version != ghost.Version {
			return versionError(c.addr.String(), c.version)
		}
		if c.foreignKey != nil && !c.source.standIn() {
			return f.keyError(*c.foreignKey)
		}
	}
	failure := fault.Newf(fault.NoAnswer, "no answer from relay %s in 5 s", f.relay).Fix("check the address, and that UDP %d is open there", f.relay.Port)
	overUDP, checkUDP := "does not answer over UDP", fmt.Sprintf(" and that UDP %d is open there", f.relay.Port)
	if f.tls.only {
		overUDP, checkUDP = "is to be reached by TLS alone", ""
		failure = fault.Newf(fault.NoAnswer, "no answer from relay %s over TLS in 5 s", f.relay).Fix("check that it serves TLS, or set %s to auto", fault.Setting("link"))
	}
	if f.tls.onlyQUIC {
		failure = fault.Newf(fault.NoAnswer, "no answer from relay %s over QUIC in 5 s", f.relay).
			Fix("check that the UDP side of its TLS port is open, or set %s to auto", fault.Setting("link"))
	}
	answersPlainly := slices.ContainsFunc(f.candidates, func(c *candidate) bool { return !c.source.standIn() && c.plainAnswers() > 0 })
	switch {
	case len(f.candidates) == 0:
		failure = fault.Newf(fault.RelayNotFound, "found no address for relay %s", f.relay.Host).
			Fix("check its spelling and this PC's connection, or give its numeric address with %s", fault.Setting("fallback"))
	case answersPlainly && f.knowsKey():
		return f.keyError(ghost.Fingerprint{})
	case answersPlainly && f.mustExtend:
		failure = fault.Newf(fault.NoAnswer, "relay %s was Ghostlan's, and now answers only as a plain v5 relay", f.relay).
			Fix("if it was replaced, connect anew with %s and %s", fault.Setting("relay"), fault.Setting("room"))
	case slices.ContainsFunc(f.candidates, func(c *candidate) bool { return c.extended || c.foreignKey != nil }):
		failure = fault.Newf(fault.NoAnswer, "no answer from relay %s in 5 s, and another relay is at its old address", f.relay).
			Fix("ask for a fresh invite, or name that address with %s", fault.Setting("relay"))
	case f.dialFailed(wss.ErrWrongPin):
		failure = fault.Newf(fault.WrongPin, "relay %s %s, and its TLS certificate does not match the pin", f.relay, overUDP).
			Fix("get a fresh invite or correct tls_pin; if the pin is right, sign in to this network or use one that leaves TLS alone")
	case f.dialFailed(wss.ErrUntrusted):
		failure = fault.Newf(fault.UntrustedCertificate, "relay %s %s, and the TLS certificate at its address is not trusted", f.relay, overUDP).
			Fix("check the address%s, sign in if this network asks for that, or use an invite or %s", checkUDP, fault.Setting("tls_pin"))
	case slices.ContainsFunc(f.candidates, func(c *candidate) bool { return isProxyError(c.dial.err) }):
		failure = fault.Newf(fault.NoAnswer, "relay %s %s, and cannot be reached through this PC's proxy", f.relay, overUDP).
			Fix("check the address%s, and the proxy's settings", checkUDP)
	case len(f.candidates) == 1 && len(f.questions) == 0 && f.candidates[0].sendErr == nil && !f.tls.expected():
		return failure // a list would only repeat it
	}
	var lines []string
	for _, q := range f.questions {
		if q.asked {
			lines = append(lines, f.explainQuestion(q))
		}
	}
	for _, c := range f.candidates {
		if label := sourceLabels[c.source]; label != "" {
			lines = append(lines, label+": "+f.explainAddress(c.addr))
		}
	}
	for _, c := range f.candidates {
		// That a guessed port is closed is no news.
		if d := c.dial; !d.startedAt.IsZero() && c.source == fromProxy {
			lines = append(lines, "through the proxy: "+explainDial(d.err))
		} else if !d.startedAt.IsZero() && (f.tls.expected() || isWrongServer(d.err) || isProxyError(d.err)) {
			lines = append(lines, fmt.Sprintf("over TLS at %s: %s", f.tls.address(c.addr), explainDial(d.err)))
		}
	}
	return failure.Explain(lines)
}

func (f *finder) keyError(shown ghost.Fingerprint) error {
	has, accept := "has the key "+shown.String(), shown.String()
	if shown == (ghost.Fingerprint{}) {
		has, accept = "shows no key", AnyKey
	}
	return fault.Newf(fault.WrongRelayKey, "relay %s %s, and should have %s, so either it was set up anew or someone is posing as it", f.relay, has, f.key).
		Fix("get a fresh invite, or if its operator confirms the change, connect with %s", fault.Set("relay_key", accept))
}

func (f *finder) dialFailed(cause error) bool {
	return slices.ContainsFunc(f.candidates, func(c *candidate) bool { return errors.Is(c.dial.err, cause) })
}

func explainDial(err error) string {
	timeout, isNet := errors.AsType[net.Error](err)
	switch {
	case err == nil || (isNet && timeout.Timeout()):
		return "no answer"
	case isWrongServer(err):
		return err.Error()
	case errors.Is(err, io.EOF):
		return "it closed the connection"
	default:
		return safetext.Clean(rootCause(err).Error())
	}
}

var sourceLabels = map[source]string{
	fromNumeric:  "given address",
	fromCache:    "last address that worked",
	fromFallback: "fallback",
}

func (q *question) who() string {
	if q.resolver.IsValid() {
		return "resolver " + q.resolver.String()
	}
	return "system resolver"
}

func (f *finder) explainQuestion(q *question) string {
	who := q.who()
	var said []string
	for _, addr := range f.endpoints(q) {
		said = append(said, f.explainAddress(addr))
	}
	switch {
	case len(said) > 0:
		return who + ": " + strings.Join(said, ", ")
	case q.err != nil:
		return who + ": " + q.err.Error()
	default:
		return who + ": no answer"
	}
}

func (f *finder) explainAddress(addr netip.AddrPort) string {
	c := f.candidate(addr)
	switch {
	case c == nil:
		return addr.Addr().String() + " cannot be a relay"
	case f.tls.only:
		return addr.Addr().String()
	case c.extended || c.foreignKey != nil:
		return addr.String() + " is another relay"
	case c.plainAnswers() > 0:
		return addr.String() + " answers as a plain relay"
	case c.sendErr != nil:
		return fmt.Sprintf("%s cannot be sent to (%v)", addr, rootCause(c.sendErr))
	default:
		return addr.String() + " did not answer"
	}
}

func rootCause(err error) error {
	for errors.Unwrap(err) != nil {
		err = errors.Unwrap(err)
	}
	return err
}
