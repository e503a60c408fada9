package ui

import (
	"context"
	"encoding/json"
	"slices"
	"sync"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

const (
	// Pings are measured once a second, so looking more often shows nothing new.
	sampleInterval = time.Second
	// The plot's minute, and the point from which its first line comes.
	historyLength = time.Minute + sampleInterval
	maxSteps      = 8
)

// view is all that a page shows without asking. Its JSON holds no secret.
type view struct {
	// Status is nil until the daemon has been asked, and while it is Down.
	Status *control.Status `json:"status"`
	Down   *fault.Error    `json:"down"`
	// Members is everyone who belongs to a private room.
	Members []control.Member `json:"members,omitzero"`
	// Steps is the progress of a join that a page began, and nil outside one.
	Steps []string `json:"steps,omitzero"`
	Offer *offer   `json:"offer"`
	// History is kept here because a tab in the background would miss most of it.
	History []sample `json:"history,omitzero"`
	// Trouble is the status's error, and Warnings are its warnings and those in own.
	Trouble  *advice  `json:"trouble"`
	Warnings []advice `json:"warnings,omitzero"`
	Failure  *failure `json:"failure"`

	// The page is not told these.
	cancelJoin context.CancelFunc
	// own are the warnings about the present room that the daemon cannot know.
	own []*fault.Error
	// tried is the request that has failed, which left this PC at the whereabouts failedIn.
	tried    enterRequest
	failedIn string
}

// sample holds the pings that were known at one moment, by member's address.
type sample struct {
	At    int64              `json:"at"` // Unix milliseconds
	Pings map[string]float64 `json:"pings"`
}

// watcher keeps the view current.
type watcher struct {
	status   func(context.Context) (control.Status, error)
	members  func(context.Context) ([]control.Member, error)
	remedies Remedies
	// asking keeps an older answer from replacing a newer.
	asking sync.Mutex

	mu      sync.Mutex
	view    view
	encoded []byte
	changed chan struct{}
}

func newWatcher(status func(context.Context) (control.Status, error), members func(context.Context) ([]control.Member, error)) *watcher {
	return &watcher{status: status, members: members, encoded: []byte("{}"), changed: make(chan struct{})}
}

func (w *watcher) run(ctx context.Context) {
	ticker := time.NewTicker(sampleInterval)
	defer ticker.Stop()
	for ctx.Err() == nil {
		w.refresh(ctx, func(v *view) { v.record(time.Now()) })
		select {
		case <-ticker.C:
		case <-ctx.Done():
		}
	}
}

// refresh asks the daemon, and makes one change of its answer and the edit.
func (w *watcher) refresh(ctx context.Context, edit func(*view)) {
	w.asking.Lock()
	defer w.asking.Unlock()
	status, err := w.status(ctx)
	var members []control.Member
	if status.Private {
		members, _ = w.members(ctx) // until there is a list, the page shows who is present
	}
	w.change(func(v *view) {
		if ctx.Err() == nil {
			v.Members = members
			v.setStatus(status, err)
		}
		edit(v)
		v.advise(w.remedies)
	})
}

func (w *watcher) change(edit func(*view)) {
	w.mu.Lock()
	defer w.mu.Unlock()
	edit(&w.view)
	w.encoded, _ = json.Marshal(w.view) // its numbers came from JSON, and so are finite
	close(w.changed)
	w.changed = make(chan struct{})
}

// latest returns the view as JSON, and a channel that closes when there is a newer.
func (w *watcher) latest() ([]byte, <-chan struct{}) {
	w.mu.Lock()
	defer w.mu.Unlock()
	return w.encoded, w.changed
}

func (v *view) setStatus(status control.Status, err error) {
	if v.Down = worded(err); err != nil {
		v.Status = nil
		return
	}
	if status.State == control.Disconnected || v.Status != nil && v.Status.Room != status.Room {
		v.History, v.own = nil, nil
	}
	for i, peer := range status.Peers {
		if peer.WhyRelayed != nil {
			status.Peers[i].WhyRelayed = peer.WhyRelayed.In(words)
		}
	}
	v.followFailure(&status)
	v.Status = &status
}

func (v *view) advise(remedies Remedies) {
	if v.Trouble, v.Warnings = nil, nil; v.Status == nil {
		return
	}
	if v.Status.Error != nil {
		v.Trouble = new(remedies.advise(v.Status.Error))
	}
	for _, warning := range slices.Concat(v.Status.Warnings, v.own) {
		v.Warnings = append(v.Warnings, remedies.advise(warning))
	}
}

// record goes by the wall clock, so that a sleep shows as a gap.
func (v *view) record(now time.Time) {
	latest := sample{At: now.UnixMilli(), Pings: map[string]float64{}}
	v.History = slices.DeleteFunc(v.History, func(s sample) bool {
		return s.At >= latest.At || latest.At-s.At > historyLength.Milliseconds()
	})
	if v.Status == nil || v.Status.State == control.Disconnected {
		return
	}
	for _, peer := range v.Status.Peers {
		if peer.RTT != nil && (peer.Reachable == nil || *peer.Reachable) {
			latest.Pings[peer.Address.String()] = *peer.RTT
		}
	}
	v.History = append(v.History, latest)
}

func (v *view) addStep(step string) {
	v.Steps = append(v.Steps[max(0, len(v.Steps)+1-maxSteps):], step)
}
