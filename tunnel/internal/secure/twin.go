package secure

import (
	"crypto/ed25519"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
)

// A PC that starts from a copy of another's disk has its keys. Only the one that
// came first can tell the copy to give them up, since nobody else can sign that.

const (
	// A run that does not answer a rival in this time, and three round trips, has ended.
	rivalPatience = 350 * time.Millisecond

	//	rival | its instance 8 | its age 8 |
	//	first | signer's instance 8 | signature 64 |
	rivalSize = 16
	firstSize = 8 + ed25519.SignatureSize
)

// rivalry is an attempt's wait for the run that it would replace.
type rivalry struct {
	asked   bool
	askedAt time.Duration
	refusal []byte
}

// mayReplace tells a restart from a copy, which the old run outlives.
func (m *Mesh) mayReplace(now time.Duration, old *peer, a *attempt) bool {
	r := &a.rivalry
	if !r.asked {
		r.asked, r.askedAt = true, now
	}
	switch rtt, _ := old.paths.Answers(); {
	case r.refusal != nil:
		m.control.frame(a.way, m.sealGreeting(now, a.way, greeting{Step: stepFirst, Echo: a.echo}, r.refusal))
		return false
	case old.silence(now) >= goneAfterSilent || now-r.askedAt >= rivalPatience+3*min(rtt, time.Second):
		return true
	default:
		m.control.signal(old, kindRival, le.AppendUint64(le.AppendUint64(nil, a.with.instance), uint64(now-a.born)))
		return false
	}
}

func firstMessage(first, second uint64) []byte {
	return le.AppendUint64(le.AppendUint64([]byte("ghostlan first\x00"), first), second)
}

// claimFirst returns nil unless this run is the older.
func (m *Mesh) claimFirst(now time.Duration, rival uint64, age time.Duration) []byte {
	if now <= age || rival == m.self.instance {
		return nil
	}
	m.outranked = rival
	return append(le.AppendUint64(nil, m.self.instance), ed25519.Sign(m.config.Self.Signer, firstMessage(m.self.instance, rival))...)
}

func (m *Mesh) handleRival(now time.Duration, p *peer, body []byte) (drop string) {
	if len(body) != rivalSize {
		return dropMalformed
	}
	if claim := m.claimFirst(now, le.Uint64(body), time.Duration(le.Uint64(body[8:]))); claim != nil {
		m.control.signal(p, kindFirst, claim)
	}
	return ""
}

// refuseRivals takes a peer's answer to kindRival.
func (m *Mesh) refuseRivals(now time.Duration, p *peer, claim []byte) (drop string) {
	if len(claim) != firstSize {
		return dropMalformed
	}
	for _, a := range m.attempts {
		if a.rivalry.asked && a.with.keys == p.keys {
			a.rivalry.refusal = claim
			m.mayReplace(now, p, a)
		}
	}
	return dropKeyPinned
}

// meetTwin takes a fresh hello with our own keys.
func (m *Mesh) meetTwin(now time.Duration, way link.Endpoint, g *greeting) {
	if claim := m.claimFirst(now, g.Instance, g.Age); claim != nil {
		m.control.frame(way, m.sealGreeting(now, way, greeting{Step: stepFirst, Echo: g.Cookie}, claim))
	} else {
		m.hello(now, way, g)
	}
}

func (m *Mesh) handleFirst(claim []byte) (drop string) {
	if len(claim) != firstSize || !ed25519.Verify(m.self.keys.Signing(), firstMessage(le.Uint64(claim), m.self.instance), claim[8:]) {
		return dropNotAuthentic
	}
	// Two that started together may each take itself for the older.
	if twin := le.Uint64(claim); twin != m.outranked || twin < m.self.instance {
		m.news.Copied = true
	}
	return ""
}
