package relay

import (
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/ghost"
)

const (
	// A member of a full room receives 31 times what it sends.
	creditRatio = 40
	// Each second a quiet member's credit is made up to a quarter of its
	// address's budget, and at least to five full datagrams.
	floorsPerAddress = 4
	leastFloor       = 8 << 10
	// A sender may have used this many times what is left, so four fifths at
	// most. One that floods thus leaves the rest of the room what they need.
	creditShare = 4
)

// credit is how many bytes may be forwarded to a plain member. Its address may
// be forged, so it must earn them by sending. Every second halves the past.
type credit struct {
	mu      sync.Mutex
	second  time.Duration // the one that the figures are for
	floored bool          // the floor has been asked for in this second
	left    int64
	usedBy  [ghost.MaxMembers]int64 // by the sender's seat
}

func (c *credit) age(now time.Duration) {
	passed := int64((now - c.second) / time.Second)
	if passed <= 0 {
		return
	}
	c.second += time.Duration(passed) * time.Second
	c.left, c.floored = c.left>>passed, false
	for seat := range c.usedBy {
		c.usedBy[seat] >>= passed
	}
}

func (c *credit) earn(now time.Duration, size int) {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.age(now)
	c.left += creditRatio * int64(size)
}

// pay spends on something that no other member sent.
func (c *credit) pay(now time.Duration, size int) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	if c.age(now); int64(size) > c.left {
		return false
	}
	c.left -= int64(size)
	return true
}

// spend asks grant for the floor only when what was earned does not do.
func (c *credit) spend(now time.Duration, seat, size int, floor int64, grant func(bytes int) bool) bool {
	c.mu.Lock()
	defer c.mu.Unlock()
	c.age(now)
	covered := func() bool { return int64(size) <= c.left && c.usedBy[seat] <= creditShare*c.left }
	if !covered() && !c.floored && c.left < floor {
		if c.floored = true; grant(int(floor - c.left)) {
			c.left = floor
		}
	}
	if !covered() {
		return false
	}
	c.left -= int64(size)
	c.usedBy[seat] += int64(size)
	return true
}
