//go:build lab && linux

package e2e

import (
	"io"
	"net"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/outages"
)

const (
	barePort = 4000
	copyPort = 25565
)

// lineScene is a pair with a round trip of 40 ms, and a stream from Alice to Bob both through the room and beside it.
type lineScene struct {
	pair
	room, bare *lab.Stream
}

func newLineScene(tb testing.TB, size int, flags ...string) lineScene {
	l := lab.New(tb)
	alice, bob := l.Player("alice"), l.Player("bob")
	uplink(alice).SetDelay(lineDelay)
	uplink(bob).SetDelay(lineDelay)
	bob.Network().ForwardPort(barePort, bob)
	s := lineScene{pair: pairOf(l, l.Host("relay").StartRelay("--tls-listen", ":443"), alice, bob, flags...)}
	s.room = alice.ListenUDP(0).StreamSized(bob.ListenUDP(lab.GamePort), s.bob.at(lab.GamePort), size)
	s.bare = alice.ListenUDP(0).StreamSized(bob.ListenUDP(barePort), s.bareAddress(), size)
	s.alice.waitForPeer("has settled", func(peer lab.Peer) bool {
		return peer.MTU != nil && (isDirect(peer) || peer.WhyRelayed.Code == "direct_off_here")
	})
	s.room.WaitForFlow()
	return s
}

func (s lineScene) bareAddress() netip.AddrPort {
	return netip.AddrPortFrom(s.bob.Network().Router().IPv4(), barePort)
}

// report watches both streams for a time, after another in which the room may adapt.
func (s lineScene) report(b *testing.B, adapting, span time.Duration) {
	time.Sleep(adapting)
	room, bare := s.room.Mark(), s.bare.Mark()
	time.Sleep(span)
	for name, d := range map[string]lab.Delivery{"room": s.room.Since(room), "bare": s.bare.Since(bare)} {
		for what, count := range map[string]int{"lost": d.Lost, "lost-or-late": d.Lost + d.Late, "overtaken": d.Overtaken} {
			b.ReportMetric(100*float64(count)/float64(d.Sent), name+"-"+what+"-%")
		}
	}
}

// startCopy sends by CUBIC until stop, which returns how many bytes came.
func startCopy(tb testing.TB, from *lab.Host, listener *net.TCPListener, to netip.AddrPort) (stop func() int64) {
	var received atomic.Int64
	go func() {
		conn, err := listener.Accept()
		for err == nil {
			var n int64
			n, err = io.CopyN(io.Discard, conn, 4096)
			received.Add(n)
		}
	}()
	conn, err := from.Dial("tcp", to.String())
	if err != nil {
		tb.Fatal(err)
	}
	tcp, _ := conn.(*net.TCPConn)
	raw, _ := tcp.SyscallConn()
	_ = raw.Control(func(fd uintptr) { err = unix.SetsockoptString(int(fd), unix.IPPROTO_TCP, unix.TCP_CONGESTION, "cubic") })
	if err != nil {
		tb.Fatal(err)
	}
	go func() {
		for chunk, err := make([]byte, 1<<16), error(nil); err == nil; {
			_, err = conn.Write(chunk)
		}
	}()
	return func() int64 {
		_ = tcp.SetLinger(0) // or it would go on sending
		_ = tcp.Close()
		return received.Load()
	}
}

func percentile99(d lab.Delivery) time.Duration { return d.Delays[len(d.Delays)*99/100] }

// BenchmarkLines measures the table of bad lines in docs/connections.md.
func BenchmarkLines(b *testing.B) {
	run := func(name string, size int, flags []string, measure func(*testing.B, lineScene)) {
		b.Run(name, func(b *testing.B) {
			for b.Loop() {
				measure(b, newLineScene(b, size, flags...))
			}
			b.ReportMetric(0, "ns/op")
		})
	}
	for path, flags := range map[string][]string{"direct": nil, "relayed": {"--direct=false"}} {
		run("random_loss/"+path, 200, flags, func(b *testing.B, s lineScene) {
			s.alice.homeLine().SetLoss(0.05)
			s.report(b, 3*time.Second, time.Minute)
		})
		run("outages/"+path, 200, flags, func(b *testing.B, s lineScene) {
			schedule := outages.New(1, 0.05, 65*time.Millisecond)
			s.alice.homeLine().SetOutages(schedule)
			s.report(b, 5*time.Second, outages.Period)
			b.ReportMetric(100*schedule.Beyond(lab.LateAfter), "least-possible-%")
		})
	}
	run("throttled_UDP", 200, nil, func(b *testing.B, s lineScene) {
		s.alice.homeLine().Block(throttledUDP)
		s.report(b, 15*time.Second, 30*time.Second)
	})
	run("full_uplink", 200, nil, func(b *testing.B, s lineScene) {
		const rate, span = 10_000_000, 30 * time.Second
		s.alice.homeLine().SetRate(rate, 200*time.Millisecond)
		measure := func(name string, stream *lab.Stream, to netip.AddrPort) {
			time.Sleep(time.Second) // for the queue to drain
			first := stream.Mark()
			time.Sleep(5 * time.Second)
			idle := percentile99(stream.Since(first))
			first = stream.Mark()
			stop := startCopy(b, s.alice.Host, s.bob.ListenTCP(netip.AddrPortFrom(netip.IPv4Unspecified(), to.Port())), to)
			time.Sleep(span)
			b.ReportMetric(100*8*float64(stop())/span.Seconds()/rate, name+"-copy-%-of-line")
			b.ReportMetric(milliseconds(percentile99(stream.Since(first))-idle), name+"-p99-rise-ms")
		}
		measure("room", s.room, s.bob.at(copyPort))
		measure("bare", s.bare, s.bareAddress())
	})
	run("MTU_shrinks", 1350, nil, func(b *testing.B, s lineScene) {
		s.room.Mark()
		bare := s.bare.Stats()
		s.alice.homeLine().Block("ip length > 1280")
		time.Sleep(5 * time.Second)
		s.room.WaitForFlow()
		b.ReportMetric(milliseconds(s.room.Stats().LongestGap), "room-gap-ms")
		b.ReportMetric(100-100*float64(s.bare.Stats().Received-bare.Received)/float64(s.bare.Stats().Sent-bare.Sent), "bare-lost-%")
	})
}
