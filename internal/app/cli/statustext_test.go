package cli

import (
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

func sampleStatus() control.Status {
	return control.Status{
		State: control.Connected, Room: "SK8", Name: "alice", Address: netip.MustParseAddr("10.80.0.2"), GamePort: 2342,
		Relay: &control.Relay{Name: "example.net:40001", Address: netip.MustParseAddrPort("198.51.100.1:40001"), Source: "cache", ID: "01", RTT: new(21.44)},
		Peers: []control.Peer{{Name: "Bob", Address: netip.MustParseAddr("10.80.0.3"), DNSName: "bob.ghost.internal", Path: "relay", RTT: new(9.1)}, {Path: "relay"}},
	}
}

// expectText ignores how wide a table's columns are.
func expectText(t *testing.T, text string, phrases ...string) {
	t.Helper()
	for _, phrase := range phrases {
		if !strings.Contains(strings.Join(strings.Fields(text), " "), phrase) {
			t.Errorf("no %q in:\n%s", phrase, text)
		}
	}
}

func TestStatusSaysHowEachMemberIsReached(t *testing.T) {
	status, why := sampleStatus(), fault.New("odd", "both routers are odd")
	status.Peers = []control.Peer{
		{Name: "Bob", Path: control.PathBoth, Redundant: true, RTT: new(9.1), Loss: new(0.052)},
		{Name: "Carol", Path: control.PathRelay, Redundant: true, WhyRelayed: why},
		{Name: "Dave", Path: control.PathRelay, WhyRelayed: why},
		{Name: "Erin", Path: control.PathRelay, WhyRelayed: why, Reachable: new(false)},
	}
	var out strings.Builder
	printStatus(&out, status)
	expectText(t, out.String(), "Bob - - both 9.1 ms 5.2%", "Carol - - relay, repeated - -", "Erin - - no answer", "Relayed to Carol, Dave: both routers are odd.")
}

func TestStatusText(t *testing.T) {
	status := sampleStatus()
	status.Drops = []control.Drop{{Reason: "stays_home", Port: 5353, Count: 90}, {Reason: "other_port", Port: 27015, Count: 4}}
	var out strings.Builder
	printStatus(&out, status)
	expectText(t, out.String(), "at 198.51.100.1:40001 (the last address that worked), 21.4 ms",
		"Bob 10.80.0.3 bob.ghost.internal relay 9.1 ms", "(no name) - - relay -", "--game-port 27015")
	if strings.Contains(out.String(), "5353") {
		t.Errorf("mDNS is taken for a game:\n%s", &out)
	}

	out.Reset()
	printStatus(&out, control.Status{State: control.Disconnected, Error: fault.New(fault.RoomFull, "room SK8 is full")})
	expectText(t, out.String(), "Not in a room", "The last try failed: room SK8 is full")
}

func TestWelcomeSaysThatAnOpenRoomIsNotSecret(t *testing.T) {
	var out strings.Builder
	printWelcome(&out, sampleStatus())
	expectText(t, out.String(), "room SK8", "10.80.0.2", "without encryption", "Bob (10.80.0.3)")
}

func TestChangesAreToldOnce(t *testing.T) {
	before, now := sampleStatus(), sampleStatus()
	bob := before.Peers[0].Address
	before.Events = []control.Event{{Kind: "joined", Name: "Bob", Address: bob}}
	now.Events = append(slices.Clone(before.Events), control.Event{Kind: "left", Name: "Bob", Address: bob}, control.Event{Kind: "joined", Name: "Carol", Address: bob})
	if got := describeChange(before, now); !slices.Equal(got, []string{"Bob (10.80.0.3) left.", "Carol (10.80.0.3) joined."}) {
		t.Errorf("told %q", got)
	}
	if got := describeChange(now, now); len(got) > 0 {
		t.Errorf("told %q of no change", got)
	}
}

func TestARoomWithoutARelay(t *testing.T) {
	status := sampleStatus()
	status.Private, status.Relay, status.DHT = true, nil, &control.DHT{State: "blocked"}
	status.Peers = []control.Peer{{Name: "Bob", Path: control.PathMember, Via: "Zoë"}}
	status.Saved = []control.SavedRoom{{Room: "SK8", ID: "SK8"}, {Room: "OLD", ID: "OLD", Name: "al", Owner: true, Members: []string{"Bob", "Zoë"}, LastVisit: time.Now().Add(-7 * 24 * time.Hour)}}
	var out strings.Builder
	printWelcome(&out, status)
	printStatus(&out, status)
	mentionSaved(&out, status)
	printStatus(&out, control.Status{State: control.Disconnected, Saved: status.Saved})
	expectText(t, out.String(), "on the public BitTorrent DHT", "DHT blocked", "member, via Zoë", "Also saved: OLD.", "OLD al (owner) 7 days ago Bob, Zoë")
}

func TestMembersLineUpInAnyScript(t *testing.T) {
	now, address := time.Now(), netip.MustParseAddr("10.80.0.2")
	var out strings.Builder
	printMembers(&out, []control.Member{
		{Name: "山田太郎", Address: address, Fingerprint: "3f9a-07c2-d41e", Present: true, Owner: true, Self: true},
		{Name: "דנה", Address: address, LastSeen: new(now.Add(-3 * time.Hour))},
		{Name: "x\u0301y", Address: address, Present: true, New: true},
	}, now)
	want := "NAME      ADDRESS    FINGERPRINT     SEEN\n" +
		"山田太郎  10.80.0.2  3f9a-07c2-d41e  present                      you, owner\n" +
		"\u200eדנה\u200e       10.80.0.2  -               away, last seen 3 hours ago\n" +
		"x\u0301y        10.80.0.2  -               present                      new\n"
	if out.String() != want {
		t.Errorf("got\n%s\nwant\n%s", &out, want)
	}
}
