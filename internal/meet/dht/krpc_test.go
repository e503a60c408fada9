package dht

import (
	"bytes"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/anacrolix/torrent/bencode"
)

// sample is an answer whose transaction is "TTTT".
func sample() []byte {
	var values []string
	nodes := ""
	for _, text := range []string{
		"198.51.100.7:6881", "198.51.100.7:6882", "198.51.100.8:53", "10.0.0.1:6881", "127.0.0.1:6881",
		"169.254.169.254:6881", "224.0.0.1:6881", "255.255.255.255:6881", "100.64.0.1:6881",
	} {
		addr := compact(netip.MustParseAddrPort(text))
		values, nodes = append(values, addr), nodes+strings.Repeat("n", 20)+addr
	}
	return bencode.MustMarshal(map[string]any{
		"t": "TTTT", "y": "r", "v": "LT", "ip": values[0],
		"r": map[string]any{"id": strings.Repeat("i", 20), "token": "token", "nodes": nodes + "rest", "values": append(values, "short")},
	})
}

func TestParseKeepsOnlyPublicAddresses(t *testing.T) {
	a, ok := parseAnswer(sample())
	first := netip.MustParseAddrPort("198.51.100.7:6881")
	if !ok || a.seen != first || len(a.nodes) != 1 || a.nodes[0].addr != first || !slices.Equal(a.peers, []netip.AddrPort{first, netip.AddrPortFrom(first.Addr(), 6882)}) {
		t.Errorf("got %+v, %v", a, ok)
	}
}

func TestParseDoesNotAllocateWhatIsOnlyClaimed(t *testing.T) {
	for _, payload := range []string{"d1:t134217727:", "d1:x134217727:", "d134217727:", "d1:rd6:valuesl134217727:"} {
		var before, after runtime.MemStats
		runtime.ReadMemStats(&before)
		_, ok := parseAnswer([]byte(payload))
		runtime.ReadMemStats(&after)
		if took := after.TotalAlloc - before.TotalAlloc; ok || took > 1<<20 {
			t.Errorf("%q: %v, with %d bytes", payload, ok, took)
		}
	}
}

// asking is a machine with one query out, and its answer.
func asking(payload []byte) (m *machine, node netip.AddrPort, answer []byte) {
	node = netip.MustParseAddrPort("198.51.100.1:6881")
	m = newMachine(testKey, []netip.AddrPort{node}, [32]byte{})
	m.setTime(0, epoch)
	m.setRole(Seek)
	m.step()
	return m, node, bytes.ReplaceAll(payload, []byte("TTTT"), []byte(m.queries[0].transaction))
}

func TestOnlyTheAskedNodeCanAnswerAndOnlyOnce(t *testing.T) {
	m, node, answer := asking(sample())
	query := bytes.Replace(answer, []byte("1:y1:r"), []byte("1:y1:q"), 1)
	if m.handle(node, sample()) || m.handle(netip.AddrPortFrom(node.Addr(), 6882), answer) || m.handle(node, query) || len(m.step().datagrams) > 0 {
		t.Error("it took a stray")
	}
	if !m.handle(node, answer) || m.handle(node, answer) {
		t.Error("the answer was not taken exactly once")
	}
}

func addSamples(f *testing.F) {
	f.Add(sample())
	f.Add([]byte("d1:eli203e3:bade1:t4:TTTT1:y1:ee"))
	f.Add([]byte("d1:ad2:id20:abcdefghij0123456789e1:q4:ping1:t4:TTTT1:y1:qe"))
}

func FuzzParseAnswer(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, payload []byte) {
		a, _ := parseAnswer(payload)
		if len(a.nodes) > width || len(a.peers) > maxPeers || len(a.token) > maxToken || count(a.peers, usable) < len(a.peers) {
			t.Errorf("got %+v", a)
		}
	})
}

// Whatever a node answers, for as long as it is asked, we send little, and only queries to public addresses.
func FuzzHandle(f *testing.F) {
	addSamples(f)
	f.Fuzz(func(t *testing.T, payload []byte) {
		m, node, answer := asking(payload)
		m.handle(node, answer)
		for now := time.Duration(0); now < 5*time.Second; now += 500 * time.Millisecond {
			m.setTime(now, epoch)
			for _, d := range m.step().datagrams {
				if !usable(d.addr) || len(d.payload) > 256 || !bytes.HasSuffix(d.payload, []byte("1:y1:qe")) {
					t.Fatalf("sent %q to %v", d.payload, d.addr)
				}
			}
			for _, q := range slices.Clone(m.queries) {
				m.handle(q.node.addr, bytes.ReplaceAll(payload, []byte("TTTT"), []byte(q.transaction)))
			}
			if got := m.snapshot(); len(got.Sightings) > maxSightings {
				t.Fatalf("got %+v", got)
			}
		}
	})
}
