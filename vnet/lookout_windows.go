package vnet

import (
	"context"
	"sync"
	"time"
)

const (
	// A socket sees the daemon's own broadcast at once, or never.
	proofTries = 3
	proofWait  = 300 * time.Millisecond

	// Windows cannot filter for a raw socket, so a download would cost a processor core.
	// This many packets a second cost a small part of one, and are more than a full room's game makes.
	floodRate = 6000
	// restTime is how long a socket stays closed after a flood or a failure.
	restTime = 30 * time.Second
	// calmTime is how long a socket must then last before it is relied on again.
	calmTime = 2 * time.Second
)

// source is a socket that sees what crosses a home adapter.
type source interface {
	// next waits for any packet, and returns it if this PC sent it to a group. proves is set for a broadcast to all.
	next() (packet []byte, proves bool, err error)
	// probe sends a broadcast that next should see.
	probe()
	Close() error
}

// lookout keeps a source open while that is cheap, and says whether it can be relied on.
type lookout struct {
	open    func() (source, error)
	deliver func(packet []byte)
	// report gets "" once the source is proved, and otherwise why it is of no use. Calls never overlap.
	report func(blind string)
}

func (l lookout) run(ctx context.Context, first source) {
	for s, err, calm := first, error(nil), time.Duration(0); ; calm = calmTime {
		if err == nil {
			l.watch(ctx, s, calm)
		}
		select {
		case <-ctx.Done():
			return
		case <-time.After(restTime):
		}
		s, err = l.open()
	}
}

// watch returns with the source closed. One that fails its proof stays open, since a game's broadcast may yet prove it.
func (l lookout) watch(ctx context.Context, s source, calm time.Duration) {
	proved, ended := make(chan struct{}), make(chan string, 1)
	var reading sync.WaitGroup
	reading.Go(func() { ended <- l.read(s, sync.OnceFunc(func() { close(proved) })) })
	defer reading.Wait()
	defer s.Close()
	var proof <-chan struct{}
	for tries, due := 0, time.After(calm); ; {
		select {
		case <-ctx.Done():
			return
		case why := <-ended:
			l.report(why)
			return
		case <-proof:
			proof, due = nil, nil
			l.report("")
		case <-due:
			if proof, tries = proved, tries+1; tries > proofTries {
				l.report("Windows does not show this PC's own broadcasts")
			} else {
				s.probe()
				due = time.After(proofWait)
			}
		}
	}
}

func (l lookout) read(s source, prove func()) (blind string) {
	for count, since := 1, time.Now(); ; count++ {
		packet, proves, err := s.next()
		if err != nil {
			return err.Error()
		}
		if proves {
			prove()
		}
		if packet != nil {
			l.deliver(packet)
		}
		if count == floodRate {
			if time.Since(since) < time.Second {
				return "the network is too busy to watch"
			}
			count, since = 0, time.Now()
		}
	}
}
