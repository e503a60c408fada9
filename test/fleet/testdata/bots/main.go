// Command bots puts one member into each of many private rooms, as a daemon
// would, and prints how many are with all their room-mates on two relays.
package main

import (
	"flag"
	"fmt"
	"log"
	"net/netip"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/fleet"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/link/udp"
	"github.com/ghostlan/ghostlan/relayclient"
)

var (
	relay   = flag.String("relay", "", "the fleet's name")
	rooms   = flag.Int("rooms", 1, "how many rooms")
	mates   = flag.Int("mates", 1, "how many others each room has")
	settled atomic.Int64
)

func main() {
	flag.Parse()
	go func() {
		for room := range *rooms {
			go run(fmt.Sprint("BOT", room))
			time.Sleep(10 * time.Millisecond)
		}
	}()
	for range time.Tick(200 * time.Millisecond) {
		fmt.Println(settled.Load())
	}
}

func run(room string) {
	through, err := udp.NewLink(0, link.MaxRelays)
	if err != nil {
		log.Fatal(err)
	}
	inbox := make(relayclient.Inbox, 64)
	go func() {
		log.Fatal(through.Serve(0, udp.Receivers{Control: func(from netip.AddrPort, datagram []byte) { inbox.Put(from, datagram) }}))
	}()
	member, err := fleet.New(through, fleet.Config{Client: relayclient.Config{
		Relay: relayclient.Relay{Address: *relay}, Room: room, Secret: make([]byte, 16), KnowsSecret: true, Restore: true,
	}})
	if err != nil {
		log.Fatal(err)
	}
	member.Start()
	for timer, counted := time.NewTimer(0), int64(0); ; {
		select {
		case datagram := <-inbox:
			member.Handle(datagram.From, datagram.Data)
		case event := <-member.Events():
			event()
		case <-timer.C:
		}
		next, changed, _ := member.Poll() // a restored membership never fails
		if timer.Reset(time.Until(next)); !changed {
			continue
		}
		seats, _ := member.Seats()
		taken, whole := 0, 0
		for _, seat := range seats {
			if seat.Taken {
				taken++
			}
			if seat.Connected && len(seat.Members) >= *mates {
				whole++
			}
		}
		now := map[bool]int64{true: 1}[taken == 2 && whole == 2]
		settled.Add(now - counted)
		counted = now
	}
}
