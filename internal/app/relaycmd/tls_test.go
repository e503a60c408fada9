package relaycmd

import (
	"crypto/ed25519"
	"log/slog"
	"net/netip"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
	"github.com/ghostlan/ghostlan/internal/link/quic"
	"github.com/ghostlan/ghostlan/internal/link/wss"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// greet returns once the relay has dealt with all that was sent before.
func greet(conn carrier.Conn) (ghost.ExtInfo, error) {
	conn.Send(ghost.ExtHello{Nonce: 1}.Encode())
	for buffer := make([]byte, ghost.MaxDatagram); ; {
		n, err := conn.Read(buffer)
		if err != nil {
			return ghost.ExtInfo{}, err
		}
		if kind, payload, _ := ghost.Split(buffer[:n]); kind == ghost.TypeExtInfo {
			return ghost.DecodeExtInfo(payload)
		}
	}
}

func TestAFullDoorDisplacesStrangersAndNeverMembers(t *testing.T) {
	overTLS := func(to wss.Target) carrier.Conn { return must(wss.Dial(t.Context(), to)) }
	overQUIC := func(to wss.Target) carrier.Conn { return must(quic.Dial(t.Context(), to.Addr, to.TLSConfig())) }
	fillDoor(t, overTLS, overQUIC)
	fillDoor(t, overQUIC, overTLS)
}

func openDoor(t *testing.T, addr string) *tlsDoor {
	log := slog.New(slog.DiscardHandler)
	return must(openTLS(startup{TLSListen: addr}, statedir.Dir(t.TempDir()), relay.New(ghost.RelayID{1}, [32]byte{}, time.Now(), log, nil), log))
}

func TestADoorOpensWithoutQUICIfTheUDPSideIsTaken(t *testing.T) {
	first := openDoor(t, "127.0.0.1:0")
	defer first.close()
	_ = first.listener.Close()
	door := openDoor(t, first.listener.Addr().String())
	defer door.close()
	go func() { _ = door.serve() }()
	conn := must(wss.Dial(t.Context(), wss.Target{Addr: door.listener.Addr(), Name: "relay", Pin: door.certificate.Pin()}))
	defer conn.Close()
	if _, err := greet(conn); err != nil || door.quic != nil {
		t.Errorf("got %v, and QUIC is %v", err, door.quic)
	}
}

func fillDoor(t *testing.T, early, late func(wss.Target) carrier.Conn) {
	door := openDoor(t, "127.0.0.1:0")
	for tries := 0; door.quic == nil; tries++ { // another test may have that UDP port
		if tries == 10 {
			t.Fatal("QUIC cannot listen")
		}
		door.close()
		door = openDoor(t, "127.0.0.1:0")
	}
	defer door.close()
	go func() { _ = door.serveQUIC() }()
	door.limit(settings{tlsConnections: 2})
	go func() { _ = door.serve() }()
	enter := func(dial func(wss.Target) carrier.Conn) (carrier.Conn, ghost.Cookie) {
		conn := dial(wss.Target{Addr: door.listener.Addr(), Name: "relay", Pin: door.certificate.Pin()})
		t.Cleanup(conn.Close)
		return conn, must(greet(conn)).Cookie
	}

	member, cookie := enter(early)
	join := ghost.Join{Version: ghost.Version, Room: "SK8", Name: "alice", Address: netip.MustParseAddr("10.80.0.2")}
	member.Send(ghost.ExtJoin{Cookie: cookie, Join: join}.Encode(ed25519.NewKeyFromSeed(make([]byte, ed25519.SeedSize)), nil))
	must(greet(member))
	stranger, _ := enter(early)
	enter(late)
	if _, err := stranger.Read(make([]byte, ghost.MaxDatagram)); err == nil || door.gate.Stats().RefusedFull != 1 {
		t.Error("the stranger kept its place")
	}
	if info, err := greet(member); err != nil || info.SessionID == 0 {
		t.Errorf("the member got %+v, %v", info, err)
	}
}
