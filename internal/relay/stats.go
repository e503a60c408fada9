package relay

import (
	"sync/atomic"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// dropReason is why a datagram was neither forwarded nor answered as asked.
type dropReason uint8

const (
	dropMalformed dropReason = iota
	dropUnknownType
	dropNotAMember
	dropNoSuchMember
	dropBadSignature
	dropBadSeal
	dropShutOut
	dropPacketLimit
	dropByteLimit
	dropAddressPacketLimit
	dropAddressByteLimit
	dropPrefixPacketLimit
	dropPrefixByteLimit
	dropQueryLimit
	dropJoinLimit
	dropReplyBudget
	dropNoCredit
	dropPortClosed
	dropStreamBlocked
	dropSendFailed
)

// These names are labels of the metrics.
var (
	dropNames = [...]string{
		dropMalformed:          "malformed",
		dropUnknownType:        "unknown_type",
		dropNotAMember:         "not_a_member",
		dropNoSuchMember:       "no_such_member",
		dropBadSignature:       "bad_signature",
		dropBadSeal:            "bad_seal",
		dropShutOut:            "shut_out",
		dropPacketLimit:        "packet_limit",
		dropByteLimit:          "byte_limit",
		dropAddressPacketLimit: "address_packet_limit",
		dropAddressByteLimit:   "address_byte_limit",
		dropPrefixPacketLimit:  "prefix_packet_limit",
		dropPrefixByteLimit:    "prefix_byte_limit",
		dropQueryLimit:         "query_limit",
		dropJoinLimit:          "join_limit",
		dropReplyBudget:        "reply_budget",
		dropNoCredit:           "no_credit",
		dropPortClosed:         "port_closed",
		dropStreamBlocked:      "stream_blocked",
		dropSendFailed:         "send_failed",
	}
	verdictNames = [...]string{
		ghost.Accepted:                  "accepted",
		ghost.RefusedVersion:            "wrong_version",
		ghost.RefusedRoomFull:           "room_full",
		ghost.RefusedAddressTaken:       "address_taken",
		ghost.RefusedBadRoom:            "bad_room",
		ghost.RefusedRelayFull:          "relay_full",
		ghost.RefusedStaleCookie:        "stale_cookie",
		ghost.RefusedWrongSecret:        "wrong_secret",
		ghost.RefusedTokenNeeded:        "token_needed",
		ghost.RefusedWrongToken:         "wrong_token",
		ghost.RefusedBanned:             "banned",
		ghost.RefusedTooManyFromAddress: "too_many_from_address",
		ghost.RefusedTooManyRooms:       "too_many_rooms",
		ghost.RefusedOtherRoom:          "other_room",
	}
)

// Traffic counts datagrams and their bytes, without UDP and IP headers.
type Traffic struct{ Packets, Bytes uint64 }

func (t *Traffic) add(datagram []byte) {
	t.Packets++
	t.Bytes += uint64(len(datagram))
}

type sharedTraffic struct{ packets, bytes atomic.Uint64 }

func (s *sharedTraffic) take(t *Traffic) {
	if t.Packets > 0 {
		s.packets.Add(t.Packets)
		s.bytes.Add(t.Bytes)
		*t = Traffic{}
	}
}

func (s *sharedTraffic) load() Traffic { return Traffic{s.packets.Load(), s.bytes.Load()} }

type counters struct {
	received, sent sharedTraffic
	drops          [len(dropNames)]atomic.Uint64
	verdicts       [len(verdictNames)]atomic.Uint64
}

func (r *Relay) drop(why dropReason) { r.counters.drops[why].Add(1) }

// Stats are a relay's present sizes, and its counts since it started.
type Stats struct {
	MaxMembers                    int
	GhostlanMembers, PlainMembers int
	Rooms                         int
	HeldSeats, HeldAddresses      int
	Received, Sent                Traffic
	// Drops are by reason, and Joins by verdict.
	Drops, Joins map[string]uint64
}

// Stats returns a snapshot.
func (r *Relay) Stats() Stats {
	s := Stats{
		MaxMembers: r.rules.Load().MaxMembers,
		Received:   r.counters.received.load(), Sent: r.counters.sent.load(),
		Drops: named(dropNames[:], r.counters.drops[:]), Joins: named(verdictNames[:], r.counters.verdicts[:]),
	}
	r.mu.RLock()
	defer r.mu.RUnlock()
	s.GhostlanMembers, s.PlainMembers, s.Rooms = len(r.byKey), len(r.byID)-len(r.byKey), len(r.rooms)
	s.HeldSeats, s.HeldAddresses = len(r.holds.byID), len(r.holds.byKey)
	return s
}

func named(names []string, counts []atomic.Uint64) map[string]uint64 {
	result := make(map[string]uint64, len(names))
	for i, name := range names {
		result[name] = counts[i].Load()
	}
	return result
}
