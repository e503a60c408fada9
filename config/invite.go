package config

import (
	"encoding/hex"
	"fmt"
	"net/netip"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	inviteScheme = "ghostlan://"
	// ipv6Suffix marks an IPv6 host written with hyphens: zsh takes brackets for a pattern.
	ipv6Suffix = ".ipv6"
	// noRelay stands in the relay's place for a room that has none.
	noRelay            = "room"
	maxInviteMembers   = 4
	maxInviteFallbacks = 4
	secretSize         = 16
	relayIDSize        = 8
	relayKeySize       = len(ghost.Fingerprint{})
	tlsPinSize         = 32
)

// Invite is all that a friend needs to join a room. docs/protocol.md gives its format.
type Invite struct {
	Relay    string // host:port, several with commas, or "" for a room without one, which has a Ticket
	Room     string
	GamePort uint16           // 0 if not stated
	Secret   []byte           // nil for an open room, else 16 bytes
	RelayID  string           // 16 hex digits, or ""
	RelayKey string           // the 24 hex digits of its key's fingerprint, or ""
	Fallback []netip.AddrPort // at most 4 numeric addresses of the same relay
	Fleet    []FleetRelay     // at most 4 of the relays that have the room, if Relay stands for several
	TLSPort  uint16           // 0 if the relay serves no TLS
	TLSPin   []byte           // nil, or a SHA-256 hash
	Token    string           // the relay's access token, or ""
	Ticket   roomkey.Ticket   // zero unless the room has an owner
	Members  []netip.AddrPort // at most 4 addresses of a private room's members
}

// FleetRelay is one of a fleet's relays, each of which has a key of its own.
type FleetRelay struct {
	Address netip.AddrPort `json:"address"`
	Key     string         `json:"key,omitempty"` // as Invite.RelayKey
}

// FleetAddresses returns the relays' addresses.
func FleetAddresses(fleet []FleetRelay) (addresses []netip.AddrPort) {
	for _, relay := range fleet {
		addresses = append(addresses, relay.Address)
	}
	return addresses
}

var (
	errNotInvite = fault.Newf(fault.BadUsage, "has no %s in it", inviteScheme).Fix("paste the whole invite, from its start")
	errCutOff    = fault.New(fault.BadUsage, "is cut off").Fix("copy all of it, or ask the host to send it again")
	errAltered   = fault.New(fault.BadUsage, "was changed or cut off on the way").Fix("copy it again, or ask the host to send it again")
	errNewer     = fault.New(fault.BadUsage, "was made by a newer Ghostlan").Fix("upgrade to join this room")
)

// ParseInvite finds the invite in whatever was pasted. Its errors never quote the token.
func ParseInvite(text string) (Invite, error) {
	invite, _, err := readInvite(text)
	if err != nil {
		return Invite{}, fault.Wrap(fault.BadInvite, "the invite ", err).About(keyInvite)
	}
	return invite, nil
}

// Encode writes the invite as one word that no shell needs quotes for. It
// refuses addresses that cannot work on a friend's PC, and leaves out the further relays and the Members that do not fit.
func (i Invite) Encode() (string, error) {
	relay, err := i.check()
	if err != nil {
		return "", fault.Wrap(fault.BadInvite, "cannot make an invite that ", err)
	}
	place := spellRelay(relay) + "/" + i.Room + "/"
	return inviteScheme + place + sealToken(place, i.kind(), i.tokenBody()), nil
}

// spelling is an invite's three parts as they stand in a text. The token may run on into what follows it.
type spelling struct{ relay, room, token string }

func (s spelling) place() string { return s.relay + "/" + s.room + "/" }

// read also returns the invite's clean text, which unlike Encode's keeps the
// fields that this version does not know.
func (s spelling) read() (invite Invite, clean string, err error) {
	token, kind, body, err := openToken(s.place(), s.token)
	if err != nil {
		return Invite{}, "", err
	}
	if invite, err = readTokenBody(kind, body); err != nil {
		return Invite{}, "", err
	}
	invite.Room = s.room
	if kind != kindRelayless || s.relay != noRelay || invite.Relay != "" {
		relay, err := readRelay(s.relay)
		if err != nil || kind == kindRelayless {
			return Invite{}, "", errAltered
		}
		invite.Relay = relay.String() + invite.Relay
	}
	if _, err := invite.check(); err != nil {
		return Invite{}, "", err
	}
	return invite, inviteScheme + s.place() + token, nil
}

func spellRelay(relay hostport.Endpoint) string {
	if relay.Host == "" {
		return noRelay
	}
	text := relay.Host
	if strings.Contains(text, ":") {
		text = strings.ReplaceAll(text, ":", "-") + ipv6Suffix
	}
	if relay.Port != ghost.DefaultPort {
		text += fmt.Sprintf(":%d", relay.Port)
	}
	return text
}

func readRelay(text string) (hostport.Endpoint, error) {
	host, _, _ := strings.Cut(text, ":")
	if digits, ok := strings.CutSuffix(host, ipv6Suffix); ok {
		text = "[" + strings.ReplaceAll(digits, "-", ":") + "]" + text[len(host):]
	}
	return hostport.Parse(text, ghost.DefaultPort)
}

// check returns the first relay, if there is one. Its errors continue "an invite that ...".
func (i Invite) check() (relay hostport.Endpoint, err error) {
	owned := i.Ticket.Number != 0
	switch {
	case !ghost.ValidRoom(i.Room):
		return relay, fault.New(fault.BadUsage, "has a bad room code").Fix("use 1 to %d of A-Z and 0-9", ghost.MaxRoomLength)
	case (i.Secret != nil || owned || len(i.Members) > 0) && len(i.Secret) != secretSize:
		return relay, fault.Newf(fault.BadUsage, "has a secret of %d bytes", len(i.Secret)).Fix("it takes %d", secretSize)
	case owned && len(i.Ticket.Secret) != roomkey.TicketSize:
		return relay, fault.Newf(fault.BadUsage, "has a ticket of %d bytes", len(i.Ticket.Secret)).Fix("it takes %d", roomkey.TicketSize)
	case len(i.Members) > maxInviteMembers:
		return relay, fault.Newf(fault.BadUsage, "has %d addresses of members", len(i.Members)).Fix("it takes at most %d", maxInviteMembers)
	case i.Relay != "" || !owned:
		if relay, err = i.checkRelay(); err != nil {
			return relay, err
		}
	case i.RelayID+i.RelayKey+i.Token != "" || len(i.Fallback)+len(i.Fleet)+len(i.TLSPin) > 0 || i.TLSPort != 0:
		return relay, fault.New(fault.BadUsage, "describes a relay, but names none").Fix("ask the host for another")
	}
	addresses := slices.Concat(i.Fallback, FleetAddresses(i.Fleet), i.Members)
	if at := slices.IndexFunc(addresses, leadsNowhere); at >= 0 {
		return relay, unreachable(addresses[at].String())
	}
	return relay, nil
}

func (i Invite) checkRelay() (hostport.Endpoint, error) {
	relays, err := hostport.ParseList(i.Relay, ghost.DefaultPort)
	if err != nil {
		return hostport.Endpoint{}, fmt.Errorf("has a bad relay: %w", err)
	}
	relay := relays[0]
	for _, each := range relays {
		if addr, numeric := each.Numeric(); numeric && leadsNowhere(addr) {
			return relay, unreachable(addr.String())
		} else if strings.HasSuffix("."+each.Host, ".localhost") {
			return relay, unreachable(each.Host)
		}
	}
	id, idErr := hex.DecodeString(i.RelayID)
	switch {
	case strings.HasSuffix(relay.Host, ipv6Suffix):
		return relay, fault.Newf(fault.BadUsage, "names a host ending in %s, which marks an address", ipv6Suffix).Fix("use another name")
	case idErr != nil || len(id) != 0 && len(id) != relayIDSize:
		return relay, fault.New(fault.BadUsage, "has a bad relay id").Fix("it takes %d hex digits", 2*relayIDSize)
	case badKey(FleetRelay{Key: i.RelayKey}) || slices.ContainsFunc(i.Fleet, badKey):
		return relay, fault.New(fault.BadUsage, "has a bad relay key").Fix("it takes %d hex digits", 2*relayKeySize)
	case len(i.TLSPin) != 0 && len(i.TLSPin) != tlsPinSize:
		return relay, fault.Newf(fault.BadUsage, "has a TLS pin of %d bytes", len(i.TLSPin)).Fix("it takes %d", tlsPinSize)
	case !validAccessToken(i.Token):
		return relay, fault.New(fault.BadUsage, "has a bad access token").Fix("it takes up to %d ASCII characters", maxAccessToken)
	case max(len(i.Fallback), len(i.Fleet)) > maxInviteFallbacks:
		return relay, fault.Newf(fault.BadUsage, "has %d fallback addresses", max(len(i.Fallback), len(i.Fleet))).Fix("it takes at most %d", maxInviteFallbacks)
	}
	return relay, nil
}

func badKey(relay FleetRelay) bool {
	_, err := ghost.ParseFingerprint(relay.Key)
	return err != nil
}

func leadsNowhere(address netip.AddrPort) bool {
	addr := address.Addr().Unmap()
	return !addr.IsValid() || address.Port() == 0 || addr.IsLoopback() || addr.IsUnspecified() ||
		addr.IsMulticast() || addr.Zone() != "" || subnet.Prefix.Contains(addr)
}

func unreachable(host string) error {
	return fault.Newf(fault.BadUsage, "names %s, which a friend's PC cannot reach", host).
		Fix("host with %s and an address that it can", fault.Setting("advertise"))
}
