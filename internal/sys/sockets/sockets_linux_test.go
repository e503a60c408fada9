package sockets

import (
	"net"
	"net/netip"
	"slices"
	"testing"
)

// These are from a little-endian machine, as are all that Ghostlan is built for.
const (
	connectedUDP = " 12: 0200500A:A1B2 0300500A:6987 01 00000000:00000000 00:00000000 00000000  1000 0 4711 2 0000000000000000 0"
	mappedTCP    = "  0: 0000000000000000FFFF00001401A8C0:63DD 00000000000000000000000000000000:0000 0A 00000000:00000000 00:00000000 00000000 0 0 99 1"
	heading      = "  sl  local_address rem_address   st tx_queue rx_queue tr tm->when retrnsmt   uid  timeout inode"
)

func TestParseLine(t *testing.T) {
	endpoint := netip.MustParseAddrPort
	if got, ok := parseLine(connectedUDP, false); !ok || got != (Socket{Local: endpoint("10.80.0.2:41394"), Remote: endpoint("10.80.0.3:27015"), owner: 4711, User: "1000"}) {
		t.Errorf("got %+v", got)
	}
	if got, ok := parseLine(mappedTCP, true); !ok || got != (Socket{TCP: true, Local: endpoint("192.168.1.20:25565"), owner: 99, User: "0"}) {
		t.Errorf("got %+v", got)
	}
	if got, ok := parseLine(connectedUDP, true); ok {
		t.Errorf("took a TCP connection for a listener: %+v", got)
	}
	if got, ok := parseLine(heading, false); ok {
		t.Errorf("took the heading for %+v", got)
	}
}

func TestTheKernelAndProcAgree(t *testing.T) {
	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		t.Fatal(err)
	}
	defer listener.Close()
	connected, err := net.Dial("udp4", listener.Addr().String())
	if err != nil {
		t.Fatal(err)
	}
	defer connected.Close()
	for tcp, addr := range map[bool]net.Addr{true: listener.Addr(), false: connected.LocalAddr()} {
		others := func(s Socket) bool { return s.Local.String() != addr.String() }
		got, err := askKernel(tcp)
		if err != nil {
			t.Skipf("no sock_diag: %v", err)
		}
		want, _ := readProc(tcp)
		if got, want = slices.DeleteFunc(got, others), slices.DeleteFunc(want, others); len(got) != 1 || !slices.Equal(got, want) {
			t.Errorf("got %+v, want %+v", got, want)
		}
	}
}

func BenchmarkList(b *testing.B) {
	for name, list := range map[string]func(bool) ([]Socket, error){"sock_diag": askKernel, "proc": readProc} {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				_, _ = list(false)
				_, _ = list(true)
			}
		})
	}
}

func FuzzParseLine(f *testing.F) {
	f.Add(connectedUDP, false)
	f.Add(mappedTCP, true)
	f.Add(heading, false)
	f.Fuzz(func(t *testing.T, line string, tcp bool) {
		if socket, ok := parseLine(line, tcp); ok && (socket.Local.Port() == 0 || socket.Local.Addr().Is4In6()) {
			t.Errorf("got %+v", socket)
		}
	})
}
