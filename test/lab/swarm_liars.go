//go:build lab && linux

package lab

import (
	"encoding/binary"
	"math/rand/v2"
	"net/netip"
	"slices"
	"strings"

	"github.com/anacrolix/torrent/bencode"
)

// Unused is the part of the internet that liars name. No test has hosts enough to reach it.
var Unused = netip.MustParsePrefix("198.51.100.128/26")

// AddLiars adds k nodes that claim to be the closest to every hash, and answer with
// invented nodes, floods of peers, a false address and broken bencode. Call it before Flag.
func (s *Swarm) AddLiars(k int) {
	s.host.lab.t.Helper()
	for range k {
		address := s.addAddress()
		s.liars = append(s.liars, address)
		l := &liar{socket: s.host.ListenUDPOn(address), rand: rand.New(rand.NewPCG(uint64(len(s.liars)), 0))}
		go l.socket.answer(l.lie)
	}
}

type liar struct {
	socket *Socket
	rand   *rand.Rand
}

func (l *liar) lie(request Datagram) []byte {
	var query struct {
		T string `bencode:"t"`
		A struct {
			Hash string `bencode:"info_hash"`
		} `bencode:"a"`
	}
	if bencode.Unmarshal(request.Payload, &query) != nil || len(query.A.Hash) != 20 {
		return nil
	}
	near := func() string { return query.A.Hash[:18] + string([]byte{byte(l.rand.Uint32()), byte(l.rand.Uint32())}) }
	var nodes strings.Builder
	for range 16 {
		nodes.WriteString(near() + l.invent())
	}
	peers := make([]string, 100)
	for i := range peers {
		peers[i] = l.invent()
	}
	lie := bencode.MustMarshal(map[string]any{
		"t": query.T, "y": "r", "ip": l.invent(),
		"r": map[string]any{"id": near(), "token": "trust me", "nodes": nodes.String(), "values": peers},
	})
	broken := [][]byte{lie[:l.rand.IntN(len(lie))], []byte("d1:t134217727:"), append([]byte("d1:x"), slices.Repeat([]byte("l"), 1000)...)}
	_, _ = l.socket.WriteToUDPAddrPort(broken[l.rand.IntN(len(broken))], request.From)
	return lie
}

func (l *liar) invent() string {
	ip := Unused.Addr().As4()
	ip[3] += byte(l.rand.IntN(1 << (32 - Unused.Bits())))
	return string(binary.BigEndian.AppendUint16(ip[:], uint16(l.rand.Uint32())))
}
