package daemon

import (
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"os"
	"slices"
	"sync"
	"time"

	"golang.org/x/time/rate"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
)

const (
	// The active connection has a file to itself, so that disconnect is a
	// deletion, which works on a full disk.
	activeFile = "active.json"
	visitsFile = "rooms.json"
	nodesFile  = "dht.json"
	// Version 1 had no saved rooms, and a daemon of that time would drop their secrets.
	storeVersion = 2
	maxNodes     = 256

	// A relay can hand out a new session id or address as often as it likes, and
	// must not wear out the disk with it.
	visitWriteBurst    = 20
	visitWriteInterval = 10 * time.Second
	// A new ticket comes with each removal, which a crash must not undo. Only an owner can cause one.
	ticketWriteDelay = 500 * time.Millisecond
	nodesWriteDelay  = time.Minute
)

// store is the daemon's state folder. A failure to write never ends a game: it
// becomes a warning.
type store struct {
	dir       statedir.Dir
	transient bool
	log       *slog.Logger
	writes    *rate.Limiter
	// flushing keeps an older list from being written over a newer.
	flushing sync.Mutex

	mu       sync.Mutex
	visits   []visit // the latest first
	unsaved  bool    // visits differs from the file
	restored *control.ConnectRequest
	problems map[string]error // by file
	// tried has the key of the last join that failed.
	tried visit
	// crowdedOut tells of the last room of the player's own that had to make way.
	crowdedOut   *fault.Error
	nodes        []netip.AddrPort
	unsavedNodes bool
	// timer is nil unless a flush is set for the time due.
	timer *time.Timer
	due   time.Time
}

func openStore(dir statedir.Dir, transient bool, log *slog.Logger) (*store, error) {
	s := &store{
		dir: dir, transient: transient, log: log, problems: map[string]error{},
		writes: rate.NewLimiter(rate.Every(visitWriteInterval), visitWriteBurst),
	}
	var err error
	if s.visits, err = statedir.Load[[]visit](dir, visitsFile, storeVersion); s.isFatal(visitsFile, err) {
		return nil, err
	}
	if s.nodes, err = statedir.Load[[]netip.AddrPort](dir, nodesFile, storeVersion); s.isFatal(nodesFile, err) {
		return nil, err
	}
	s.nodes = s.nodes[:min(len(s.nodes), maxNodes)]
	if transient {
		return s, nil
	}
	request, err := statedir.Load[control.ConnectRequest](dir, activeFile, storeVersion)
	if err == nil {
		if request, err = normalise(request); err == nil {
			s.restored = &request
		} else {
			err = fmt.Errorf("%w: %w", statedir.ErrDamaged, err)
		}
	}
	if s.isFatal(activeFile, err) {
		return nil, err
	}
	return s, nil
}

// isFatal sets a damaged file aside. One that is only unreadable, or from a
// newer version, stops the daemon, which would otherwise overwrite it.
func (s *store) isFatal(name string, err error) bool {
	if !errors.Is(err, statedir.ErrDamaged) {
		return err != nil && !errors.Is(err, fs.ErrNotExist)
	}
	path := s.dir.File(name)
	_ = os.Rename(path, path+".damaged") // else the next write replaces it
	s.note(name, fault.Newf(fault.Storage, "%s was damaged, and is kept as %s.damaged", path, name).
		Fix("join your rooms again by their invites, or stop the daemon and restore the file from a backup"))
	return false
}

func (s *store) note(name string, err error) {
	if err == nil {
		delete(s.problems, name)
		return
	}
	if s.problems[name] == nil {
		s.log.Warn("trouble with the daemon's state", "error", err)
	}
	s.problems[name] = err
}

func (s *store) warnings() (warnings []*fault.Error) {
	s.mu.Lock()
	defer s.mu.Unlock()
	for _, name := range []string{activeFile, visitsFile} {
		if err := s.problems[name]; err != nil {
			warnings = append(warnings, fault.From(err))
		}
	}
	if s.crowdedOut != nil {
		warnings = append(warnings, s.crowdedOut)
	}
	return warnings
}

// active returns the connection that was stored when the daemon started.
func (s *store) active() (control.ConnectRequest, bool) {
	if s.restored == nil {
		return control.ConnectRequest{}, false
	}
	return *s.restored, true
}

func (s *store) setActive(request control.ConnectRequest) error {
	if s.transient {
		return nil
	}
	err := statedir.Save(s.dir, activeFile, storeVersion, toStore(request))
	if err != nil {
		err = fmt.Errorf("this room will not come back after a restart: %w", err)
	}
	s.mu.Lock()
	defer s.mu.Unlock()
	s.note(activeFile, err)
	return err
}

func (s *store) clearActive() error {
	if s.transient {
		return nil
	}
	s.mu.Lock()
	s.note(activeFile, nil)
	s.mu.Unlock()
	// A damaged copy may hold the room's secret too.
	return errors.Join(s.dir.Remove(activeFile), s.dir.Remove(activeFile+".damaged"))
}

// knownNodes returns the DHT nodes that have answered before, in any room.
func (s *store) knownNodes() []netip.AddrPort {
	s.mu.Lock()
	defer s.mu.Unlock()
	return s.nodes
}

// setNodes seldom writes: these are only hints, and flush saves the latest.
func (s *store) setNodes(nodes []netip.AddrPort) {
	if len(nodes) == 0 {
		return
	}
	nodes = nodes[:min(len(nodes), maxNodes)]
	s.mu.Lock()
	defer s.mu.Unlock()
	if !slices.Equal(s.nodes, nodes) {
		s.nodes, s.unsavedNodes = nodes, true
		s.flushWithin(nodesWriteDelay)
	}
}

// flushWithin is called with the lock held.
func (s *store) flushWithin(delay time.Duration) {
	if due := time.Now().Add(delay); s.timer == nil || due.Before(s.due) {
		s.stopTimer()
		s.due, s.timer = due, time.AfterFunc(delay, func() { _ = s.flush() })
	}
}

func (s *store) stopTimer() {
	if s.timer != nil {
		s.timer.Stop()
		s.timer = nil
	}
}

// flush writes what has changed. A failure to write the rooms is also a warning in the status.
func (s *store) flush() error {
	s.flushing.Lock()
	defer s.flushing.Unlock()
	s.mu.Lock()
	visits, unsaved, nodes, unsavedNodes := s.visits, s.unsaved, s.nodes, s.unsavedNodes
	s.unsaved, s.unsavedNodes = false, false
	s.stopTimer()
	s.mu.Unlock()
	// Status must not wait for the disk.
	if unsavedNodes {
		if err := statedir.Save(s.dir, nodesFile, storeVersion, nodes); err != nil {
			s.log.Debug("cannot keep the DHT's nodes", "error", err)
		}
	}
	if !unsaved {
		return nil
	}
	err := statedir.Save(s.dir, visitsFile, storeVersion, visits)
	s.mu.Lock()
	defer s.mu.Unlock()
	s.unsaved = s.unsaved || err != nil
	s.note(visitsFile, err)
	return err
}
