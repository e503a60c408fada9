package quic

import (
	"bytes"
	"context"
	"errors"
	"math/rand/v2"
	"net"
	"net/netip"
	"path/filepath"
	"sync/atomic"
	"testing"

	"go.uber.org/goleak"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
	"github.com/ghostlan/ghostlan/internal/link/wss"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

func TestMain(m *testing.M) { goleak.VerifyTestMain(m) }

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}

func repeat(c *Conn) {
	for buf := make([]byte, ghost.MaxDatagram); ; {
		n, err := c.Read(buf)
		if err != nil || !c.Send(buf[:n]) {
			return
		}
	}
}

func serve(t *testing.T, limits carrier.Limits, handle func(*Conn)) (*Listener, wss.Target) {
	certificate := must(wss.OwnCertificate(filepath.Join(t.TempDir(), "tls.pem")))
	l := must(Listen(netip.MustParseAddrPort("127.0.0.1:0"), certificate.TLSConfig(), carrier.NewGate(limits)))
	go func() { _ = l.Serve(handle) }()
	t.Cleanup(func() { _ = l.Close() })
	return l, wss.Target{Addr: l.Addr(), Name: "relay", Pin: certificate.Pin()}
}

// spy is a client's socket that shows what it receives, and can have no route.
type spy struct {
	net.PacketConn
	received func(packet []byte)
	noRoute  atomic.Pointer[func()]
}

func (s *spy) ReadFrom(buf []byte) (int, net.Addr, error) {
	n, from, err := s.PacketConn.ReadFrom(buf)
	if err == nil && s.received != nil {
		s.received(buf[:n])
	}
	return n, from, err
}

func (s *spy) WriteTo(packet []byte, to net.Addr) (int, error) {
	if failed := s.noRoute.Swap(nil); failed != nil {
		(*failed)()
		return 0, errors.New("network is unreachable")
	}
	return s.PacketConn.WriteTo(packet, to)
}

func (s *spy) dial(ctx context.Context, t *testing.T, target wss.Target) (*Conn, error) {
	s.PacketConn = must(net.ListenPacket("udp", "127.0.0.1:0"))
	c, err := dialOn(ctx, s, target.Addr, target.TLSConfig())
	if err == nil {
		t.Cleanup(func() { c.Close(); c.Wait() })
	}
	return c, err
}

func dial(t *testing.T, target wss.Target) (*Conn, error) {
	return new(spy).dial(t.Context(), t, target)
}

func noise(size int) []byte {
	data := make([]byte, size)
	_, _ = rand.NewChaCha8([32]byte{byte(size)}).Read(data)
	return data
}

func TestAnythingOfAnySizeCrosses(t *testing.T) {
	_, target := serve(t, carrier.Limits{}, repeat)
	c, buf := must(dial(t, target)), make([]byte, ghost.MaxDatagram)
	for _, size := range []int{1, maxPart, maxPart + 1, 1417, 2 * maxPart, 2*maxPart + 1, ghost.MaxDatagram} {
		if c.Send(noise(size)); !bytes.Equal(buf[:must(c.Read(buf))], noise(size)) {
			t.Errorf("%d bytes came back changed", size)
		}
	}
}

func TestALostOrLatePieceHoldsUpNoOtherDatagram(t *testing.T) {
	var (
		s      splitter
		j      joiner
		random = rand.New(rand.NewPCG(1, 1))
		buf    = make([]byte, ghost.MaxDatagram)
	)
	for range 300 {
		var pieces [][]byte
		want := map[string]bool{}
		for range maxUnfinished {
			datagram, whole := noise(100+random.IntN(ghost.MaxDatagram-99)), true
			_ = s.split(datagram, func(piece []byte) error {
				if random.IntN(5) == 0 {
					whole = false
				} else {
					pieces = append(pieces, bytes.Clone(piece))
				}
				return nil
			})
			if whole {
				want[string(datagram)] = true
			}
		}
		random.Shuffle(len(pieces), func(a, b int) { pieces[a], pieces[b] = pieces[b], pieces[a] })
		for _, piece := range pieces {
			if n := must(j.join(piece, buf)); n > 0 {
				if _, sent := want[string(buf[:n])]; !sent {
					t.Fatalf("%d bytes came that were never sent whole", n)
				}
				want[string(buf[:n])] = false
			}
		}
		for datagram, missing := range want {
			if missing {
				t.Fatalf("%d bytes are missing, though every piece came", len(datagram))
			}
		}
	}
}

func FuzzJoin(f *testing.F) {
	f.Add(append([]byte{0x30, 0, 0, 0, 1}, noise(maxPart)...))
	f.Add([]byte{0xff, 0, 0, 0, 1, 1})
	f.Fuzz(func(t *testing.T, piece []byte) {
		var j joiner
		for range maxPieces {
			if n, err := j.join(piece, make([]byte, 2*ghost.MaxDatagram)); n > ghost.MaxDatagram || err != nil && n != 0 {
				t.Fatal(n, err)
			}
			if piece = bytes.Clone(piece); len(piece) > 0 {
				piece[0]++
			}
		}
	})
}

func TestWhatIsNoPieceEndsTheConnection(t *testing.T) {
	l, target := serve(t, carrier.Limits{}, repeat)
	c := must(dial(t, target))
	_ = c.conn.SendDatagram([]byte{0x22, 0, 0, 0, 1, 7})
	if _, err := c.Read(make([]byte, ghost.MaxDatagram)); err == nil || l.gate.Stats().Malformed != 1 {
		t.Errorf("got %v, with %+v", err, l.gate.Stats())
	}
}

func TestThePinIsChecked(t *testing.T) {
	_, target := serve(t, carrier.Limits{}, repeat)
	target.Pin[0]++
	if _, err := dial(t, target); !errors.Is(err, wss.ErrWrongPin) {
		t.Errorf("got %v", err)
	}
}

func TestAnUnprovenAddressGetsOnlyARetryAndNoPlace(t *testing.T) {
	l, target := serve(t, carrier.Limits{}, repeat)
	first := true
	must((&spy{received: func(packet []byte) {
		const typeBits, retry = 0xb0, 0xb0
		if first && (packet[0]&typeBits != retry || len(packet) >= packetSize || l.gate.Stats().Open != 0) {
			t.Errorf("got %x, with %+v", packet, l.gate.Stats())
		}
		first = false
	}}).dial(t.Context(), t, target))
}

func TestConnectionsAndHandshakesAreBounded(t *testing.T) {
	l, target := serve(t, carrier.Limits{}, repeat)
	l.handshakes.Add(maxHandshakes)
	if _, err := dial(t, target); err == nil {
		t.Error("one handshake too many was begun")
	}
	l, target = serve(t, carrier.Limits{PerAddress: 1}, repeat)
	must(dial(t, target))
	if _, err := dial(t, target); err == nil || l.gate.Stats().RefusedAddress == 0 {
		t.Errorf("a second got %v, with %+v", err, l.gate.Stats())
	}
}

func TestAMomentWithoutARouteEndsNothing(t *testing.T) {
	_, target := serve(t, carrier.Limits{}, repeat)
	socket, failed := new(spy), make(chan struct{})
	c := must(socket.dial(t.Context(), t, target))
	socket.noRoute.Store(new(func() { close(failed) }))
	c.Send([]byte("lost"))
	<-failed
	c.Send([]byte("next"))
	if _, err := c.Read(make([]byte, ghost.MaxDatagram)); err != nil {
		t.Error(err)
	}
}

func TestTheOtherEndHearsOfAClose(t *testing.T) {
	ended := make(chan struct{})
	l, target := serve(t, carrier.Limits{}, func(c *Conn) {
		repeat(c)
		close(ended)
	})
	c := must(dial(t, target))
	c.Send([]byte("hello"))
	must(c.Read(make([]byte, ghost.MaxDatagram)))
	c.Close()
	if <-ended; c.Send([]byte("more")) || l.gate.Stats().TimedOut != 0 {
		t.Errorf("it is still open, or timed out: %+v", l.gate.Stats())
	}
}

func TestSendingToAPeerThatIsGoneNeverBlocks(t *testing.T) {
	l, target := serve(t, carrier.Limits{}, repeat)
	c := must(dial(t, target))
	_ = l.transport.Conn.Close()
	const count, atMostKept = 5000, 500
	datagram := noise(1417)
	for range count {
		c.Send(datagram)
	}
	if c.Dropped() < count-atMostKept {
		t.Errorf("only %d of %d gave way", c.Dropped(), count)
	}
}
