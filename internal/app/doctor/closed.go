package doctor

import (
	"cmp"
	"fmt"
	"slices"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// A program that has sent this many broadcasts to a port keeps searching there.
const searchingCount = 3

// judgeRequests reports who is held up by a closed port, here or at a member.
func (t *traffic) judgeRequests() {
	for _, r := range t.room.Requests {
		// Where nothing listens, judgeAttempts can say more.
		if r.Listening {
			fix := fault.Textf("If that is your game, %s.", fault.AllowPort.With(r.Item()))
			if r.Caution != "" {
				fix = fault.Textf("Take care: %s. To let every member reach it even so, %s.", r.Caution, fault.AllowPort.With(r.Item()))
			}
			t.find(checkGame, codePortBlocked, Warning, r.Message+".", fix)
		} else if r.Port == 0 {
			t.notes = append(t.notes, r.Message+".")
		}
	}
	for _, w := range t.room.Waiting {
		t.find(checkGame, codeWaitingForMember, Warning, "This PC is "+w.Message+".",
			fault.Textf("Check who hosts and on which port. If it is right, ask them to run `ghostlan allow %s`, or to press Allow on their page.", w.Item()))
	}
}

// judgeHeldBack names the programs whose searches stay home. Every desktop has
// some, so they are a finding only while no game talks with a member.
func (t *traffic) judgeHeldBack(playing bool) {
	heldBack := where(t.exam.Flows, func(f control.Flow) bool {
		// What has been allowed since is carried by now.
		return f.Outcome == control.StaysHome && idle(f) < recentTime && !slices.ContainsFunc(t.flows, func(g control.Flow) bool {
			return !g.Inbound && g.Broadcast && g.Outcome == control.Carried && g.RemotePort == f.RemotePort && idle(g) <= idle(f)
		})
	})
	slices.SortFunc(heldBack, func(a, b control.Flow) int { return cmp.Compare(a.RemotePort, b.RemotePort) })
	for _, p := range distinct(heldBack, remotePort) {
		var count uint64
		var programs []string
		for _, f := range where(heldBack, func(f control.Flow) bool { return remotePort(f) == p }) {
			if count += f.Count; f.Program != "" && !slices.Contains(programs, f.Program) {
				programs = append(programs, f.Program)
			}
		}
		if count < searchingCount {
			continue
		}
		who := "A program keeps"
		if slices.Sort(programs); len(programs) == 1 {
			who = "The program " + programs[0] + " keeps"
		} else if len(programs) > 1 {
			who = "The programs " + and(programs) + " keep"
		}
		message := fmt.Sprintf("%s searching or announcing on %s, which stays on the home network.", who, p)
		fix := fault.Textf("If that is your game, %s on every PC.", fault.AllowPort.With(p.item()))
		if playing {
			t.notes = append(t.notes, message, t.words.Say(fix))
		} else { // not by find, whose bound would let the desktop's chatter hide the game's
			t.Findings = append(t.Findings, t.finding(checkGame, codeStaysHome, Warning, message, fix+" If it is not, nothing is wrong."))
		}
	}
}
