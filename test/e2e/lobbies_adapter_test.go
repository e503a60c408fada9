//go:build lab && linux

package e2e

import (
	"bytes"
	"errors"
	"net/netip"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/vnet"
	"golang.org/x/sys/unix"
)

// boundToAdapter is what Wine makes of a UDP socket that a game binds to the home address.
func boundToAdapter(pc *lab.Host, port uint16) *lab.Socket {
	socket := pc.ListenUDP(port)
	pc.Do(func() (err error) {
		raw, _ := socket.SyscallConn()
		controlErr := raw.Control(func(fd uintptr) { err = unix.BindToDevice(int(fd), lab.Adapter) })
		return errors.Join(controlErr, err)
	})
	return socket
}

func playBoundToTheAdapter(d duel) {
	for _, pc := range []*lab.Host{d.host, d.guest} {
		pc.Sysctl("net.ipv4.conf."+lab.Adapter+".rp_filter", "1")
		pc.Network().Router().MustRun("nft", "add table ip watch; add chain ip watch in { type filter hook prerouting priority -300; }; add rule ip watch in ip daddr 10.80.0.0/24 counter")
	}
	server, list, client := boundToAdapter(d.host, oddPort), boundToAdapter(d.guest, oddPort+1), boundToAdapter(d.guest, 0)
	at, payload := netip.AddrPortFrom(d.hostAt, oddPort), bytes.Repeat([]byte("a map in fragments "), 200)
	client.Send(at, payload)
	server.Expect(netip.AddrPortFrom(d.guestAt, client.Port()), payload)
	server.Send(netip.AddrPortFrom(d.guestAt, client.Port()), payload)
	client.Expect(at, payload)
	server.Send(onPort(everyone, oddPort+1), []byte("a lobby"))
	list.Expect(at, []byte("a lobby"))
	for _, pc := range []*lab.Host{d.host, d.guest} {
		if counted := pc.Network().Router().MustRun("nft", "list table ip watch"); !strings.Contains(counted, "packets 0 ") {
			d.t.Errorf("the room's packets reached a router: %s", counted)
		}
	}
}

func TestAGameBoundToTheHomeAdapterPlays(t *testing.T) { onALANAndInARoom(t, playBoundToTheAdapter) }

func TestAGameBoundToTheHomeAdapterPlaysOnATAP(t *testing.T) {
	onALANAndInARoom(t, playBoundToTheAdapter, "--adapter", "tap")
}

func TestJoiningAGroupOpensNoPort(t *testing.T) {
	t.Parallel()
	pc := lab.New(t).Host("alice")
	var adapter vnet.Adapter
	var undos []func()
	groups := []string{"239.1.2.3", "ff02::1234"}
	pc.Do(func() (err error) {
		if adapter, err = vnet.Local().OpenTUN(1400); err != nil {
			return err
		}
		for _, group := range groups {
			undos = append(undos, adapter.Include(netip.MustParseAddr(group)))
		}
		return nil
	})
	defer adapter.Close()
	if open := pc.MustRun("ss", "-Hunl"); open != "" {
		t.Errorf("these ports are open: %s", open)
	}
	for i, group := range groups {
		joined := func() bool { return strings.Contains(pc.MustRun("ip", "maddress", "show", adapter.Name()), group) }
		if !joined() {
			t.Fatalf("%s was not joined", group)
		}
		if undos[i](); joined() {
			t.Errorf("%s was not left", group)
		}
	}
}

func TestTheHomeAdapterIsLeftAsItWas(t *testing.T) {
	t.Parallel()
	const add = "tc filter add dev " + lab.Adapter + " %s prio 7 protocol ip u32 match ip dport 9 0xffff classid 1:1"
	for name, setUp := range map[string]string{
		"bare":            "true",
		"an empty clsact": "tc qdisc add dev " + lab.Adapter + " clsact",
		"another filter":  "tc qdisc add dev " + lab.Adapter + " clsact && " + strings.Replace(add, "%s", "egress", 1),
		"ingress":         "tc qdisc add dev " + lab.Adapter + " ingress && " + strings.Replace(add, "%s", "ingress", 1),
	} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			l := lab.New(t)
			relay, pc := l.Host("relay").StartRelay(), l.Player("alice")
			state := func() string {
				return pc.MustRun("sh", "-c", `tc qdisc show dev $0; tc filter show dev $0 egress; tc filter show dev $0 ingress`, lab.Adapter)
			}
			pc.MustRun("sh", "-c", setUp)
			before := state()
			pc.Connect(relay.Address(), testRoom)
			if during := state(); strings.Contains(during, "ghost0") == (name == "ingress") {
				t.Errorf("in the room: %s", during)
			}
			if name == "ingress" {
				pc.Daemon().WaitForOutput("has an ingress qdisc")
			}
			pc.Disconnect()
			if after := state(); after != before {
				t.Errorf("after a disconnect: %s", after)
			}
			pc.Connect(relay.Address(), testRoom)
			pc.Daemon().Kill()
			pc.MustRun("rm", "-r", lab.StateDir) // or it would rejoin
			pc.StartDaemon()
			l.Eventually("the next daemon has cleaned up", func() bool { return state() == before })
		})
	}
}
