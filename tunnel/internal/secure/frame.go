// Package secure is a private room's end-to-end layer: who is present, a Noise
// session with each of them, and the frames that cross their paths. It reads no
// clock and never blocks. docs/protocol.md is the specification.
package secure

import (
	"encoding/binary"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/udp"
)

var le = binary.LittleEndian

// Every frame begins with the version and its type.
//
//	greeting | 2 | 1 | nonce 24 | sealed: see greeting | tag 16 |
//	data     | 2 | 4 | receiver's index 4 | counter 4 | sealed: kind 1, body | tag 16 |
//	doubt    | 2 | 6 | zeros 25 |
const (
	version = 2

	typeGreeting = 1
	typeData     = 4
	typeDoubt    = 6

	tagSize        = 16
	dataHeaderSize = 10
	dataOverhead   = dataHeaderSize + 1 + tagSize
)

const (
	// DirectHeaderSize is how many bytes precede a frame on a direct path: udp.DirectMarker and a zero.
	DirectHeaderSize = udp.DirectHeaderSize
	// MaxBody is the largest body: an Ethernet frame. It takes two frames at most.
	MaxBody = 1514
	// Headroom is how many bytes precede the body in every Message.
	Headroom = 32
)

// Kind says what a data frame holds.
type Kind uint8

// The kinds that this package's user sends and receives.
const (
	KindPacket Kind = iota + 1
	KindEthernet
	KindProbe
	// KindClosed says that a port which the receiver has tried is closed.
	KindClosed
	// KindGames lists the games that the sender hosts.
	KindGames

	// A run holds several bodies of those kinds, and an acknowledgement answers it. A repair is a run with no new one.
	kindRun
	kindRepair
	kindAck

	// flagTwice is added to all of these in a frame that is sent on two paths.
	flagTwice Kind = 0x40
)

// isCounted says which frames measure a path's loss. Repairs crowd into its outages, and would overstate it.
func (k Kind) isCounted() bool { return k != kindRepair && (k < kindPing || k == kindPath) }

// isGames reports the kinds whose loss a game sees.
func (k Kind) isGames() bool { return k == KindPacket || k == KindEthernet }

// The kinds that it keeps to itself. Others are ignored, which leaves room for more.
const (
	// A head holds a kind and the first half of a body, and the tail, under the next counter, the rest.
	kindHead Kind = iota + 0x80
	kindTail
	// These hold a member's number and a whole frame: for that member, and from it.
	kindForward
	kindForwarded
	kindPing
	kindPong
	kindBye
	// A trim test is sent trimmed. Its answer shows that the relay forwards such datagrams.
	kindTrimTest
	kindTrimWorks
	// These hold a message of package paths. Size probes and knocks are meant to get lost, so they are not counted.
	kindPath
	kindUncountedPath
	// kindRekey holds a handshake's step and its body.
	kindRekey
	// kindNote holds a message about the list of members. It also passes to and from those who are not on it.
	kindNote
	kindGossip
	// kindFull says that the sender has no place for another member.
	kindFull
	// kindRival tells of another PC with the receiver's keys, and kindFirst answers that the receiver came first.
	kindRival
	kindFirst
)

// Timers and limits. Those that WireGuard has too carry its names.
const (
	// handshakeTick is how often the timers run while a peer is being met.
	handshakeTick = 250 * time.Millisecond

	rekeyAfterTime      = 120 * time.Second
	rejectAfterTime     = 180 * time.Second
	rekeyAfterMessages  = 1 << 30
	rejectAfterMessages = 1<<32 - 1
	// A first handshake is repeated unchanged for this long, then given up.
	rekeyTimeout = 5 * time.Second
	// A little under a tick, so that each tick can retry.
	retryInterval = 200 * time.Millisecond

	// Someone who has not answered in this time has another secret, or is dead, and is greeted only this often.
	strangerAfter = 3 * time.Second
	// A member has gone when it has been silent, and off the relay's roster, for these times.
	goneAfterSilent   = 3 * time.Second
	goneAfterUnlisted = 2 * time.Second
	// It has gone after this much silence in a room with no relay, and twice that whatever a roster says.
	// A peer that is no member has as long to become one.
	forgetAfter = 10 * time.Second

	// maxPeers leaves room for newcomers beside a full room.
	maxPeers     = 48
	maxAttempts  = 96
	maxTrimTests = 4
)

// Reasons for which a frame is dropped.
const (
	dropMalformed    = "malformed"
	dropVersion      = "other_version"
	dropNotAuthentic = "not_authentic"
	dropReplayed     = "replayed"
	dropNotMember    = "not_a_member"
	dropKeyPinned    = "key_pinned"
	dropTooOften     = "too_many_greetings"
	dropNoForwarding = "not_forwarded"
	dropNoSession    = "no_session"
	dropUnknownPath  = "unknown_path"
	dropSendFailed   = "send_failed"
	dropBacklog      = "control_backlog"
	dropHalfLost     = "half_lost"
)
