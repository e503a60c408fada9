package secure

import (
	"net/netip"
	"slices"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	"github.com/ghostlan/ghostlan/tunnel/internal/paths"
)

// Older sessions stay for frames that are still on their way.
const keptSessions = 3

// run is one start of one member's daemon. A restart, or a copy of the PC, has the same keys and another instance.
type run struct {
	keys     roomkey.Public
	instance uint64
}

// peer has proved its keys and the room's secret. That does not make it a member: SetMembers does.
type peer struct {
	run
	id    roomkey.ID
	paths *paths.Set

	// The packet path uses these. Only the keeper has a lock.
	current atomic.Pointer[session] // the one to send with, or nil
	heard   atomic.Int64            // when a frame last opened
	// number is the last byte of its room address, or 0 if it is no member.
	number atomic.Uint32
	// seats are where its frames through each relay come from, or 0.
	seats     [link.MaxRelays]atomic.Uint32
	forwarded pace.Meter
	keeper    keeper
	// halves belongs to the goroutine that calls Open.
	halves *halves

	// The control side owns the rest.
	sessions []*session // newest first
	// contact is the way to use while it is no member, as it has been since outsideSince.
	contact      link.Endpoint
	outsideSince time.Duration
	// costly limits what takes a Diffie-Hellman or a signature.
	costly pace.Meter
	gossip gossip

	trimTestAt time.Duration
	trimTests  int
}

func (p *peer) isMember() bool { return p.number.Load() != 0 }

func (p *peer) silence(now time.Duration) time.Duration { return now - time.Duration(p.heard.Load()) }

func (p *peer) sendable() *session {
	if p == nil {
		return nil
	}
	return p.current.Load()
}

// way is the best that is known.
func (p *peer) way() link.Endpoint {
	if p.isMember() {
		return p.paths.Primary().Endpoint
	}
	return p.contact
}

func (m *Mesh) peer(id roomkey.ID) *peer {
	for _, p := range m.peers {
		if p.id == id {
			return p
		}
	}
	return nil
}

// member returns the one at a room address, or nil.
func (m *Mesh) member(address netip.Addr) *peer {
	if !subnet.IsMember(address) {
		return nil
	}
	return m.members[subnet.Number(address)].Load()
}

// addPeer makes room, if need be, at the cost of the peer that has longest been no member.
func (m *Mesh) addPeer(now time.Duration, who run) *peer {
	if len(m.peers) == maxPeers {
		m.forget(m.peers[slices.IndexFunc(m.peers, func(p *peer) bool { return !p.isMember() })])
	}
	p := &peer{run: who, id: who.keys.ID(), outsideSince: now}
	p.paths = m.local.NewSet(pathWire{mesh: m, peer: p})
	m.peers = append(m.peers, p)
	return p
}

func (m *Mesh) forget(p *peer) {
	m.dropSessions(p, 0)
	m.dropAttempts(func(a *attempt) bool { return a.rekeying == p })
	m.peers = slices.DeleteFunc(slices.Clone(m.peers), func(other *peer) bool { return other == p })
	if p.isMember() {
		m.members[p.number.Swap(0)].Store(nil)
		m.listMembers()
	}
	m.news.Changed = true
}

// dropSessions keeps so many of the newest.
func (m *Mesh) dropSessions(p *peer, kept int) {
	for _, s := range p.sessions[min(kept, len(p.sessions)):] {
		m.withdraw(s)
	}
	if p.sessions = p.sessions[:min(kept, len(p.sessions))]; len(p.sessions) == 0 {
		p.current.Store(nil)
	}
}

// hasGone lets no roster remove a member who is still heard.
func (m *Mesh) hasGone(now time.Duration, p *peer) bool {
	_, answers := p.paths.Answers()
	since, unlisted := m.unlistedSince(p)
	switch silence := p.silence(now); {
	case !p.isMember():
		return now-p.outsideSince >= forgetAfter
	case answers && p.sendable() != nil && !p.paths.Primary().IsRelay():
		return false
	case len(m.relays) == 0:
		return silence >= forgetAfter
	case unlisted:
		return silence >= goneAfterSilent && now-since >= goneAfterUnlisted
	default:
		return min(silence, now-m.cutOffAt) >= 2*forgetAfter
	}
}
