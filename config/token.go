package config

import (
	"encoding/base32"
	"encoding/binary"
	"encoding/hex"
	"hash/crc32"
	"net/netip"
	"strings"
)

// An invite's token is the base32 of:
//
//	version<<4 | kind   size   secret, if private   fields...   CRC-32
//	1 byte              1      16                               4
//
// A field is a tag, a length and that many bytes. The size counts every byte, so
// a token that is cut off is caught for certain, and not by the checksum's odds.
const (
	tokenVersion = 1
	kindOpen     = 0
	kindPrivate  = 1

	tokenHeaderSize = 2
	fieldHeaderSize = 2
	portSize        = 2

	tagGamePort = 1
	tagRelayID  = 2
	tagFallback = 3
	tagTLSPort  = 4
	tagTLSPin   = 5
	tagAccess   = 6
	// A reader skips an unknown tag below firstRequiredTag, and refuses any other.
	firstRequiredTag = 0x80
)

// tokenEncoding has no punctuation for a chat to take as markup or as the end of a sentence.
var tokenEncoding = base32.NewEncoding("abcdefghijklmnopqrstuvwxyz234567").WithPadding(base32.NoPadding)

func (i Invite) kind() byte {
	if i.Secret != nil {
		return tokenVersion<<4 | kindPrivate
	}
	return tokenVersion<<4 | kindOpen
}

// tokenBody takes an invite that passed check.
func (i Invite) tokenBody() []byte {
	body := append([]byte(nil), i.Secret...)
	add := func(tag byte, value []byte) {
		if len(value) > 0 {
			body = append(append(body, tag, byte(len(value))), value...)
		}
	}
	id, _ := hex.DecodeString(i.RelayID)
	add(tagGamePort, portBytes(i.GamePort))
	add(tagRelayID, id)
	for _, fallback := range i.Fallback {
		add(tagFallback, append(fallback.Addr().Unmap().AsSlice(), portBytes(fallback.Port())...))
	}
	add(tagTLSPort, portBytes(i.TLSPort))
	add(tagTLSPin, i.TLSPin)
	add(tagAccess, []byte(i.Token))
	return body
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

// openToken returns the parts of an invite that its token holds.
func openToken(place, text string) (Invite, error) {
	const headerCharacters = 4
	if len(text) < headerCharacters {
		return Invite{}, errCutOff
	}
	header, err := tokenEncoding.DecodeString(text[:headerCharacters])
	if err != nil || len(header) != tokenHeaderSize {
		return Invite{}, errAltered
	}
	if len(text) < tokenEncoding.EncodedLen(int(header[1])) {
		return Invite{}, errCutOff
	}
	token, err := tokenEncoding.DecodeString(text)
	if err != nil || len(token) < tokenHeaderSize+crc32.Size {
		return Invite{}, errAltered
	}
	// Sealing it again checks the size, the checksum and the last character's spare bits.
	kind, body := token[0], token[tokenHeaderSize:len(token)-crc32.Size]
	if sealToken(place, kind, body) != text {
		return Invite{}, errAltered
	}
	return readTokenBody(kind, body)
}

func readTokenBody(kind byte, body []byte) (Invite, error) {
	var invite Invite
	switch kind {
	case tokenVersion<<4 | kindOpen:
	case tokenVersion<<4 | kindPrivate:
		if len(body) < secretSize {
			return Invite{}, errAltered
		}
		invite.Secret, body = body[:secretSize:secretSize], body[secretSize:]
	default:
		return Invite{}, errNewer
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
	case tag < tagGamePort || tag > tagAccess:
	case tag == tagFallback && size > portSize:
		addr, ok := netip.AddrFromSlice(value[:size-portSize])
		if !ok {
			return errAltered
		}
		i.Fallback = append(i.Fallback, netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(value[size-portSize:])))
	case repeated:
		return errAltered
	case tag == tagGamePort && size == portSize:
		i.GamePort = binary.BigEndian.Uint16(value)
	case tag == tagRelayID && size == relayIDSize:
		i.RelayID = hex.EncodeToString(value)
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
