package ghost

import (
	"net/netip"
	"reflect"
	"testing"

	"pgregory.net/rapid"

	_ "github.com/ghostlan/ghostlan/test/seeded"
)

func drawText(t *rapid.T, limit int) string {
	return string(rapid.SliceOfN(rapid.Byte(), 0, limit).Draw(t, "text"))
}

func drawAddress(t *rapid.T) netip.Addr {
	if addr := netip.AddrFrom4(draw[[4]byte](t)); !addr.IsUnspecified() {
		return addr
	}
	return netip.Addr{}
}

func draw[T any](t *rapid.T) T { return rapid.Make[T]().Draw(t, reflect.TypeFor[T]().String()) }

// drawList gives nil for no entries, as decoders do.
func drawList[T any](t *rapid.T, limit int, entry func() T) (list []T) {
	for range rapid.IntRange(0, limit).Draw(t, "count") {
		list = append(list, entry())
	}
	return list
}

func drawJoin(t *rapid.T) Join {
	return Join{Version: Version, Room: drawText(t, MaxRoomLength), Name: drawText(t, MaxNameLength), Address: drawAddress(t)}
}

func comesBack[T any](t *rapid.T, want T, kind Type, datagram []byte, decode func([]byte) (T, error)) {
	t.Helper()
	gotKind, payload, err := Split(datagram)
	if err != nil || gotKind != kind || len(payload) != len(datagram)-HeaderSize {
		t.Fatalf("%x has type %d: %v", datagram, gotKind, err)
	}
	if got, err := decode(payload); err != nil || !reflect.DeepEqual(got, want) {
		t.Fatalf("%+v came back as %+v, %v", want, got, err)
	}
}

func TestV5MessagesRoundTrip(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		form := draw[Form](t)
		name := func() string { return drawText(t, MaxNameLength) }

		join := drawJoin(t)
		comesBack(t, join, TypeJoin, join.Encode(TypeJoin), DecodeJoin)

		hello := Hello{SessionID: max(draw[uint32](t), 1), Version: Version, Room: join.Room}
		hello.Roster = drawList(t, MaxMembers, func() Member { return Member{SessionID: draw[uint32](t), Name: name()} })
		comesBack(t, hello, TypeHello, hello.Encode(form), DecodeHello)

		sessions := SessionReply(drawList(t, MaxMembers, func() Member { return Member{draw[uint32](t), drawAddress(t), name()} }))
		comesBack(t, sessions, TypeSessionReply, sessions.Encode(form), DecodeSessionReply)

		rooms := Rooms{Version, drawList(t, MaxListedRooms, func() Room {
			return Room{drawText(t, MaxRoomLength), draw[uint8](t), drawList(t, MaxListedNames, name)}
		})}
		comesBack(t, rooms, TypeRooms, rooms.Encode(form), DecodeRooms)

		game := Game{drawAddress(t), drawAddress(t), make([]byte, rapid.IntRange(0, MaxGameData).Draw(t, "size"))}
		copy(game.Data[len(game.Data)/2:], name())
		comesBack(t, game, TypeGame, game.Encode(form), DecodeGame)
	})
}

func TestExtensionsRoundTrip(t *testing.T) {
	key := MemberKey(testKey[len(testKey)-len(MemberKey{}):])
	rapid.Check(t, func(t *rapid.T) {
		nonce, cookie := draw[uint64](t), draw[Cookie](t)

		comesBack(t, ExtHello{Room: "SK8", Tag: RoomTag{31: 7}, Nonce: nonce}, TypeExtHello, ExtHello{Room: "SK8", Tag: RoomTag{31: 7}, Nonce: nonce}.Encode(), DecodeExtHello)
		shutdown := ExtShutdown{nonce, draw[bool](t)}
		comesBack(t, shutdown, TypeExtShutdown, shutdown.Encode(), DecodeExtShutdown)

		info := ExtInfo{
			Nonce: nonce, RelayID: draw[RelayID](t), Cookie: cookie, SessionID: draw[uint32](t), PrivateTwin: draw[bool](t),
			Observed: netip.AddrPortFrom(netip.AddrFrom16(draw[[16]byte](t)).Unmap(), draw[uint16](t)),
			TLSPort:  draw[uint16](t), TLSPin: draw[[32]byte](t),
		}
		comesBack(t, info, TypeExtInfo, info.Encode(), DecodeExtInfo)

		join := ExtJoin{Nonce: nonce, Cookie: cookie, Key: key, Tag: RoomTag(key), FormerID: draw[uint32](t), Join: drawJoin(t), MayCreate: draw[bool](t), Unsure: draw[bool](t)}
		comesBack(t, join, TypeExtJoin, join.Encode(testKey, testKey), DecodeExtJoin)

		reply := draw[ExtJoinReply](t)
		reply.Room = drawText(t, MaxRoomLength)
		comesBack(t, reply, TypeExtJoinReply, reply.Encode(), DecodeExtJoinReply)

		leave := ExtLeave{Cookie: cookie, Key: key}
		comesBack(t, leave, TypeExtLeave, leave.Encode(testKey), DecodeExtLeave)

		list := ExtList{Nonce: nonce, Cookie: cookie}
		comesBack(t, list, TypeExtList, list.Encode(), DecodeExtList)

		probe := draw[Probe](t)
		comesBack(t, probe, TypeExtProbe, probe.Encode(draw[int](t)), DecodeProbe)
	})
}
