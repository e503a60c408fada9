package group

import (
	"cmp"
	"crypto/ed25519"
	"crypto/sha256"
	"encoding/binary"
	"math"
	"slices"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
)

// A record's first byte.
const (
	kindCharter = 1 + iota
	kindCard
	kindTicket
)

const (
	maxCards      = 128
	maxOwners     = 8
	maxEntries    = maxCards + maxOwners
	maxTombstones = 256
	// hashSize lets the hashes of every card, charter and ticket share one note.
	hashSize = 7
	// tentative is the since of a newcomer's claims, which rank last.
	tentative = math.MaxUint64
	// held is added to the since of claims that are in use, though no member has admitted them. No clock shows
	// as much, so they rank between the settled and the tentative.
	held = 1 << 62

	recordPurpose = "ghostlan record"
	bearerPurpose = "ghostlan bearer"
)

type (
	hash      [hashSize]byte
	ticketKey [ed25519.PublicKeySize]byte
)

func (h hash) compare(other hash) int { return slices.Compare(h[:], other[:]) }

func hashOf(raw []byte) hash {
	sum := sha256.Sum256(raw)
	return hash(sum[:])
}

// record is what is sent and stored.
type record struct {
	raw  []byte
	hash hash
	// id is the author's. A ticket has none.
	id roomkey.ID
}

// cardHead is the start of a card, as it is sent. The name and the signature follow.
type cardHead struct {
	Kind                           byte
	Public                         roomkey.Public
	Stamp, NameSince, AddressSince uint64
	Address                        byte
	Ticket                         ticketKey
	Proof                          [ed25519.SignatureSize]byte
}

// card is what a member says of itself.
type card struct {
	record
	cardHead
	name string
	// label is the one that the name claims, or "" for a name that is always numbered.
	label string
}

func parseCard(raw []byte) *card {
	var c card
	n, err := binary.Decode(raw, binary.BigEndian, &c.cardHead)
	end := len(raw) - ed25519.SignatureSize
	if err != nil || end < n || end-n > safetext.MaxNameBytes || c.Address == 0 || c.Address == math.MaxUint8 {
		return nil
	}
	c.record = record{raw, hashOf(raw), c.Public.ID()}
	// An odd name is cleaned, not refused: what is printable depends on each build's version of Unicode.
	c.name = cleanName(string(raw[n:end]))
	c.label = claimedLabel(c.name)
	return &c
}

func (c *card) settled() bool { return c.AddressSince < held }

// replaces puts any settled card above any other, so that a member who has lost its storage gets its claims back.
func (c *card) replaces(old *card) bool {
	return old == nil || cmp.Or(trueFirst(old.settled(), c.settled()), cmp.Compare(c.Stamp, old.Stamp), c.hash.compare(old.hash)) > 0
}

// namePin is salted with the proof, because strangers see charters and could try names.
func (c *card) namePin() hash { return hashOf(append(c.Proof[:], c.label...)) }

// charterHead is the start of a charter, as it is sent. Entries, tombstones and the signature follow.
type charterHead struct {
	Kind                 byte
	Public               roomkey.Public
	Era, Number, Edition uint32
	Ticket               ticketKey
	Entries, Tombstones  uint16
}

// entry lists a member. A claim that is not pinned is zero.
type entry struct {
	ID      roomkey.ID
	Owner   bool
	Address byte
	Name    hash
}

type tombstone struct {
	ID     roomkey.ID
	Number uint32
}

// charter is what an owner says of the room.
type charter struct {
	record
	charterHead
	entries []entry
	removed map[roomkey.ID]uint32
}

func parseCharter(raw []byte) *charter {
	c := charter{removed: map[roomkey.ID]uint32{}}
	head, err := binary.Decode(raw, binary.BigEndian, &c.charterHead)
	if err != nil || c.Number == 0 || c.Entries > maxEntries || c.Tombstones > maxTombstones {
		return nil
	}
	c.entries = make([]entry, c.Entries)
	tombstones := make([]tombstone, c.Tombstones)
	middle := head + binary.Size(c.entries)
	if len(raw) != middle+binary.Size(tombstones)+ed25519.SignatureSize {
		return nil
	}
	_, _ = binary.Decode(raw[head:], binary.BigEndian, c.entries) // the length is checked
	_, _ = binary.Decode(raw[middle:], binary.BigEndian, tombstones)
	for _, t := range tombstones {
		c.removed[t.ID] = t.Number
	}
	c.record = record{raw, hashOf(raw), c.Public.ID()}
	return &c
}

func (c *charter) replaces(old *charter) bool {
	return old == nil ||
		cmp.Or(cmp.Compare(c.Era, old.Era), cmp.Compare(c.Number, old.Number), cmp.Compare(c.Edition, old.Edition), c.hash.compare(old.hash)) > 0
}

func ticketRecord(secret []byte) record {
	raw := append([]byte{kindTicket}, secret...)
	return record{raw: raw, hash: hashOf(raw)}
}

// bearer returns the keys of a ticket's secret.
func (g *Group) bearer(secret []byte) (ticketKey, ed25519.PrivateKey) {
	private := roomkey.Ticket{Secret: secret}.Key(g.config.Secret)
	return ticketKey(private[ed25519.SeedSize:]), private
}

// message is what is signed: it is of no use for another purpose or in another room.
func (g *Group) message(purpose string, body []byte) []byte {
	return slices.Concat([]byte(purpose), []byte{0}, g.config.Secret, body)
}

// seal returns the fields as a record that this member has signed.
func (g *Group) seal(fields ...any) (raw []byte) {
	for _, field := range fields {
		raw, _ = binary.Append(raw, binary.BigEndian, field) // fails only for a type of no fixed size
	}
	return append(raw, ed25519.Sign(g.config.Self.Signer, g.message(recordPurpose, raw))...)
}

func (g *Group) signedBy(author roomkey.Public, raw []byte) bool {
	end := len(raw) - ed25519.SignatureSize
	return ed25519.Verify(author.Signing(), g.message(recordPurpose, raw[:end]), raw[end:])
}

func (g *Group) genuine(c *card) bool {
	return g.signedBy(c.Public, c.raw) && ed25519.Verify(c.Ticket[:], g.message(bearerPurpose, c.id[:]), c.Proof[:])
}

func trueFirst(a, b bool) int {
	switch {
	case a == b:
		return 0
	case a:
		return -1
	default:
		return 1
	}
}
