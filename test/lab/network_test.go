//go:build lab && linux

package lab_test

import (
	"io"
	"net/netip"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestMain(m *testing.M) { lab.Main(m) }

var hello = []byte("hello")

func at(address netip.Addr, socket *lab.Socket) netip.AddrPort {
	return netip.AddrPortFrom(address, socket.Port())
}

func listenOnBoth(h *lab.Host) *lab.Socket {
	return h.ListenUDPOn(netip.MustParseAddrPort("[::]:0"))
}

// roundTrip returns the client's address as the server saw it.
func roundTrip(client, server *lab.Socket, serverAddress netip.Addr) netip.AddrPort {
	client.Send(at(serverAddress, server), hello)
	seen := server.Receive().From
	server.Send(seen, hello)
	client.Expect(at(serverAddress, server), hello)
	return seen
}

func TestPortRestrictedNAT(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	server, home := l.Host("server"), l.NAT("router", lab.PortRestricted)
	client, first, second := home.Host("pc").ListenUDP(0), server.ListenUDP(0), server.ListenUDP(0)

	outside := roundTrip(client, first, server.IPv4())
	if outside.Addr() != home.Router().IPv4() {
		t.Errorf("the server saw %v, not the router", outside)
	}
	second.Send(outside, hello)
	client.ExpectSilence()
	if again := roundTrip(client, second, server.IPv4()); again != outside {
		t.Errorf("a second destination saw %v, the first %v", again, outside)
	}

	home.ForgetMappings()
	first.Send(outside, hello)
	client.ExpectSilence()
	moved := roundTrip(client, first, server.IPv4())
	if again := roundTrip(client, second, server.IPv4()); moved == outside || again != moved {
		t.Errorf("after forgetting %v, the mappings are %v and %v", outside, moved, again)
	}
}

func TestSymmetricNAT(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	server := l.Host("server")
	client := l.NAT("router", lab.Symmetric).Host("pc").ListenUDP(0)
	mappings := map[netip.AddrPort]bool{}
	for range 4 {
		mappings[roundTrip(client, server.ListenUDP(0), server.IPv4())] = true
	}
	if len(mappings) < 3 {
		t.Errorf("four destinations saw only %v", mappings)
	}
}

func TestHolePunchingBetweenHomesOnTheSameSubnet(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	server := l.Host("server")
	alice, bob := l.NAT("a", lab.PortRestricted).Host("alice"), l.NAT("b", lab.PortRestricted).Host("bob")
	if want := netip.MustParseAddr("192.168.1.2"); alice.IPv4() != want || bob.IPv4() != want {
		t.Fatalf("the PCs are at %v and %v", alice.IPv4(), bob.IPv4())
	}
	a, b, mirror := alice.ListenUDP(0), bob.ListenUDP(0), server.ListenUDP(0)
	outsideA, outsideB := roundTrip(a, mirror, server.IPv4()), roundTrip(b, mirror, server.IPv4())
	a.Send(outsideB, hello)
	b.ExpectSilence()
	b.Send(outsideA, hello)
	a.Expect(outsideB, hello)
}

func TestDoubleNATWithForwardedTCPPort(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	carrier := l.NAT("carrier", lab.Symmetric)
	home := carrier.NAT("router", lab.PortRestricted)
	pc, visitor := home.Host("pc"), l.Host("visitor")
	if seen := roundTrip(pc.ListenUDP(0), visitor.ListenUDP(0), visitor.IPv4()); seen.Addr() != carrier.Router().IPv4() {
		t.Errorf("the visitor saw %v, not the outer router", seen)
	}

	carrier.ForwardPort(8080, home.Router())
	home.ForwardPort(8080, pc)
	listener := pc.ListenTCP(netip.AddrPortFrom(pc.IPv4(), 8080))
	go func() {
		if conn, err := listener.Accept(); err == nil {
			_, _ = conn.Write(hello)
			conn.Close()
		}
	}()
	conn, err := visitor.Dial("tcp", netip.AddrPortFrom(carrier.Router().IPv4(), 8080).String())
	if err != nil {
		t.Fatal(err)
	}
	if got, err := io.ReadAll(conn); string(got) != string(hello) {
		t.Errorf("read %q, %v", got, err)
	}
}

func TestFamilies(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	server := l.Host("server")
	home := l.NAT("router", lab.PortRestricted, lab.WithIPv6())
	only4, only6 := home.Host("only4", lab.IPv4Only), home.Host("only6", lab.IPv6Only)
	echo, client4, client6 := listenOnBoth(server), listenOnBoth(only4), listenOnBoth(only6)

	echo.Send(at(only6.IPv6(), client6), hello)
	client6.ExpectSilence()
	roundTrip(client4, echo, server.IPv4())
	if seen := roundTrip(client6, echo, server.IPv6()); seen.Addr() != only6.IPv6() {
		t.Errorf("IPv6 was translated to %v", seen)
	}
	if _, err := client4.WriteToUDPAddrPort(hello, at(server.IPv6(), echo)); err == nil {
		t.Error("the IPv4-only host has an IPv6 route")
	}
	if _, err := client6.WriteToUDPAddrPort(hello, at(server.IPv4(), echo)); err == nil {
		t.Error("the IPv6-only host has an IPv4 route")
	}
}

func TestChangeAddress(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	server, pc := l.Host("server"), l.Host("pc")
	echo, client := listenOnBoth(server), listenOnBoth(pc)
	old4, old6 := pc.IPv4(), pc.IPv6()
	pc.ChangeAddress()
	seen4, seen6 := roundTrip(client, echo, server.IPv4()).Addr(), roundTrip(client, echo, server.IPv6()).Addr()
	if seen4 != pc.IPv4() || seen6 != pc.IPv6() || seen4 == old4 || seen6 == old6 {
		t.Errorf("moved from %v and %v to %v and %v", old4, old6, seen4, seen6)
	}
}

// pair is two sockets at the ends of a line.
func pair(t *testing.T) (line *lab.Line, near, far *lab.Socket, farAddress netip.Addr) {
	t.Parallel()
	l := lab.New(t)
	server, pc := l.Host("server"), l.NAT("router", lab.PortRestricted).Host("pc")
	return pc.Line(), pc.ListenUDP(0), server.ListenUDP(0), server.IPv4()
}

func TestCutAndRepair(t *testing.T) {
	line, near, far, farAddress := pair(t)
	for _, cut := range []func(){line.Cut, func() { line.CutFrom(farAddress) }, func() { line.Block("meta l4proto udp") }} {
		outside := roundTrip(near, far, farAddress)
		cut()
		near.Send(at(farAddress, far), hello)
		far.Send(outside, hello)
		far.ExpectSilence()
		near.ExpectSilence()
		line.Repair()
	}
	roundTrip(near, far, farAddress)
}

func TestLoss(t *testing.T) {
	line, near, far, farAddress := pair(t)
	roundTrip(near, far, farAddress)
	line.SetLoss(0.25)
	const sent = 200
	for range sent {
		near.Send(at(farAddress, far), hello)
	}
	arrived := 0
	for range sent {
		if _, ok := far.TryReceive(lab.Silence); !ok {
			break
		}
		arrived++
	}
	// The mean is 150 and the standard deviation 6.
	if arrived < 110 || arrived > 190 {
		t.Errorf("%d of %d arrived", arrived, sent)
	}
}

func TestDelay(t *testing.T) {
	line, near, far, farAddress := pair(t)
	const oneWay = 100 * time.Millisecond
	line.SetDelay(oneWay)
	roundTrip(near, far, farAddress)
	start := time.Now()
	roundTrip(near, far, farAddress)
	if took := time.Since(start); took < 2*oneWay {
		t.Errorf("a round trip took only %v", took)
	}
	line.Cut()
	near.Send(at(farAddress, far), hello)
	far.ExpectSilence()
}

func TestRate(t *testing.T) {
	line, near, far, farAddress := pair(t)
	roundTrip(near, far, farAddress)
	line.SetRate(1_000_000, 100*time.Millisecond)
	const count = 10
	start := time.Now()
	for range count {
		near.Send(at(farAddress, far), make([]byte, 1000))
	}
	for range count {
		far.Receive()
	}
	if took := time.Since(start); took < 60*time.Millisecond {
		t.Errorf("80 kbit crossed a 1 Mbit/s line in %v", took)
	}
	line.SetRate(0, 0)
	near.StreamTo(far, at(farAddress, far)).WaitForFlow()
}
