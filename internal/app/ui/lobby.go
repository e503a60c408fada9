package ui

import (
	"context"
	"slices"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/app/entry"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fleet"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/relayclient"
)

type roomsRequest struct {
	// LAN looks for hosts on the home network instead of asking a relay.
	LAN      bool              `json:"lan"`
	Settings map[string]string `json:"settings"`
}

type listedRoom struct {
	relayclient.Room
	// Here is set for the room that this PC is in.
	Here bool `json:"here"`
}

func (s *server) listRooms(ctx context.Context, asked roomsRequest) ([]listedRoom, error) {
	rooms, err := findRooms(ctx, asked)
	status, _ := s.daemon.Status(ctx) // without a daemon, this PC is in none of them
	listed := []listedRoom{}
	for _, room := range rooms {
		listed = append(listed, listedRoom{room, isIn(status, room)})
	}
	return listed, err
}

func findRooms(ctx context.Context, asked roomsRequest) ([]relayclient.Room, error) {
	if asked.LAN {
		return relayclient.FindLAN(ctx)
	}
	settings, err := config.LoadOpen("", asked.Settings)
	if err != nil {
		return nil, err
	}
	return fleet.ListRooms(ctx, entry.Relay(settings))
}

func isIn(status control.Status, room relayclient.Room) bool {
	if status.Relay == nil || status.Private || status.Room != room.Code || status.Relay.Address.Port() != room.Relay.Port() {
		return false
	}
	at := status.Relay.Address.Addr()
	return at == room.Relay.Addr() || at.IsLoopback() && slices.Contains(localnet.Addresses(), room.Relay.Addr())
}
