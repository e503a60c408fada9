package fleet

import (
	"cmp"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/relayclient"
)

const (
	// A relay has failed if it has not let us in after this time, which allows for TLS, or back in after rejoinWait.
	joinWait   = 3 * time.Second
	rejoinWait = time.Second
	// One that has refused a first join is not asked again sooner, though there be no other.
	retryWait = 2 * time.Second
)

// seat is the membership of one relay.
type seat struct {
	client *relayclient.Client
	// site is nil for a single relay.
	site          *Site
	status        relayclient.Status
	leaving, home bool
	// failAt is when it counts as failed, unless it is connected. ended is set once its client has given up.
	failAt time.Duration
	ended  bool
}

// Seat is the state of one of the Link's relays. It is zero if that is vacant.
type Seat struct {
	relayclient.Status
	// Name is the relay's own, and ID what members know it by. Both are zero for a single relay.
	Name string
	ID   ghost.RelayID
	// Taken is false for a vacant one. While Leaving, members should use another if they can.
	Taken, Leaving bool
	// Home is false for one that this PC only visits.
	Home bool
}

// Seats returns them all, and which one Status describes.
func (f *Fleet) Seats() (seats [link.MaxRelays]Seat, main int) {
	for slot, s := range f.seats {
		if s == nil {
			continue
		}
		if seats[slot] = (Seat{Status: s.client.Status(), Taken: true, Leaving: s.leaving}); s.site != nil {
			seats[slot].Name, seats[slot].ID, seats[slot].Home = s.site.Name, s.site.ID, s.site.Home
		}
	}
	return seats, f.main
}

// Status is that of a seat that is connected, if any is.
func (f *Fleet) Status() (status relayclient.Status) {
	if s := f.seats[f.main]; s != nil {
		status = s.client.Status()
	} else {
		status.Activity = "looking for relay " + f.config.Relay.Address
	}
	if f.plan == nil || status.Connected {
		return status
	}
	if status.Problem == nil && f.config.Restore {
		status.Problem = f.lastErr
	}
	if f.config.Restore { // a new seat knows nothing of the last
		status.Room, status.Address = f.config.Room, f.config.Memory.Address
	}
	return status
}

func (f *Fleet) followPlan() {
	for slot, s := range f.seats {
		if s != nil && (!s.site.Seated || s.ended && f.now() >= s.failAt+retryWait) {
			f.vacate(slot)
		} else if s != nil && (s.leaving != s.site.Leaving || s.home != s.site.Home) {
			s.leaving, s.home, f.changed = s.site.Leaving, s.site.Home, true
		}
	}
	for _, site := range f.plan.Sites() {
		if site.Seated && !slices.ContainsFunc(f.seats[:], func(s *seat) bool { return s != nil && s.site == site }) {
			f.occupy(slices.Index(f.seats[:], nil), site)
		}
	}
}

func (f *Fleet) occupy(slot int, site *Site) {
	config := f.config
	if site != nil {
		config.Relay, config.Memory = waysTo(config.Relay, site.Relay), f.known[site.Name]
		config.Memory.Secret, config.Memory.Address, config.Memory.SessionID = f.config.Memory.Secret, f.config.Memory.Address, f.config.Memory.SessionID
		for _, addr := range site.Addresses {
			config.Relay.Key = cmp.Or(config.Relay.Key, f.invited[addr])
		}
		if site.Answered.IsValid() {
			config.Memory.RelayAddress, config.Memory.RelayID = site.Answered, site.ID.String()
		}
	}
	client, err := relayclient.New(f.link.Relay(slot), config)
	if err != nil { // DNS has named an address that cannot be a relay's
		f.lastErr = err
		f.plan.SeatFailed(f.now(), site)
		return
	}
	f.seats[slot], f.changed = &seat{client: client, site: site, failAt: f.now() + joinWait}, true
	client.SetSecondLine(f.second)
	client.Start()
}

func (f *Fleet) vacate(slot int) {
	s := f.seats[slot]
	if s == nil {
		return
	}
	f.seats[slot], f.changed = nil, true
	s.client.Leave()
	f.workers.Go(s.client.Wait)
	f.route(slot, relayclient.Status{})
	f.link.Relay(slot).SetStream(nil)
}

// route lets no relay that is not in use yet make the others' datagrams full size.
func (f *Fleet) route(slot int, status relayclient.Status) {
	f.link.Relay(slot).SetAddress(status.RelayAddress, status.RelayID != "" || !status.Connected && (slot > 0 || f.plan != nil))
}

func (f *Fleet) pollSeats() (due time.Duration) {
	due = farOff
	for slot, s := range f.seats {
		if s == nil || s.ended {
			continue
		}
		next, changed, err := s.client.Poll()
		if changed {
			f.noteChange(slot, s)
		}
		if s.ended = err != nil; s.ended {
			f.noteRefusal(s, err)
			continue
		}
		if due = min(due, next.Sub(f.start)); s.site == nil || s.status.Connected {
			continue
		}
		if f.now() < s.failAt && s.status.Problem == nil {
			due = min(due, s.failAt)
		} else if f.plan.SeatFailed(f.now(), s.site); s.status.Problem != nil {
			f.lastErr = s.status.Problem
			f.listAgain()
		}
	}
	f.chooseMain()
	return due
}

func (f *Fleet) noteChange(slot int, s *seat) {
	was := s.status.Connected
	s.status, f.changed = s.client.Status(), true
	if f.route(slot, s.status); !s.status.Connected {
		if was {
			s.failAt = f.now() + rejoinWait
		}
		return
	}
	memory := s.client.Memory()
	if f.config.Memory, f.config.Restore = memory, true; s.site != nil {
		memory.Secret, memory.SessionID, memory.Address = nil, 0, relayclient.Memory{}.Address
		f.known[s.site.Name], f.lastErr = memory, nil
		id, _ := ghost.ParseRelayID(s.status.RelayID)
		f.plan.SeatWorks(f.now(), s.site, id, len(s.status.Members), s.status.Draining)
	}
}

// noteRefusal takes the end of a first join. Unless the fault is the relay's own, the others would say the same.
func (f *Fleet) noteRefusal(s *seat, err error) {
	if s.site == nil {
		f.failure = err
		return
	}
	s.failAt, f.lastErr, f.changed = f.now(), err, true
	f.plan.SeatFailed(f.now(), s.site)
	if f.config.Restore { // another has let us in meanwhile
		return
	}
	code := fault.From(err).Code
	hasFriends := slices.ContainsFunc(f.plan.Sites(), func(site *Site) bool { return site.others > 0 || site.news.HasRoom })
	allFailed := !slices.ContainsFunc(f.plan.Sites(), func(site *Site) bool { return site.failedAt == never })
	if allFailed || code == fault.WrongRelayKey && f.config.Secret == nil && s.site.news.HasRoom || // to go elsewhere would split the room
		code == fault.RoomFull || code == fault.AddressTaken || !hasFriends && slices.Contains([]fault.Code{fault.WrongPassword, fault.TokenNeeded, fault.WrongToken}, code) {
		f.failure = err
	}
}

// chooseMain keeps to one seat while that works, so that a member's session id stays.
func (f *Fleet) chooseMain() {
	worth := func(s *seat) int {
		switch {
		case s == nil:
			return 0
		case !s.status.Connected:
			return 1
		case !s.home:
			return 2
		default:
			return 3
		}
	}
	for slot, s := range f.seats {
		if worth(s) > worth(f.seats[f.main]) {
			f.main, f.changed = slot, true
		}
	}
}
