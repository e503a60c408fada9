package ghost

import (
	"bytes"
	"crypto/ed25519"
	"errors"
	"net/netip"
	"slices"
	"testing"
)

var (
	testKey = ed25519.NewKeyFromSeed(bytes.Repeat([]byte{7}, ed25519.SeedSize))
	seven   = netip.MustParseAddr("10.80.0.7")
	bob     = Member{SessionID: 9, Address: seven, Name: "bob"}
)

// recode decodes a datagram of any type and encodes it again, trimmed unless it is a pose.
func recode(datagram []byte) ([]byte, error) {
	t, payload, err := Split(datagram)
	if err != nil {
		return nil, err
	}
	switch t {
	case TypeJoin, TypePing:
		v, err := DecodeJoin(payload)
		return v.Encode(t), err
	case TypeHello:
		v, err := DecodeHello(payload)
		return v.Encode(Trimmed), err
	case TypeRooms:
		v, err := DecodeRooms(payload)
		return v.Encode(Trimmed), err
	case TypeSessionReply:
		v, err := DecodeSessionReply(payload)
		return v.Encode(Trimmed), err
	case TypeGame:
		v, err := DecodeGame(payload)
		return v.Encode(Trimmed), err
	case TypePose, TypePoseChunk:
		return StampPose(append(make([]byte, 0, MaxDatagram), datagram...), 0)
	case TypeExtHello:
		v, err := DecodeExtHello(payload)
		return v.Encode(), err
	case TypeExtInfo:
		v, err := DecodeExtInfo(payload)
		return v.Encode(), err
	case TypeExtJoin:
		v, err := DecodeExtJoin(payload)
		return v.Encode(testKey, nil), err
	case TypeExtJoinReply:
		v, err := DecodeExtJoinReply(payload)
		return v.Encode(), err
	case TypeExtLeave:
		v, err := DecodeExtLeave(payload)
		return v.Encode(testKey), err
	case TypeExtShutdown:
		v, err := DecodeExtShutdown(payload)
		return v.Encode(), err
	case TypeExtList:
		v, err := DecodeExtList(payload)
		return v.Encode(), err
	case TypeExtProbe:
		v, err := DecodeProbe(payload)
		return v.Encode(len(payload)), err
	default:
		return Empty(t), nil
	}
}

func cut(datagram []byte, bytesOff int) []byte {
	short := slices.Clone(datagram[:len(datagram)-bytesOff])
	putHeader(short, Type(short[4]))
	return short
}

// samples each end with a byte that counts.
func samples() [][]byte {
	join := Join{Version: Version, Room: "SK8", Name: "bob", Address: seven}
	return [][]byte{
		join.Encode(TypeJoin),
		cut(Hello{SessionID: 1, Version: Version, Room: "SK8", Roster: []Member{bob}}.Encode(Trimmed), 13),
		cut(SessionReply{bob, bob}.Encode(Trimmed), 13),
		cut(Rooms{Version: Version, Rooms: []Room{{Code: "SK8", Members: 1, Names: []string{"bob"}}}}.Encode(Trimmed), 61),
		Game{To: seven, Data: []byte("ollie")}.Encode(Trimmed),
		append([]byte("SGHT\x03\x44\x00"), make([]byte, poseHeadSize)...),
		[]byte("SGHT\x07\x13\x00\x00\x00\x00\x00\x02\x00\x00\x00\x05\x00\x05\x00\x00\x01ollie"),
		ExtHello{Nonce: 1, Short: true}.Encode(),
		ExtInfo{Nonce: 1, RelayID: RelayID{2}, Cookie: Cookie{3}, SessionID: 4, Observed: netip.AddrPortFrom(seven, 6), TLSPort: 443, TLSPin: [32]byte{31: 5}}.Encode(),
		ExtLeave{Cookie: Cookie{1}}.Encode(testKey),
		ExtShutdown{Nonce: 1}.Encode(),
		ExtList{Nonce: 1, Cookie: Cookie{2}}.Encode(),
		ExtJoin{Nonce: 1, Cookie: Cookie{2}, FormerID: 3, Join: join, MayCreate: true}.Encode(testKey, nil),
		ExtJoin{Nonce: 1, Join: join, Serial: 2, Offer: Handshake{47: 3}}.Encode(testKey, nil),
		ExtJoinReply{Nonce: 1, Verdict: RefusedRoomFull, Version: Version, SessionID: 3, Room: "ABCD1234", PrivateTwin: true}.Encode(),
		Probe{Kind: ProbeReply, Peer: 1, Token: 2, Arrival: 3, ReplySize: 4}.Encode(0),
	}
}

func TestPayloadsMayEndAtTheirLastValidByteAndNoSooner(t *testing.T) {
	for _, sample := range samples() {
		again, err := recode(sample)
		if err != nil || !bytes.HasPrefix(again[HeaderSize:], sample[HeaderSize:]) {
			t.Errorf("type %d came back as %x, %v; want %x", sample[4], again, err, sample)
		}
		for off := 1; off <= len(sample)-HeaderSize; off++ {
			addedLater := Type(sample[4]) == TypeExtShutdown && off == 1
			if _, err := recode(cut(sample, off)); (err == nil) != addedLater {
				t.Errorf("type %d with %d bytes missing: %v", sample[4], off, err)
			}
			if _, _, err := Split(sample[:len(sample)-off]); !errors.Is(err, ErrShort) {
				t.Errorf("type %d: a header that overstates the size gave %v", sample[4], err)
			}
		}
	}
}

func TestLengthsAndCountsAreChecked(t *testing.T) {
	datagrams := map[string][]byte{}
	for _, v := range loadVectors(t) {
		datagrams[v.Name] = v.datagram(t)
	}
	for _, c := range []struct {
		vector, field string
		offset        int
		value         []byte
	}{
		{"join", "room length", 1, []byte{9}},
		{"join", "name length", 10, []byte{17}},
		{"hello", "room length", 5, []byte{9}},
		{"hello", "count", 14, []byte{33}},
		{"hello", "name length", 19, []byte{17}},
		{"rooms", "count", 1, []byte{17}},
		{"rooms", "room length", 2, []byte{9}},
		{"rooms", "shown", 12, []byte{5}},
		{"rooms", "name length", 13, []byte{17}},
		{"session-reply", "count", 0, []byte{33}},
		{"session-reply", "name length", 9, []byte{17}},
		{"game", "length", 8, []byte{0x79, 5}},
		{"pose-chunk-0", "blob size", 8, []byte{0x45, 0x0c}},
		{"pose-chunk-0", "data size", 10, []byte{0xb1, 4}},
		{"pose-chunk-0", "index", 12, []byte{3}},
		{"pose-chunk-0", "count", 13, []byte{4}},
		{"pong", "payload size", -2, []byte{0x81, 0x0c}},
	} {
		datagram := slices.Clone(datagrams[c.vector])
		copy(datagram[HeaderSize+c.offset:], c.value)
		if _, err := recode(datagram); !errors.Is(err, ErrBadLength) {
			t.Errorf("%s with a bad %s: %v", c.vector, c.field, err)
		}
	}
	if _, _, err := Split([]byte("GHST\x05\x00\x00")); !errors.Is(err, ErrNotGhost) {
		t.Errorf("wrong magic: %v", err)
	}
}

func TestExtJoinSignaturesCoverEveryByte(t *testing.T) {
	verifies := func(payload []byte) bool {
		join, err := DecodeExtJoin(payload)
		return err == nil && join.Verify(payload)
	}
	roomKey := ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize))
	payload := ExtJoin{Join: Join{Version: Version, Room: "SK8"}}.Encode(testKey, roomKey)[HeaderSize:]
	if !verifies(payload) {
		t.Fatal("a good join failed")
	}
	for i := range payload {
		if payload[i] ^= 1; verifies(payload) {
			t.Errorf("byte %d is not covered", i)
		}
		payload[i] ^= 1
	}
	// Someone who has seen the tag, but lacks its private half.
	borrowed := slices.Concat(testKey[:ed25519.SeedSize], roomKey[ed25519.SeedSize:])
	if verifies(ExtJoin{}.Encode(testKey, borrowed)[HeaderSize:]) {
		t.Error("a borrowed tag passed")
	}
}

func TestExtLeaveSignatureCoversEveryByte(t *testing.T) {
	verifies := func(payload []byte) bool {
		leave, err := DecodeExtLeave(payload)
		return err == nil && leave.Verify(payload)
	}
	payload := ExtLeave{Cookie: Cookie{1}}.Encode(testKey)[HeaderSize:]
	if !verifies(payload) {
		t.Fatal("a good leave failed")
	}
	for i := range payload {
		if payload[i] ^= 1; verifies(payload) {
			t.Errorf("byte %d is not covered", i)
		}
		payload[i] ^= 1
	}
}

func TestATokenIsProvedForOneCookieAndKeyAndNeverSent(t *testing.T) {
	const token = "correct horse battery"
	datagram := ExtJoin{Cookie: Cookie{1}, Token: token}.Encode(testKey, nil)
	join, err := DecodeExtJoin(datagram[HeaderSize:])
	if err != nil || bytes.Contains(datagram, []byte(token)) || !join.Proof.Proves(token, join.Cookie, join.Key) {
		t.Fatalf("got %+v, %v", join, err)
	}
	if join.Proof.Proves(token+"!", join.Cookie, join.Key) || join.Proof.Proves(token, Cookie{2}, join.Key) || join.Proof.Proves(token, join.Cookie, MemberKey{}) {
		t.Error("the proof holds for another token, cookie or key")
	}
}

func TestFullGameLeaksNoStaleBytes(t *testing.T) {
	buf := bytes.Repeat([]byte{0xaa}, FullGameSize)
	got := WrapGame(buf[:GameHeaderSize+1], seven, seven, Full)
	if want := (Game{To: seven, From: seven, Data: []byte{0xaa}}).Encode(Full); !bytes.Equal(got, want) {
		t.Errorf("got %x", got)
	}
}

func TestNormaliseRoom(t *testing.T) {
	if got := NormaliseRoom(" sk8-er_42é"); got != "SK8ER42" || !ValidRoom(got) {
		t.Errorf("got %q", got)
	}
	for _, code := range []string{"", "abc", "ABCDEFGHI", "A B"} {
		if ValidRoom(code) {
			t.Errorf("%q is valid", code)
		}
	}
}

func FuzzDecode(f *testing.F) {
	for _, v := range loadVectors(f) {
		f.Add(v.datagram(f))
	}
	for _, sample := range samples() {
		f.Add(sample)
	}
	f.Add(ExtInfo{Observed: netip.AddrPortFrom(seven, 6), Key: RelayKey{1}}.Encode())
	f.Add(ExtJoinReply{Answer: Handshake{1}}.Encode())
	f.Fuzz(func(t *testing.T, datagram []byte) {
		once, err := recode(datagram)
		if err != nil {
			return
		}
		if twice, err := recode(once); err != nil || !bytes.Equal(once, twice) {
			t.Errorf("%x came back as %x, %v", once, twice, err)
		}
	})
}
