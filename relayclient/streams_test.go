package relayclient

import (
	"context"
	"encoding/hex"
	"log/slog"
	"net"
	"net/netip"
	"path/filepath"
	"sync"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link/carrier"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/internal/link/wss"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

// deafRelay serves real TLS, ignores UDP, and asks for a token.
func deafRelay(t *testing.T) Relay {
	const token = "correct-horse-battery"
	udp := must(net.ListenUDP("udp", &net.UDPAddr{IP: net.IPv4(127, 0, 0, 1)}))
	certificate := must(wss.OwnCertificate(filepath.Join(t.TempDir(), "tls.pem")))
	listener := must(wss.Listen("127.0.0.1:0", certificate, carrier.NewGate(carrier.Limits{})))
	t.Cleanup(func() { _, _ = listener.Close(), udp.Close() })
	r, settings := relay.New(ourID, [32]byte{}, time.Now(), slog.New(slog.DiscardHandler), nil), relay.DefaultSettings()
	settings.Token = token
	r.Configure(time.Now(), settings)
	go func() {
		_ = listener.Serve(func(conn *wss.Conn) {
			stream, buf := r.Attach(conn.RemoteAddr(), conn.Send), make([]byte, ghost.MaxDatagram)
			defer stream.Close()
			for n, err := conn.Read(buf); err == nil; n, err = conn.Read(buf) {
				stream.Handle(time.Now(), buf[:n])
			}
		})
	}()
	pin := certificate.Pin()
	return Relay{Address: udp.LocalAddr().String(), TLSPort: listener.Addr().Port(), TLSPin: hex.EncodeToString(pin[:]), Token: token}
}

func TestAClientJoinsListsAndLeavesOverRealTLS(t *testing.T) {
	t.Parallel()
	at, link := deafRelay(t), must(udp.NewLink(0, 1))
	client := must(New(link.Relay(0), Config{Relay: at, Room: "SK8"}))
	var running sync.WaitGroup
	defer running.Wait()
	defer link.Close()
	received := NewInbox()
	running.Go(func() {
		_ = link.Serve(0, udp.Receivers{Control: func(from netip.AddrPort, d []byte) { received.Put(from, d) }})
	})
	ctx, leave := context.WithCancel(t.Context())
	defer leave()
	ended, statuses := make(chan error, 1), make(chan Status, 100)
	go func() { ended <- client.Run(ctx, received, func(s Status) { statuses <- s }) }()
	var status Status
	for !status.Connected {
		select {
		case status = <-statuses:
		case err := <-ended:
			t.Fatal(err)
		}
	}
	if rooms, err := ListRooms(t.Context(), at); err != nil || len(rooms) != 1 || status.Link != LinkTLS {
		t.Errorf("got %+v, %v beside %+v", rooms, err, status)
	}
	leave()
	if rooms, err := ListRooms(t.Context(), at); <-ended != nil || err != nil || len(rooms) != 0 {
		t.Errorf("after the Leave: %+v, %v", rooms, err)
	}
}

func TestListingRoomsTakesTheToken(t *testing.T) {
	t.Parallel()
	at := deafRelay(t)
	at.Token = ""
	if _, err := ListRooms(t.Context(), at); !fault.Is(err, fault.TokenNeeded) {
		t.Errorf("got %v", err)
	}
}
