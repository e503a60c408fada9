package bots

import (
	"log/slog"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
)

func TestBotsCountWhatARelayDeliversAndWhatItDrops(t *testing.T) {
	server, err := relay.ListenOnCores("127.0.0.1:0", 2, ghost.RelayID{1}, slog.New(slog.DiscardHandler))
	if err != nil {
		t.Fatal(err)
	}
	server.SetKey(seal.NewIdentity(seal.Secret{1}))
	defer server.Close()
	go func() { _ = server.Serve() }()
	settings := relay.DefaultSettings()
	settings.MemberPackets, settings.MaxMembers = 10, 10
	server.Configure(time.Now(), settings)
	open := func() *Crowd {
		crowd, err := Open(Config{Relay: server.Addr(), Sources: netip.MustParsePrefix("127.1.0.0/30"), Members: 10, RoomSize: 4})
		if err != nil {
			t.Fatal(err)
		}
		t.Cleanup(crowd.Close)
		return crowd
	}
	crowd := open()
	if err := crowd.Join(); err != nil {
		t.Fatal(err)
	}
	got, stats := crowd.Play(200*time.Millisecond, 100, MinSize, nil), server.Stats()
	if stats.Rooms != 3 || got.Received == 0 || got.Received > got.Sent-int(stats.Drops["packet_limit"]) || got.Reordered+got.Misdelivered > 0 {
		t.Errorf("the bots saw %+v, and the relay %+v", got, stats)
	}
	if err := open().Join(); err == nil || !strings.Contains(err.Error(), "refused") {
		t.Errorf("on a full relay: %v", err)
	}
}
