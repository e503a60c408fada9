package tray

import (
	"bytes"
	"errors"
	"fmt"
	"image/color"
	"image/png"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"go.uber.org/goleak"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

func inRoom() control.Status {
	return control.Status{State: control.Connected, Room: "SK8", Address: subnet.Host(1)}
}

func arrive(s *control.Status, name string, host uint8) {
	s.Peers = append(s.Peers, control.Peer{Name: name, Address: subnet.Host(host)})
	s.Events = append(s.Events, control.Event{Kind: "joined", Name: name, Address: subnet.Host(host)})
}

func asking(ports ...uint16) (requests []control.Request) {
	for _, port := range ports {
		requests = append(requests, control.Request{Attempt: control.Attempt{Member: "bob", Port: port, Protocol: "tcp"}})
	}
	return requests
}

func doom(host netip.Addr) control.Game {
	return control.Game{Member: "bob", Game: "Doom", Address: host, Port: 2342}
}

// Every command links the tray's libraries, the daemon too.
func TestLinkingTheTrayStartsNothing(t *testing.T) { goleak.VerifyNone(t) }

func TestEachPieceOfNewsIsToldOnce(t *testing.T) {
	var h herald
	status, now := inRoom(), time.Duration(0)
	expect := func(after time.Duration, want string) {
		t.Helper()
		if now += after; strings.Join(h.news(now, status), " ") != want {
			t.Fatalf("at %v, want %q", now, want)
		}
	}
	arrive(&status, "early", 9)
	status.Games, status.Requests = []control.Game{doom(subnet.Host(9))}, asking(7000, 0)
	expect(0, "bob is waiting at TCP 7000. If that is your game, allow it in Ghostlan.")
	status.Peers, status.Games = append(status.Peers, control.Peer{Name: "found here", Address: subnet.Host(8)}), append(status.Games, doom(status.Address))
	expect(time.Minute, "")
	arrive(&status, "bob", 2)
	status.Games = append(status.Games, doom(subnet.Host(2)))
	expect(time.Minute, "bob is hosting Doom. bob has arrived.")

	there := status
	status.Peers, status.Games = nil, nil
	expect(time.Minute, "")
	status = control.Status{} // the service restarts
	expect(time.Minute, "")
	status = there
	for range 20 {
		expect(time.Minute, "")
	}
	status = inRoom()
	expect(forgetAfter, "")
	arrive(&status, "bob", 2)
	expect(time.Second, "bob has arrived.")
}

func TestAMemberCannotFloodTheDesktop(t *testing.T) {
	var h herald
	notices := 0
	for i := range uint16(time.Hour / lookEvery) {
		status := inRoom()
		status.Requests = asking(4*i+1, 4*i+2, 4*i+3, 4*i+4)
		if lines := h.news(time.Duration(i)*lookEvery, status); lines != nil {
			if notices++; len(lines) != maxLines || lines[maxLines-1] != "And 2 more." {
				t.Fatalf("it told %q", lines)
			}
		}
	}
	if notices != 62 || len(h.told) > 13*4 {
		t.Errorf("%d notices in an hour, and %d facts remembered", notices, len(h.told))
	}
}

func TestNoPortTakesAnothersPlaceInTheMenu(t *testing.T) {
	var s scene
	for _, step := range []struct{ asked, want []uint16 }{
		{[]uint16{1, 0, 2, 2}, []uint16{1, 2, 0, 0}},
		{[]uint16{3, 2}, []uint16{0, 2, 3, 0}},
		{[]uint16{4, 3}, []uint16{0, 0, 3, 4}},
		{[]uint16{9, 8, 7, 6, 4}, []uint16{9, 8, 0, 4}},
		{nil, []uint16{0, 0, 0, 0}},
	} {
		status := inRoom()
		status.Requests = asking(step.asked...)
		if s.update(status, nil, false, On); !slices.EqualFunc(s.requests[:], step.want, func(r control.Request, port uint16) bool { return r.Port == port }) {
			t.Fatalf("after %v the places hold %v", step.asked, s.requests)
		}
	}
}

func TestTheIconAndTheMenuFollowTheState(t *testing.T) {
	with := func(edit func(*control.Status)) control.Status {
		status := inRoom()
		edit(&status)
		return status
	}
	const room, actions = "In room SK8 at 10.80.0.1|", "Open Ghostlan|Copy invite|Leave room"
	shapes := map[string]bool{}
	for _, c := range []struct {
		status  control.Status
		err     error
		joining bool
		badge   badge
		labels  string
	}{
		{err: errors.New("no answer"), badge: badgeDown, labels: "The service does not answer|No answer…|Open Ghostlan"},
		{status: control.Status{State: control.Disconnected, Saved: make([]control.SavedRoom, 64)}, labels: "Not in a room|Open Ghostlan|Host a room|Saved rooms"},
		{status: inRoom(), joining: true, badge: badgeBusy, labels: "Joining a room…|Open Ghostlan|Stop joining"},
		{status: with(func(s *control.Status) { s.State = control.Reconnecting }), badge: badgeBusy, labels: "Reconnecting to room SK8…|" + actions},
		{status: with(func(s *control.Status) { s.Warn(fault.New(fault.Alone, "alone")) }), badge: badgeConnected, labels: room + actions},
		{status: with(func(s *control.Status) { s.Warn(fault.New(fault.Offline, "offline")) }), badge: badgeAttention, labels: room + "Offline…|" + actions},
		{
			status: with(func(s *control.Status) { s.Peers = []control.Peer{{Reachable: new(false)}} }),
			badge:  badgeAttention, labels: room + "Nobody answers…|Here with you (1)|" + actions,
		},
		{
			status: with(func(s *control.Status) { s.Peers = []control.Peer{{Reachable: new(false)}, {}} }),
			badge:  badgeConnected, labels: room + "Here with you (2)|" + actions,
		},
		{
			status: with(func(s *control.Status) {
				s.Peers, s.Relay, s.Saved = []control.Peer{{}}, &control.Relay{Embedded: true}, make([]control.SavedRoom, 2)
			}),
			badge: badgeConnected, labels: room + "Here with you (1)|Open Ghostlan|Copy invite|Close the room…",
		},
		{
			status: with(func(s *control.Status) { s.Requests = asking(22); s.Requests[0].Caution = "it is SSH's" }),
			badge:  badgeAttention, labels: room + "Review TCP 22, which bob tried…|" + actions,
		},
	} {
		var tray tray
		tray.scene.update(c.status, c.err, c.joining, NotInstalled)
		var labels []string
		shape := ""
		for _, r := range tray.menu() {
			if shape += fmt.Sprint(len(r.rows), r.line, r.checkbox); r.label != "" {
				labels = append(labels, r.label)
			}
		}
		shapes[shape] = true
		if got := strings.Join(labels, "|"); got != c.labels+"|Close this icon" || tray.scene.badge() != c.badge || len(shapes) != 1 {
			t.Errorf("got badge %d and %s, in %d shapes", tray.scene.badge(), got, len(shapes))
		}
	}
}

func TestTheIconsDifferWithoutColour(t *testing.T) {
	seen := map[string]bool{}
	for b := range badgeAttention + 1 {
		picture, err := png.Decode(bytes.NewReader(b.draw(iconSize)))
		if err != nil {
			t.Fatal(err)
		}
		var light []bool
		for i := range iconSize * iconSize {
			light = append(light, color.GrayModel.Convert(picture.At(i%iconSize, i/iconSize)).(color.Gray).Y > 0xc0)
		}
		if shape := fmt.Sprint(light); seen[shape] || !slices.Contains(light[:len(light)/2], true) {
			t.Errorf("badge %d has no ghost, or looks like another", b)
		} else {
			seen[shape] = true
		}
	}
}

func TestTextIsOneShortPrintableLine(t *testing.T) {
	if got := plain("a\tb\n\x00\u202eéééé", 8); got != "a b ??é…" {
		t.Errorf("got %q", got)
	}
}
