package daemon

import (
	"context"
	"log/slog"
	"sync"
	"time"

	"golang.org/x/time/rate"
)

// A message may come once for each member of a room. Most of those lines are shared, since a
// relay or a member that keeps causing one causes several. After that each gets one a minute.
const (
	logBurst    = 10
	logShared   = 50
	logInterval = time.Minute
)

// throttled limits each message on its own, so that a flood hides no other.
// Detailed lines, which the player has asked for, all pass.
type throttled struct {
	slog.Handler
	mu *sync.Mutex
	// messages is bounded because a message is a constant of the program.
	messages map[string]*allowance
	shared   *rate.Limiter
}

type allowance struct {
	lines   *rate.Limiter
	skipped int
}

func throttle(next slog.Handler) slog.Handler {
	return throttled{next, new(sync.Mutex), map[string]*allowance{}, rate.NewLimiter(rate.Every(logInterval), logShared)}
}

func (t throttled) Handle(ctx context.Context, record slog.Record) error {
	if record.Level >= slog.LevelInfo {
		skipped, ok := t.admit(record)
		if !ok {
			return nil
		}
		if skipped > 0 {
			record = record.Clone()
			record.AddAttrs(slog.Int("like_this_skipped", skipped))
		}
	}
	return t.Handler.Handle(ctx, record)
}

func (t throttled) admit(record slog.Record) (skipped int, ok bool) {
	t.mu.Lock()
	defer t.mu.Unlock()
	a := t.messages[record.Message]
	if a == nil {
		a = &allowance{lines: rate.NewLimiter(rate.Every(logInterval), logBurst)}
		t.messages[record.Message] = a
	}
	if !a.lines.AllowN(record.Time, 1) && !t.shared.AllowN(record.Time, 1) {
		a.skipped++
		return 0, false
	}
	skipped, a.skipped = a.skipped, 0
	return skipped, true
}

func (t throttled) WithAttrs(attrs []slog.Attr) slog.Handler {
	t.Handler = t.Handler.WithAttrs(attrs)
	return t
}

func (t throttled) WithGroup(name string) slog.Handler {
	t.Handler = t.Handler.WithGroup(name)
	return t
}
