package guard

import (
	"maps"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
)

const (
	// A verdict that lets packets through is checked again after freshFor, while
	// they go on passing, and lapses after openFor.
	freshFor = time.Second
	openFor  = 3 * time.Second
	// One that does not is asked anew this soon, since the game may be just starting.
	closedFor = 250 * time.Millisecond
	// Who was last seen to send to a port speaks for this long for senders that have gone.
	senderMemory = 10 * time.Minute

	// Further questions wait for a later round, and further verdicts push out the lapsed.
	maxQuestions = 1024
	maxVerdicts  = 4096
)

// Question is what only the system's table of sockets can answer: whether
// members may reach Port or, if SearchTo is set, whether they may hear its
// broadcasts to that port. With SearchTo alone it stands for senders that have gone.
type Question struct {
	Port     ports.Port
	SearchTo uint16
	// Advert asks instead whether a record that names Port is a game's.
	Advert bool
}

// Verdict answers a Question.
type Verdict struct {
	Question
	open bool
	// holder is the socket on the port, and zero if there is none.
	holder  Socket
	binding binding
}

// isServices reports whether the port is held by something that no announcement can make a game.
func (v *Verdict) isServices() bool { return v.holder.Local.IsValid() && !v.holder.CouldBeGame() }

type datedVerdict struct {
	Verdict
	at time.Duration
}

// Verdicts remembers the answers for one direction, and what is yet to be
// asked. It belongs to whoever may call that direction's methods of the Guard.
type Verdicts struct {
	known map[Question]datedVerdict
	// open holds the questions, and for a search the ports that it names.
	open map[Question][]uint16
}

func newVerdicts() Verdicts {
	return Verdicts{known: map[Question]datedVerdict{}, open: map[Question][]uint16{}}
}

// decide returns pass, Undecided or closed, and notes the question if a verdict is due.
func (v *Verdicts) decide(now time.Duration, q Question, payload []byte, closed string) string {
	last, known := v.known[q]
	age, drop := now-last.at, Undecided
	switch {
	case last.open && age < freshFor:
		return pass
	case last.open && age < openFor:
		drop = pass
	case known && age < closedFor, last.isServices() && age < openFor:
		return closed
	}
	v.ask(q, payload)
	return drop
}

func (v *Verdicts) ask(q Question, payload []byte) {
	if _, noted := v.open[q]; !noted && len(v.open) < maxQuestions {
		v.open[q] = numbersInText(payload)
	}
}

// Due reports whether any question waits for a Round.
func (v *Verdicts) Due() bool { return len(v.open) > 0 }

func (v *Verdicts) settle(now time.Duration, verdicts []Verdict) {
	if len(v.known)+len(verdicts) > maxVerdicts {
		maps.DeleteFunc(v.known, func(_ Question, old datedVerdict) bool { return !old.open || now-old.at >= openFor })
	}
	for _, verdict := range verdicts {
		if _, known := v.known[verdict.Question]; known || len(v.known) < maxVerdicts {
			v.known[verdict.Question] = datedVerdict{verdict, now}
		}
		delete(v.open, verdict.Question)
	}
}
