// Package qos measures the path to other members with probes that Ghostlan's
// relay forwards. A probe never reaches a game.
package qos

import (
	"context"
	"maps"
	"math/rand/v2"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ghostlan/ghostlan/internal/sys/clock"
	"github.com/ghostlan/ghostlan/internal/sys/wake"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	// Every member is pinged once a second, and less often in a room so large
	// that this would pass eight pings a second.
	pingInterval = time.Second
	pingSpacing  = pingInterval / 8
	// A ping is unknown again after this many rounds without an answer.
	staleRounds = 5

	// What other members can make us send. It lets three bandwidth tests through
	// at once, and keeps a member who never stops to 0.4 Mbit/s.
	replyBytesPerSecond = 48 << 10
	replyBurstBytes     = 128 << 10
)

// Prober answers probes, keeps a live ping for each member, and runs lookups.
type Prober struct {
	send    func(datagram []byte)
	start   time.Time
	replies *rate.Limiter
	wake    chan struct{}
	lookups chan struct{}    // a token for each running lookup
	line    chan struct{}    // held by the one bandwidth test that may run
	rates   map[uint32]rates // belongs to whoever holds line

	mu         sync.Mutex
	peers      []uint32
	pings      map[uint32]ping
	history    map[uint32]history
	allSeries  map[uint32]*series // by token, without its last byte
	nextSeries uint32
}

type ping struct {
	rtt  time.Duration
	when time.Time
}

// New returns a Prober that sends to the relay with send, which must not block.
func New(send func(datagram []byte)) *Prober {
	return &Prober{
		send: send, start: clock.Now(), replies: rate.NewLimiter(replyBytesPerSecond, replyBurstBytes),
		wake: make(chan struct{}, 1), lookups: make(chan struct{}, maxLookups), line: make(chan struct{}, 1),
		rates: map[uint32]rates{}, pings: map[uint32]ping{}, history: map[uint32]history{},
		allSeries: map[uint32]*series{}, nextSeries: rand.Uint32(),
	}
}

// SetPeers gives the session ids to keep a live ping for.
func (p *Prober) SetPeers(ids []uint32) {
	p.mu.Lock()
	defer p.mu.Unlock()
	if slices.Equal(ids, p.peers) {
		return
	}
	p.peers = ids
	maps.DeleteFunc(p.pings, func(id uint32, _ ping) bool { return !slices.Contains(ids, id) })
	maps.DeleteFunc(p.history, func(id uint32, _ history) bool { return !slices.Contains(ids, id) })
	wake.Up(p.wake)
}

// Ping returns the smoothed round trip to a member, or 0 if it is unknown.
func (p *Prober) Ping(id uint32) time.Duration {
	p.mu.Lock()
	defer p.mu.Unlock()
	if last := p.pings[id]; clock.Since(last.when) < staleRounds*p.roundTime() {
		return last.rtt
	}
	return 0
}

func (p *Prober) roundTime() time.Duration {
	return max(pingInterval, time.Duration(len(p.peers))*pingSpacing)
}

// Run pings the peers until ctx ends. Without peers it does not wake.
func (p *Prober) Run(ctx context.Context) {
	// Two rounds stay open, so that a round trip may outlast one.
	var previous, current []*series
	for {
		p.mu.Lock()
		peers, roundTime := p.peers, p.roundTime()
		p.mu.Unlock()
		p.close(previous...)
		p.remember(previous)
		previous, current = current, nil
		for _, id := range peers {
			t := p.open(id, 1, ghost.MinProbeSize, ghost.MinProbeSize)
			p.sendNext(t)
			current = append(current, t)
		}
		// However fast the roster changes, rounds keep this far apart.
		if !sleep(ctx, pingInterval/4) {
			return
		}
		var next <-chan time.Time
		if len(peers) > 0 {
			next = time.After(roundTime - pingInterval/4)
		}
		select {
		case <-ctx.Done():
			return
		case <-p.wake:
		case <-next:
		}
	}
}

func sleep(ctx context.Context, d time.Duration) bool {
	select {
	case <-ctx.Done():
		return false
	case <-time.After(d):
		return true
	}
}

// Handle takes the payload of a probe from the relay.
func (p *Prober) Handle(payload []byte) {
	now := clock.Now()
	probe, err := ghost.DecodeProbe(payload)
	switch {
	case err != nil:
	case probe.Kind == ghost.ProbeRequest:
		size := min(max(int(probe.ReplySize), ghost.MinProbeSize), ghost.MaxProbeSize)
		if p.replies.AllowN(now, size) {
			arrival := uint32(now.Sub(p.start).Microseconds())
			p.send(ghost.Probe{Kind: ghost.ProbeReply, Peer: probe.Peer, Token: probe.Token, Arrival: arrival}.Encode(size))
		}
	default:
		p.record(now, probe)
	}
}

func (p *Prober) notePing(now time.Time, id uint32, sample time.Duration) {
	if !slices.Contains(p.peers, id) {
		return
	}
	if last := p.pings[id]; now.Sub(last.when) < staleRounds*p.roundTime() {
		sample = last.rtt + (sample-last.rtt)/4
	}
	p.pings[id] = ping{rtt: sample, when: now}
}
