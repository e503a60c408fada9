package dht

import (
	"bytes"
	"encoding/binary"
	"net/netip"
	"slices"

	"github.com/anacrolix/torrent/bencode"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

const (
	maxDatagram = 2048
	maxDepth    = 8
	maxToken    = 64
	maxPeers    = 128 // libtorrent gives up to 100
	lowestPort  = 1024
	addrSize    = 6
	// unusedPort fills the field that nodes want even with implied_port.
	unusedPort = 6881
)

// id is a node's id or an infohash.
type id [20]byte

type contact struct {
	id   id
	addr netip.AddrPort
}

// answer is a response or an error, less whatever we would not send to.
type answer struct {
	transaction string
	refused     bool
	id          id
	token       string
	seen        netip.AddrPort
	nodes       []contact
	peers       []netip.AddrPort
}

func parseAnswer(payload []byte) (answer, bool) {
	var message struct {
		T  string `bencode:"t"`
		Y  string `bencode:"y"`
		IP string `bencode:"ip"`
		R  struct {
			ID     string   `bencode:"id"`
			Token  string   `bencode:"token"`
			Nodes  string   `bencode:"nodes"`
			Values []string `bencode:"values"`
		} `bencode:"r"`
	}
	decoder := bencode.NewDecoder(bytes.NewReader(payload))
	// By default it allocates up to 128 MiB for a string that is only claimed.
	decoder.MaxStrLen, decoder.MaxDepth = maxDatagram, maxDepth
	if decoder.Decode(&message) != nil {
		return answer{}, false
	}
	a, r := answer{transaction: message.T, refused: message.Y == "e"}, message.R
	if a.refused || message.Y != "r" || len(r.ID) != len(a.id) {
		return a, a.refused
	}
	a.id, a.seen = id([]byte(r.ID)), parseAddr(message.IP)
	if len(r.Token) <= maxToken {
		a.token = r.Token
	}
	const size = len(a.id) + addrSize
	for rest := r.Nodes; len(rest) >= size && len(a.nodes) < width; rest = rest[size:] {
		c := contact{id([]byte(rest[:len(a.id)])), parseAddr(rest[len(a.id):size])}
		if usable(c.addr) && !slices.ContainsFunc(a.nodes, func(o contact) bool { return o.addr.Addr() == c.addr.Addr() }) {
			a.nodes = append(a.nodes, c)
		}
	}
	for _, value := range r.Values[:min(len(r.Values), maxPeers)] {
		if peer := parseAddr(value); usable(peer) {
			a.peers = append(a.peers, peer)
		}
	}
	return a, true
}

func parseAddr(compact string) netip.AddrPort {
	if len(compact) != addrSize {
		return netip.AddrPort{}
	}
	b := []byte(compact)
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte(b)), binary.BigEndian.Uint16(b[4:]))
}

// usable keeps strangers from aiming us at a home's devices, or at a server's services.
func usable(addr netip.AddrPort) bool {
	return addr.Addr().Is4() && localnet.IsPublic(addr.Addr()) && addr.Port() >= lowestPort
}

func (q *query) encode(self id) []byte {
	method, args := "get_peers", map[string]any{"id": self[:], "info_hash": q.topic.hash[:]}
	if q.kind != getPeers {
		method, args["token"], args["port"] = "announce_peer", q.node.token, q.port
	}
	if q.kind == announce && q.port == 0 {
		args["implied_port"], args["port"] = 1, unusedPort
	}
	return bencode.MustMarshal(map[string]any{"t": q.transaction, "y": "q", "q": method, "a": args, "ro": 1})
}
