package relay

import (
	"math"
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// Settings are what an operator can change while the relay runs. Every number
// is positive, except that MaxPlainMembers may be 0.
type Settings struct {
	// Strict never sends a source that has proved nothing more than three times
	// what it sent, and so shuts out plain clients.
	Strict bool
	// Token, if set, must be proved by every client.
	Token string
	Bans  []netip.Prefix

	MaxMembers           int
	MaxPlainMembers      int
	MaxMembersPerAddress int
	MaxRooms             int

	// What may be forwarded for one member in a second, counting every copy.
	MemberPackets int
	MemberBytes   int
	// The same for all members at one IPv4 address or IPv6 /64, and in one /24 or /48.
	AddressPackets, AddressBytes int
	PrefixPackets, PrefixBytes   int

	// Bytes a second to sources that have proved nothing. Control replies may
	// take this much, and with unearned forwarding twice this much.
	UnprovenBytesPerAddress int
	UnprovenBytesPerPrefix  int
	UnprovenBytes           int
}

// DefaultSettings sit above real use.
func DefaultSettings() Settings {
	return Settings{
		MaxMembers: 8192,
		// Plain Joins can be forged, so they must not be able to take every seat or every room.
		MaxPlainMembers: 3072,
		MaxRooms:        4096,
		// Four full rooms behind one NAT.
		MaxMembersPerAddress: 128,

		// A member of a full room has 5,580 pose chunks or 6.8 MB forwarded each
		// second, or in a private one 4,340 frames. A download comes on top.
		MemberPackets: 20_000,
		MemberBytes:   16 << 20,
		// A full room of such members behind one router, whose line would have to carry 1.7 Gbit/s; and two of those.
		AddressPackets: 200_000, AddressBytes: 256 << 20,
		PrefixPackets: 400_000, PrefixBytes: 512 << 20,

		// One home can listen to 49 senders at 60 Hz, and leaves half to the others.
		UnprovenBytesPerAddress: 2 << 20,
		UnprovenBytesPerPrefix:  3 << 20,
		UnprovenBytes:           4 << 20,
	}
}

// Replies need no more than this: a full room of games behind one NAT, each
// asking for the roster every second, and eight such homes in a prefix.
const (
	maxReplyBytesPerAddress = 32 << 10
	maxReplyBytesPerPrefix  = 256 << 10
)

// rules are Settings made ready for use. They never change.
type rules struct {
	Settings
	bans              banList
	replies, unearned rates
	limits            [levels]limit
}

func newRules(s Settings) *rules {
	twice := func(rate int) int { return 2 * min(rate, math.MaxInt/2) }
	return &rules{
		Settings: s, bans: newBanList(s.Bans),
		limits: [levels]limit{{s.MemberPackets, s.MemberBytes}, {s.AddressPackets, s.AddressBytes}, {s.PrefixPackets, s.PrefixBytes}},
		replies: rates{
			address: min(s.UnprovenBytesPerAddress, maxReplyBytesPerAddress), prefix: min(s.UnprovenBytesPerPrefix, maxReplyBytesPerPrefix), relay: s.UnprovenBytes,
		},
		unearned: rates{address: twice(s.UnprovenBytesPerAddress), prefix: twice(s.UnprovenBytesPerPrefix), relay: twice(s.UnprovenBytes)},
	}
}

// screen applies the bans and the token to a client with a good cookie.
func (r *rules) screen(addr netip.Addr, proof ghost.TokenProof, cookie ghost.Cookie, key ghost.MemberKey) ghost.Verdict {
	switch {
	case r.bans.has(addr):
		return ghost.RefusedBanned
	case r.Token == "":
	case proof == ghost.TokenProof{}:
		return ghost.RefusedTokenNeeded
	case !proof.Proves(r.Token, cookie, key):
		return ghost.RefusedWrongToken
	}
	return ghost.Accepted
}

func (r *rules) shutsOutPlain(addr netip.Addr) bool {
	return r.Strict || r.Token != "" || r.bans.has(addr)
}

// banList takes one lookup for each prefix length in it, however long it is.
type banList struct {
	prefixes map[netip.Prefix]bool
	lengths  []int
}

func newBanList(prefixes []netip.Prefix) banList {
	b := banList{prefixes: map[netip.Prefix]bool{}}
	for _, prefix := range prefixes {
		b.prefixes[prefix.Masked()] = true
		if !slices.Contains(b.lengths, prefix.Bits()) {
			b.lengths = append(b.lengths, prefix.Bits())
		}
	}
	return b
}

func (b banList) has(addr netip.Addr) bool {
	for _, length := range b.lengths {
		if prefix, err := addr.Prefix(length); err == nil && b.prefixes[prefix] {
			return true
		}
	}
	return false
}
