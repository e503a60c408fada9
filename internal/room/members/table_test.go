package members_test

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

var start = time.Unix(1_000_000, 0)

func member(id uint32, name string, host uint8) members.Member {
	return members.Member{SessionID: id, Name: name, Address: subnet.Host(host)}
}

func labels(table *members.Table) []string {
	var all []string
	for _, m := range table.Snapshot() {
		all = append(all, m.Label)
	}
	return all
}

func TestLabels(t *testing.T) {
	for name, want := range map[string]string{
		"Bob":                    "bob",
		"  Big  Bob_ ":           "big-bob",
		"Player 2":               "player2",
		"bob-3":                  "bob3",
		"Zoë Ångström":           "zoe-angstrom",
		"Ｂｏｂ":                    "bob",
		"":                       "player-7",
		"---":                    "player-7",
		"玩家":                     "player-7",
		"\xff\xfe":               "player-7",
		"WPAD":                   "wpad-7",
		"isatap.":                "isatap-7",
		"localhost":              "localhost-7",
		"xn--bcher-kva":          "xn-bcher-kva",
		"a\n1.2.3.4 bank":        "a1234-bank",
		"_udp":                   "udp",
		"*":                      "player-7",
		strings.Repeat("a", 999): strings.Repeat("a", 32),
	} {
		var table members.Table
		table.Update(start, []members.Member{member(1, name, 7)})
		if got := table.Snapshot()[0].DNSName(); got != want+".ghost.internal" {
			t.Errorf("%q is called %q, want the label %q", name, got, want)
		}
	}
}

func TestLabelsOverTime(t *testing.T) {
	type step struct {
		second int
		room   []members.Member
		want   []string // by address
	}
	room := func(all ...members.Member) []members.Member { return all }
	older, newer := member(1, "Bob", 9), member(2, "bob", 3)
	for story, steps := range map[string][]step{
		"the older namesake has the plain label": {
			{0, room(older, newer), []string{"bob-3", "bob"}},
		},
		"this PC is the last to have joined": {
			{0, room(members.Member{Name: "Bob", Address: subnet.Host(2), Self: true}, older), []string{"bob-2", "bob"}},
		},
		"a numbered label stays when the namesake leaves": {
			{0, room(older, newer), []string{"bob-3", "bob"}},
			{1, room(newer), []string{"bob-3"}},
			{999, room(newer), []string{"bob-3"}},
		},
		"a newcomer who is listed first takes nothing": {
			{0, room(newer), []string{"bob"}},
			{1, room(older, newer), []string{"bob", "bob-9"}},
		},
		"a relay restart reverses the ids": {
			{0, room(older, newer), []string{"bob-3", "bob"}},
			{1, nil, nil},
			{3, room(member(1, "bob", 3)), []string{"bob-3"}},
			{4, room(member(1, "bob", 3), member(2, "Bob", 4)), []string{"bob-3", "bob-4"}},
			{9, room(member(1, "bob", 3), member(2, "Bob", 4), member(3, "Bob", 9)), []string{"bob-3", "bob-4", "bob"}},
		},
		"the hold counts from leaving, and ends": {
			{0, room(older), []string{"bob"}},
			{500, nil, nil},
			{529, room(newer), []string{"bob-3"}},
			{530, room(newer, member(3, "BOB", 4)), []string{"bob-3", "bob"}},
		},
		"a member who changes address keeps a plain label": {
			{0, room(member(5, "Bob", 9)), []string{"bob"}},
			{1, room(newer, member(5, "Bob", 8)), []string{"bob-3", "bob"}},
		},
		"a new name gives a new label": {
			{0, room(older), []string{"bob"}},
			{1, room(member(1, "Carl", 9)), []string{"carl"}},
		},
		"only a room address of one's own gives a label": {
			{0, room(
				members.Member{SessionID: 1, Name: "None", Label: "forged"},
				member(2, "First", 3), member(3, "Second", 3), member(4, "Everyone", 255),
				members.Member{SessionID: 5, Name: "Router", Address: netip.MustParseAddr("192.168.1.1")},
			), []string{"", "first", "", "", ""}},
		},
	} {
		var table members.Table
		for _, s := range steps {
			table.Update(start.Add(time.Duration(s.second)*time.Second), s.room)
			if got := labels(&table); !slices.Equal(got, s.want) {
				t.Errorf("%s: at %d s the labels are %q, want %q", story, s.second, got, s.want)
			}
		}
	}
}

func TestUpdateReportsChangesAndSharesNothing(t *testing.T) {
	var table members.Table
	if table.Update(start, nil) {
		t.Error("an empty room changed an empty table")
	}
	room := []members.Member{member(2, "Bob", 3), member(1, "Al", 4)}
	if !table.Update(start, room) {
		t.Error("two members changed nothing")
	}
	if room[0] != member(2, "Bob", 3) {
		t.Errorf("the argument became %v", room)
	}
	before := table.Snapshot()
	slices.Reverse(room)
	if table.Update(start, room) {
		t.Error("the order of the input counted as a change")
	}
	room[1].SessionID = 7
	if !table.Update(start, room) || before[0].SessionID != 2 {
		t.Errorf("a new id must give a new snapshot and leave the old one, which is %v", before)
	}
}

func TestValidDNSNameRefuses(t *testing.T) {
	for _, name := range []string{
		"ghost.internal", ".ghost.internal", "a.b.ghost.internal", "Bob.ghost.internal", "-a.ghost.internal",
		"a-.ghost.internal", "bank.example a.ghost.internal", "a\nb.ghost.internal", "a.ghost.internal.",
		"aghost.internal", strings.Repeat("a", 64) + ".ghost.internal",
	} {
		if members.ValidDNSName(name) {
			t.Errorf("%q passed", name)
		}
	}
}

func TestAGivenLabelIsKeptWhateverWasThereBefore(t *testing.T) {
	var table members.Table
	room := []members.Member{member(1, "Дима", 2), member(2, "dima#3", 3)}
	for _, want := range [][]string{{"dima", "dima-3"}, {"dima-2", "dima"}} {
		room[0].Label, room[1].Label = want[0], want[1]
		if table.Update(start, room); !slices.Equal(labels(&table), want) {
			t.Errorf("the labels are %q, want %q", labels(&table), want)
		}
	}
}
