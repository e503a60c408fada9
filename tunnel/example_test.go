package tunnel_test

import (
	"fmt"
	"io"
	"log"
	"net/netip"
	"slices"

	"github.com/ghostlan/ghostlan/tunnel"
)

// wire stands in for an adapter with no traffic, and for a relay with one other member.
type wire struct {
	other *tunnel.Private
}

func (*wire) BatchSize() int                         { return 1 }
func (*wire) Read([][]byte, []int, int) (int, error) { return 0, io.EOF }
func (*wire) Write(b [][]byte, _ int) (int, error)   { return len(b), nil }
func (*wire) Relays() int                            { return 1 }
func (*wire) TakesTrimmed() bool                     { return true }
func (w *wire) SendAs(d []byte, to tunnel.Endpoint, _ tunnel.Manner) {
	w.Send([][]byte{d}, []tunnel.Endpoint{to})
}

func (w *wire) Send(datagrams [][]byte, to []tunnel.Endpoint) int {
	for i, datagram := range datagrams {
		buffer := append(make([]byte, tunnel.Headroom, 2048), datagram...)
		w.other.Deliver([][]byte{buffer}, to[i:i+1], tunnel.Headroom)
	}
	return len(datagrams)
}

// Two who hold the same secret meet once a roster has suggested it, and get the addresses that a list gives them.
func ExamplePrivate() {
	seats := []netip.Addr{netip.MustParseAddr("10.80.0.1"), netip.MustParseAddr("10.80.0.2")}
	keys := []tunnel.Identity{tunnel.NewIdentity(), tunnel.NewIdentity()}
	list := map[tunnel.ID]netip.Addr{keys[0].ID(): netip.MustParseAddr("10.80.0.24"), keys[1].ID(): netip.MustParseAddr("10.80.0.12")}
	var wires [2]wire
	var rooms [2]*tunnel.Private
	for i, self := range keys {
		room, err := tunnel.NewPrivate(tunnel.Config{Device: &wires[i], Transport: &wires[i]}, tunnel.PrivateConfig{
			Room: "SK8ER42", Secret: []byte("sixteen bytes..."), Self: self,
		})
		if err != nil {
			log.Fatal(err)
		}
		defer room.Close()
		room.SetRoster(tunnel.Roster{Self: seats[i], Marked: seats, Online: true})
		room.SetMembers(list[self.ID()], list)
		rooms[i], wires[1-i].other = room, room
	}

	// A program would poll when Due signals, or when the time that Poll gave has passed.
	for slices.ContainsFunc(rooms[:], func(room *tunnel.Private) bool { return len(room.Presence().Peers) == 0 }) {
		rooms[0].Poll()
		rooms[1].Poll()
	}
	for _, room := range rooms {
		fmt.Println(room.Presence().Peers[0].Address)
	}
	// Output:
	// 10.80.0.12
	// 10.80.0.24
}
