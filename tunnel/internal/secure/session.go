package secure

import (
	"crypto/aes"
	"crypto/cipher"
	"encoding/binary"
	"slices"
	"sync/atomic"
	"time"

	"github.com/flynn/noise"
	"github.com/ghostlan/ghostlan/internal/pace"
	"golang.zx2c4.com/wireguard/replay"
)

// A session's index, modulo this, is its place in the table. There are never half as many.
const sessionSlots = 512

// session is the outcome of one handshake. Its keys come from ephemeral ones
// and are never stored, so no restart can use a nonce twice.
type session struct {
	seal, open              cipher.AEAD
	localIndex, remoteIndex uint32
	created                 time.Duration
	ethernet                bool
	// peer is nil until the first frame has opened, unless this is a rekey.
	peer atomic.Pointer[peer]

	counter atomic.Uint64 // the next to send
	// confirmed is set by the first frame that opens: only then is the peer
	// known to be alive and to have these keys.
	confirmed atomic.Bool
	signals   pace.Meter
	window    replay.Filter // owned by the goroutine that calls Open
}

// session returns the one that a data frame names, or nil.
func (m *Mesh) session(index uint32) *session {
	if s := m.sessions[index%sessionSlots].Load(); s != nil && s.localIndex == index {
		return s
	}
	return nil
}

// newSession gives it an index. It has no keys yet, so the table does not hold it until publish.
func (m *Mesh) newSession(now time.Duration) *session {
	for {
		index := uint32(random64())
		sameSlot := func(a *attempt) bool { return a.session.localIndex%sessionSlots == index%sessionSlots }
		if m.sessions[index%sessionSlots].Load() == nil && !slices.ContainsFunc(m.attempts, sameSlot) {
			return &session{localIndex: index, created: now}
		}
	}
}

func (m *Mesh) publish(s *session)  { m.sessions[s.localIndex%sessionSlots].Store(s) }
func (m *Mesh) withdraw(s *session) { m.sessions[s.localIndex%sessionSlots].CompareAndSwap(s, nil) }

// next takes n counters, and returns the first.
func (s *session) next(n uint64) uint64 { return s.counter.Add(n) - n }

// newAEAD takes the key out of Noise's state, which assumes ordered delivery.
func newAEAD(state *noise.CipherState) cipher.AEAD {
	key := state.UnsafeKey()
	block, _ := aes.NewCipher(key[:]) // neither fails for a 32-byte key
	aead, _ := cipher.NewGCM(block)
	return aead
}

// nonce is Noise's for AES-GCM. Each goroutine keeps one, so that none is allocated.
type nonce [12]byte

func (n *nonce) of(counter uint32) []byte {
	binary.BigEndian.PutUint32(n[8:], counter)
	return n[:]
}
