package config

import (
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"fmt"
	"hash/crc32"
	"math"
	"net/netip"
	"strings"

	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
)

// An invite's token is the base32 of:
//
//	version<<4 | kind   size   secret, if private   ticket, if owned   fields...   CRC-32
//	1 byte              1      16                   a varint, and 12               4
//
// A field is a tag, a length and that many bytes. The size counts every byte, so
// a token that is cut off is caught for certain, and not by the checksum's odds.
const (
	tokenVersion = 1
	kindOpen     = tokenVersion << 4
	kindPrivate  = tokenVersion<<4 | 1
	// A room of these two kinds has an owner.
	kindOwned     = tokenVersion<<4 | 2
	kindRelayless = tokenVersion<<4 | 3

	tokenHeaderSize = 2
	fieldHeaderSize = 2
	portSize        = 2
	maxBodySize     = math.MaxUint8 - tokenHeaderSize - crc32.Size

	tagGamePort = 1
	tagRelayID  = 2
	tagFallback = 3
	tagTLSPort  = 4
	tagTLSPin   = 5
	tagAccess   = 6
	tagMember   = 7
	tagFleet    = 8
	tagRelay    = 9
	tagRelayKey = 10
	// A reader skips an unknown tag below firstRequiredTag, and refuses any other.
	firstRequiredTag = 0x80
)

// tokenEncoding has no punctuation for a chat to take as markup or as the end of a sentence.
var tokenEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

func (i Invite) kind() byte {
	switch {
	case i.Relay == "":
		return kindRelayless
	case i.Ticket.Number != 0:
		return kindOwned
	case i.Secret != nil:
		return kindPrivate
	}
	return kindOpen
}

// tokenBody takes an invite that passed check.
func (i Invite) tokenBody() []byte {
	body := append([]byte(nil), i.Secret...)
	if i.Ticket.Number != 0 {
		body = append(binary.AppendUvarint(body, uint64(i.Ticket.Number)), i.Ticket.Secret...)
	}
	// What comes last can fail to fit, and a room can be found without it.
	add := func(tag byte, value []byte) {
		if len(value) > 0 && len(body)+fieldHeaderSize+len(value) <= maxBodySize {
			body = append(append(body, tag, byte(len(value))), value...)
		}
	}
	id, _ := hex.DecodeString(i.RelayID)
	add(tagGamePort, portBytes(i.GamePort))
	add(tagRelayID, id)
	key, _ := hex.DecodeString(i.RelayKey)
	add(tagRelayKey, key)
	for _, fallback := range i.Fallback {
		add(tagFallback, addressBytes(fallback))
	}
	add(tagTLSPort, portBytes(i.TLSPort))
	add(tagTLSPin, i.TLSPin)
	add(tagAccess, []byte(i.Token))
	for _, relay := range i.Fleet {
		key, _ := ghost.ParseFingerprint(relay.Key) // zeros for a relay without one
		add(tagFleet, append(addressBytes(relay.Address), key[:]...))
	}
	for _, relay := range strings.Split(i.Relay, ",")[1:] {
		add(tagRelay, []byte(strings.TrimSuffix(relay, fmt.Sprint(":", ghost.DefaultPort))))
	}
	for _, member := range i.Members {
		add(tagMember, addressBytes(member))
	}
	return body
}

func addressBytes(address netip.AddrPort) []byte {
	return append(address.Addr().Unmap().AsSlice(), portBytes(address.Port())...)
}

func portBytes(port uint16) []byte {
	if port == 0 {
		return nil
	}
	return binary.BigEndian.AppendUint16(nil, port)
}

// sealToken frames a body. place is "HOST[:PORT]/ROOM/" as the invite spells it.
func sealToken(place string, kind byte, body []byte) string {
	token := append([]byte{kind, byte(tokenHeaderSize + len(body) + crc32.Size)}, body...)
	checksum := crc32.ChecksumIEEE(append([]byte(strings.ToLower(place)), token...))
	return tokenEncoding.EncodeToString(binary.BigEndian.AppendUint32(token, checksum))
}

// openToken checks the token with which text starts.
func openToken(place, text string) (token string, kind byte, body []byte, err error) {
	const headerCharacters = 4
	if len(text) < headerCharacters {
		return "", 0, nil, errCutOff
	}
	header, err := tokenEncoding.DecodeString(text[:headerCharacters])
	if err != nil || len(header) != tokenHeaderSize {
		return "", 0, nil, errAltered
	}
	length := tokenEncoding.EncodedLen(int(header[1]))
	if len(text) < length {
		return "", 0, nil, errCutOff
	}
	token = text[:length]
	data, err := tokenEncoding.DecodeString(token)
	if err != nil || len(data) < tokenHeaderSize+crc32.Size {
		return "", 0, nil, errAltered
	}
	// Sealing it again checks the size, the checksum and the last character's spare bits.
	if kind, body = data[0], data[tokenHeaderSize:len(data)-crc32.Size]; sealToken(place, kind, body) != token {
		return "", 0, nil, errAltered
	}
	return token, kind, body, nil
}

func readTokenBody(kind byte, body []byte) (Invite, error) {
	var invite Invite
	if kind < kindOpen || kind > kindRelayless {
		return Invite{}, errNewer
	}
	if kind >= kindPrivate {
		if len(body) < secretSize {
			return Invite{}, errAltered
		}
		invite.Secret, body = body[:secretSize:secretSize], body[secretSize:]
	}
	if kind >= kindOwned {
		number, size := binary.Uvarint(body)
		end := size + roomkey.TicketSize
		if number == 0 || number > math.MaxUint32 || len(body) < end {
			return Invite{}, errAltered
		}
		invite.Ticket, body = roomkey.Ticket{Number: uint32(number), Secret: body[size:end:end]}, body[end:]
	}
	var seen [256]bool
	for len(body) > 0 {
		if len(body) < fieldHeaderSize || len(body) < fieldHeaderSize+int(body[1]) {
			return Invite{}, errAltered
		}
		tag, end := body[0], fieldHeaderSize+int(body[1])
		if err := invite.readField(tag, body[fieldHeaderSize:end:end], seen[tag]); err != nil {
			return Invite{}, err
		}
		seen[tag], body = true, body[end:]
	}
	return invite, nil
}

func (i *Invite) readField(tag byte, value []byte, repeated bool) error {
	switch size := len(value); {
	case tag >= firstRequiredTag:
		return errNewer
	case tag < tagGamePort || tag > tagRelayKey:
	case tag == tagFallback:
		return readAddress(&i.Fallback, value)
	case tag == tagMember:
		return readAddress(&i.Members, value)
	case tag == tagFleet:
		return i.readFleetRelay(value)
	case tag == tagRelay: // the first goes before these
		relay, err := hostport.Parse(string(value), ghost.DefaultPort)
		if i.Relay += "," + relay.String(); err != nil {
			return errAltered
		}
	case repeated:
		return errAltered
	case tag == tagGamePort && size == portSize:
		i.GamePort = binary.BigEndian.Uint16(value)
	case tag == tagRelayID && size == relayIDSize:
		i.RelayID = hex.EncodeToString(value)
	case tag == tagRelayKey && size == relayKeySize:
		i.RelayKey = ghost.Fingerprint(value).String()
	case tag == tagTLSPort && size == portSize:
		i.TLSPort = binary.BigEndian.Uint16(value)
	case tag == tagTLSPin && size == tlsPinSize:
		i.TLSPin = value
	case tag == tagAccess && size > 0:
		i.Token = string(value)
	default:
		return errAltered
	}
	return nil
}

func (i *Invite) readFleetRelay(value []byte) error {
	var address []netip.AddrPort
	split := max(len(value)-relayKeySize, 0)
	if err := readAddress(&address, value[:split]); err != nil {
		return err
	}
	i.Fleet = append(i.Fleet, FleetRelay{address[0], ghost.Fingerprint(value[split:]).String()})
	return nil
}

func readAddress(list *[]netip.AddrPort, value []byte) error {
	split := max(len(value)-portSize, 0)
	addr, ok := netip.AddrFromSlice(value[:split])
	if !ok {
		return errAltered
	}
	*list = append(*list, netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(value[split:])))
	return nil
}
