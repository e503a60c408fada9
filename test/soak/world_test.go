//go:build lab && linux

package soak

import (
	"fmt"
	"net/netip"
	"os"
	"strconv"
	"syscall"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/test/lab"
)

const (
	// An open room on the same relay has the same addresses as the private one,
	// so that a packet that crosses rooms finds a receiver.
	openMembers = 4
	maxPlayers  = ghost.MaxMembers + openMembers
	// tlsOnly is the first player of a home that passes no UDP.
	tlsOnly = 14

	// frequentGC makes the heap's size that of what is kept.
	frequentGC     = "GOGC=10"
	metricsAddress = "127.0.0.1:9100"
)

type player struct {
	*lab.Host
	number  int
	private bool
	address netip.Addr
	// home is nil for a PC with a public address.
	home      *lab.Network
	symmetric bool
	// connect is the command that joins the room.
	connect []string
}

type world struct {
	*lab.Lab
	scale
	t       *testing.T
	relay   *lab.Relay
	players []*player
	traffic *traffic
}

func newWorld(t *testing.T, size scale) *world {
	w := &world{Lab: lab.New(t), t: t, scale: size}
	w.relay = w.Host("relay").WithEnv(frequentGC).StartRelay("--metrics", metricsAddress, "--tls-listen", ":443")
	w.favourRelay()
	var invite string
	for number := range w.members + openMembers {
		p := w.addPlayer(number)
		flags := []string{"--address", p.address.String()}
		if number%16 == 5 {
			flags = append(flags, "--direct=false")
		}
		if number == 0 {
			invite = p.HostRoom(append(flags, "--relay", w.relay.Address())...).Invite
		}
		room := []string{"connect", invite}
		if !p.private {
			room = []string{"connect", "--relay", w.relay.Address(), "--room", "OPEN"}
		}
		p.connect = p.WithDefaults(append(room, flags...)...)
		if number > 0 {
			w.join(p)
		}
	}
	w.traffic = startTraffic(t, w.players)
	return w
}

// favourRelay makes up for its having no machine of its own: it does half of
// all the work, and would get the same share of a busy processor as each daemon.
func (w *world) favourRelay() {
	const nice = -10
	pid := w.relay.Process.PID()
	_ = syscall.Setpriority(syscall.PRIO_PGRP, pid, nice)
	_ = os.WriteFile(fmt.Sprintf("/proc/%d/autogroup", pid), []byte(strconv.Itoa(nice)), 0) // where the kernel shares by session
}

// addPlayer fills groups of eight: one PC with a public address, three and two
// behind port-restricted NATs, and two behind a symmetric one.
func (w *world) addPlayer(number int) *player {
	p := &player{number: number, private: number < w.members, address: subnet.Host(uint8(1 + number%w.members))}
	name := fmt.Sprint("pc", number)
	switch number % 8 {
	case 0:
	case 1, 4:
		p.home = w.NAT(name+"-router", lab.PortRestricted)
	case 6:
		p.home, p.symmetric = w.NAT(name+"-router", lab.Symmetric), true
	default:
		p.home = w.players[number-1].home
	}
	if number == tlsOnly {
		p.home.Router().Line().Block("meta l4proto udp")
	}
	network := p.home
	if network == nil {
		network = w.Network
	}
	p.Host = network.Host(name).WithEnv(frequentGC)
	p.StartDaemon()
	w.players = append(w.players, p)
	return p
}

// join tries again, as a player would, since a loaded machine can outlast a connect's patience.
func (w *world) join(p *player) {
	w.t.Helper()
	w.Eventually(p.Name()+" joins", func() bool {
		result := p.Run("ghostlan", p.connect...)
		if result.ExitCode != 0 {
			w.t.Logf("trying again after %v", result)
		}
		return result.ExitCode == 0
	})
}

// waitForFlow waits until everyone has heard anew from everyone else in their room.
func (w *world) waitForFlow() {
	w.t.Helper()
	since := w.traffic.mark()
	for deadline := time.Now().Add(lab.Patience); ; time.Sleep(sendInterval) {
		silent := w.traffic.silentPairs(since)
		if damage := w.traffic.damage(); len(damage) > 0 {
			w.t.Fatalf("bad packets: %q", damage)
		} else if len(silent) == 0 {
			return
		} else if time.Now().After(deadline) {
			first := silent[0]
			w.t.Fatalf("%d pairs did not recover in %v: %v\n%s\n%s", len(silent), lab.Patience, silent[:min(len(silent), 40)],
				w.players[first[0]].Ghostlan("status").Stdout, w.players[first[1]].Ghostlan("status").Stdout)
		}
	}
}

// waitForBothKindsOfPath returns how many of the private room's ordered pairs take each path.
func (w *world) waitForBothKindsOfPath() (paths map[string]int) {
	w.t.Helper()
	w.Eventually("some pairs are direct and some relayed", func() bool {
		paths = map[string]int{}
		for _, p := range w.players[:w.members] {
			for _, peer := range p.Status().Peers {
				paths[peer.Path]++
			}
		}
		return paths["direct"] >= w.members && paths["relay"] >= w.members
	})
	return paths
}
