//go:build lab && linux

package bench

import (
	"fmt"
	"net/netip"
	"path/filepath"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/test/lab"
)

const (
	// settling lets handshakes and the search for paths end.
	settling = 10 * time.Second
	idleSpan = 20 * time.Second
)

func BenchmarkIdle(tb *testing.B) {
	b := newBench(tb)
	kinds, rooms := []kind{privateDirect, openRelayed}, [][]*lab.Host{}
	for _, k := range kinds {
		_, players := b.fillRoom(k, 8)
		rooms = append(rooms, players)
	}
	// Having been in a room, it must have stopped all that it started there.
	_, left := b.fillRoom(privateDirect, 2)
	loner := left[0]
	loner.Disconnect()
	_, stranded := b.fillRoom(privateDirect, 2)
	stranded[0].MustRun("ip", "link", "set", lab.Adapter, "down")
	time.Sleep(settling)

	before := map[*lab.Host]time.Duration{}
	for _, players := range rooms {
		for _, player := range players {
			before[player] = b.cpuTime(player.Daemon())
		}
	}
	strandedBefore := b.cpuTime(stranded[0].Daemon())
	sent, woken := b.packetsSent(loner), b.wakeUps(loner.Daemon())
	time.Sleep(idleSpan)
	var r report
	for i, players := range rooms {
		var most time.Duration
		for _, player := range players {
			most = max(most, b.cpuTime(player.Daemon())-before[player])
		}
		r.atMost(fmt.Sprintf("idle among 8, %s room, %% of a core", kinds[i].name), 100*most.Seconds()/idleSpan.Seconds(), 0.3)
	}
	r.atMost("with no route at all, % of a core", 100*(b.cpuTime(stranded[0].Daemon())-strandedBefore).Seconds()/idleSpan.Seconds(), 0.2)
	r.atMost(fmt.Sprint("disconnected, packets in ", idleSpan), b.packetsSent(loner)-sent, 0)
	r.atMost(fmt.Sprint("disconnected, wake-ups in ", idleSpan), b.wakeUps(loner.Daemon())-woken, 0)
	r.print()
}

// packetsSent counts IP packets, and so leaves out the kernel's own ARP.
func (b *bench) packetsSent(host *lab.Host) float64 {
	type counters struct{ Kernel map[string]float64 }
	return lab.Decode[counters](b.tb, host.Run("nstat", "--json", "--ignore", "--noupdate", "--zeros")).Kernel["IpOutRequests"]
}

func (b *bench) wakeUps(p *lab.Process) (count float64) {
	threads, err := filepath.Glob(fmt.Sprintf("/proc/%d/task/*", p.PID()))
	b.must(err)
	for _, thread := range threads {
		count += b.statusField(thread, "voluntary_ctxt_switches")
	}
	return count
}

// A flood makes a packet's cost stand out from the upkeep of a full room.
func BenchmarkMembers(tb *testing.B) {
	const noise = 1.1
	for _, k := range []kind{privateDirect, openRelayed} {
		tb.Run(k.name, func(tb *testing.B) {
			b := newBench(tb)
			pair, full := b.ghostlan(k, 2), b.ghostlan(k, ghost.MaxMembers)
			pair.name, full.name = k.name+", 2 members", k.name+", 32 members"
			r := report{routes: []*route{pair, full}}
			time.Sleep(settling)
			paced, cpu := b.ping(pingRounds, pair, full), figures{}
			for route, samples := range alternate(rateRounds, r.routes, b.floodCost) {
				cpu[route] = median(samples)
			}
			r.add("median round trip, µs", figures{pair: paced[0].median, full: paced[1].median})
			r.add("CPU for each datagram of a flood, µs", cpu)
			r.atMost("round trip among 32, to that among 2", paced[1].median/paced[0].median, noise)
			r.atMost("CPU for each datagram among 32, to that among 2", cpu[full]/cpu[pair], noise)
			r.print()
		})
	}
}

func (b *bench) floodCost(r *route) (microseconds float64) {
	before := b.cpuTime(r.carriers...)
	datagrams := 2 * b.rate("flood", rateSpan, r) * rateSpan.Seconds()
	return float64((b.cpuTime(r.carriers...) - before).Microseconds()) / datagrams
}

func BenchmarkConnect(tb *testing.B) {
	b := newBench(tb)
	var r report
	for _, k := range []kind{privateDirect, openRelayed} {
		relay, players := b.fillRoom(k, 1)
		var times []float64
		for range rateRounds {
			times = append(times, b.firstPacket(k, relay, players[0]).Seconds()*1000)
		}
		r.atMost(fmt.Sprintf("`connect` to first delivered packet, %s room, ms", k.name), median(times), 500)
	}
	r.print()
}

// firstPacket times a newcomer whose game sends every millisecond from the start.
func (b *bench) firstPacket(k kind, relay *lab.Relay, member *lab.Host) time.Duration {
	newcomer, to := b.newPlayer(), netip.AddrPortFrom(member.Status().Address, lab.GamePort)
	game, server := newcomer.ListenUDP(0), member.ListenUDP(lab.GamePort)
	defer server.Close()
	start := time.Now()
	connect := newcomer.StartConnect(relay.Address(), roomOn(relay), k.flags...)
	for time.Since(start) < lab.Patience {
		game.Send(to, []byte("hello"))
		if _, ok := server.TryReceive(time.Millisecond); ok {
			elapsed := time.Since(start)
			lab.Decode[lab.Status](b.tb, connect.Wait())
			newcomer.Disconnect()
			return elapsed
		}
	}
	b.tb.Fatalf("nothing arrived: %v", connect.Wait())
	return 0
}

// BenchmarkUpload has 16 members send 200 bytes to each other at 30 Hz.
func BenchmarkUpload(tb *testing.B) {
	const members, size, hertz, span = 16, 200, 30, 20 * time.Second
	b := newBench(tb)
	_, players := b.fillRoom(privateDirect, members)
	var inRoom, bare []netip.Addr
	for _, player := range players {
		inRoom, bare = append(inRoom, player.Status().Address), append(bare, player.IPv4())
	}
	var sockets []*lab.Socket
	for _, player := range players {
		sockets = append(sockets, player.ListenUDP(lab.GamePort))
	}
	play := func(addresses []netip.Addr, span time.Duration) (kilobits float64) {
		sent := func() (bytes []float64) {
			for _, player := range players {
				count, err := strconv.ParseFloat(strings.TrimSpace(player.ReadFile("/sys/class/net/"+lab.Adapter+"/statistics/tx_bytes")), 64)
				b.must(err)
				bytes = append(bytes, count)
			}
			return bytes
		}
		before, start, packet := sent(), time.Now(), make([]byte, size)
		for turn := range int(span.Seconds()) * hertz * members {
			time.Sleep(time.Until(start.Add(time.Duration(turn) * time.Second / hertz / members)))
			for to, address := range addresses {
				if to != turn%members {
					sockets[turn%members].Send(netip.AddrPortFrom(address, lab.GamePort), packet)
				}
			}
		}
		for i, bytes := range sent() {
			kilobits = max(kilobits, (bytes-before[i])*8/1000/span.Seconds())
		}
		return kilobits
	}
	play(inRoom, settling)
	var r report
	room := play(inRoom, span)
	for _, player := range players {
		player.Disconnect()
	}
	r.atMost(fmt.Sprintf("the largest upload among 16, kbit/s, beside %.0f on the bare line", play(bare, span/4)), room, 1150)
	r.print()
}
