package secure

import (
	"bytes"
	"crypto/hmac"
	"crypto/rand"
	"crypto/sha256"
	"slices"
	"time"

	"github.com/flynn/noise"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// Frames of version 1 knew no list of members, so their senders cannot be let in. Half of
// their handshake, under a key that is then thrown away, tells who must upgrade.

const (
	olderVersion                                      = 1
	olderAnnouncement, olderInitiation, olderResponse = 1, 2, 3
	olderProfileSize                                  = 2 + ghost.MaxNameLength
	olderMACSize                                      = 16
)

type older struct {
	noise *noise.HandshakeState
	named bool
	name  string
}

func (m *Mesh) handleOlder(now time.Duration, from link.Endpoint, frame []byte) {
	seat := m.seatOf(from)
	switch o := &seat.older; {
	case !m.isMarked(from) || o.named:
	case frame[1] == olderAnnouncement:
		if pace.Due(&seat.answerAt, now, time.Second) {
			m.askOlder(o, from, frame)
		}
	case o.noise != nil && len(frame) > 10+olderMACSize:
		start := 6
		if frame[1] == olderResponse {
			start = 10
		}
		if payload, _, _, err := o.noise.ReadMessage(nil, frame[start:len(frame)-olderMACSize]); err == nil && len(payload) >= olderProfileSize {
			profile := payload[len(payload)-olderProfileSize:]
			o.named, o.name, m.news.Changed = true, safetext.Name(string(profile[2:][:min(profile[1], ghost.MaxNameLength)])), true
		}
		o.noise = nil
	}
}

// askOlder answers an announcement. The lower seat initiates, and the other side's next frame holds its name.
func (m *Mesh) askOlder(o *older, from link.Endpoint, announcement []byte) {
	own, other := m.relays[from.Relay].roster.Self.AsSlice(), subnet.Host(from.Seat).AsSlice()
	announced, err := m.greetings.Open(nil, announcement[2:greetingNonceEnd], announcement[greetingNonceEnd:], slices.Concat(announcement[:2], other, own))
	if err != nil || len(announced) < 32 {
		return
	}
	static, _ := suite.GenerateKeypair(nil) // fails only if the system has no randomness
	config := noise.Config{
		CipherSuite: suite, Pattern: noise.HandshakeIK, Prologue: slices.Concat([]byte("ghostlan v1"), other, own),
		PresharedKey: m.config.Keys.Preshared, PresharedKeyPlacement: 2, StaticKeypair: static,
	}
	if bytes.Compare(own, other) < 0 {
		config.Initiator, config.Prologue, config.PeerStatic = true, slices.Concat([]byte("ghostlan v1"), own, other), announced[:32]
	}
	if o.noise, err = noise.NewHandshakeState(config); err != nil {
		return
	}
	if !config.Initiator {
		frame := append([]byte{olderVersion, olderAnnouncement}, rand.Text()[:greetingNonceEnd-2]...)
		m.control.frame(from, m.greetings.Seal(frame, frame[2:], le.AppendUint64(static.Public, 0), slices.Concat(frame[:2], own, other)))
	} else if frame, _, _, err := o.noise.WriteMessage([]byte{olderVersion, olderInitiation, 0, 0, 0, 0}, make([]byte, 8+olderProfileSize)); err == nil {
		mac := hmac.New(sha256.New, m.config.Keys.MAC)
		mac.Write(slices.Concat(frame, own, other))
		m.control.frame(from, mac.Sum(frame)[:len(frame)+olderMACSize])
	}
}
