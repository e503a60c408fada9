package doctor

import (
	"net/netip"
	"slices"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/sockets"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

var self, bob, carol, nobody = subnet.Host(1), subnet.Host(2), subnet.Host(3), subnet.Host(9)

// flow is a control.Flow that is built a word at a time.
type flow control.Flow

func from(member netip.Addr, remote, local uint16) flow {
	return flow{Member: member, Inbound: true, Protocol: protocolUDP, LocalPort: local, RemotePort: remote, Outcome: control.Carried, Count: 2}
}

func to(member netip.Addr, local, remote uint16) flow {
	f := from(member, remote, local)
	f.Inbound, f.Broadcast = false, member == subnet.Broadcast
	return f
}

func (f flow) ago(seconds int64) flow          { f.IdleMS = seconds * 1000; return f }
func (f flow) as(outcome control.Outcome) flow { f.Outcome = outcome; return f }
func (f flow) blocked() flow                   { return f.as(control.Blocked) }
func (f flow) often() flow                     { f.Count = 20; return f }
func (f flow) unseen() flow                    { f.Firewall = control.Dropped; return f }
func (f flow) tcp() flow                       { f.Protocol = protocolTCP; return f }
func (f flow) toAll() flow                     { f.Broadcast = true; return f }

const otherProgramsPort = 6000

// scene is a room with Bob and Carol. An open one carries 3074.
type scene struct {
	windows  *control.Firewall
	open     bool
	flows    []flow
	sockets  []string // [tcp ]ADDRESS:PORT[ REMOTE]; the game holds all but otherProgramsPort
	requests []control.Request
	// want holds "severity code" for each finding, and text a part of the first.
	want []string
	text string
}

func (s scene) judge(system firewall) Report {
	room := control.Status{
		Private: !s.open, GamePort: 3074, Address: self, Interface: "ghost0", Requests: s.requests,
		Peers: []control.Peer{{Name: "Bob", Address: bob}, {Name: "Carol", Address: carol}},
	}
	exam := control.Examination{Inbound: control.Passed, Firewall: s.windows}
	for _, f := range s.flows {
		exam.Flows = append(exam.Flows, control.Flow(f))
	}
	var list []sockets.Socket
	for _, text := range s.sockets {
		text, isTCP := strings.CutPrefix(text, "tcp ")
		local, remote, _ := strings.Cut(text, " ")
		socket := sockets.Socket{TCP: isTCP, Local: netip.MustParseAddrPort(local)}
		socket.Remote, _ = netip.ParseAddrPort(remote)
		list = append(list, socket)
	}
	var report Report
	t := newTraffic(&report, room, exam, list, func(socket sockets.Socket) sockets.Program {
		if socket.Local.Port() == otherProgramsPort {
			return sockets.Program{Name: "other"}
		}
		return sockets.Program{Name: "doom\x1b"}
	})
	t.judgeFirewall(system)
	t.judgeGame()
	return report
}

func checkScenes(t *testing.T, scenes map[string]scene) {
	t.Helper()
	for name, s := range scenes {
		findings := s.judge(firewall{letIn: "open all", letInPort: func(p port) string { return "open " + p.String() }}).Findings
		var got []string
		for _, f := range findings {
			got = append(got, string(f.Severity)+" "+string(f.Code))
		}
		if !slices.Equal(got, s.want) || (s.text != "" && !strings.Contains(findings[0].Message+findings[0].Fix, s.text)) {
			t.Errorf("%s: got %+v, want %v with %q", name, findings, s.want, s.text)
		}
	}
}

func TestOrdinaryTrafficIsNoFault(t *testing.T) {
	all := subnet.Broadcast
	checkScenes(t, map[string]scene{
		"a fault of two minutes ago":      {flows: []flow{from(bob, 5000, 27015).ago(100)}},
		"a member who has left":           {flows: []flow{from(nobody, 5000, 27015), to(nobody, 27015, 5000)}, sockets: []string{"0.0.0.0:27015"}},
		"a game that has just quit":       {flows: []flow{from(bob, 5000, 27015), to(bob, 27015, 5000).ago(25)}},
		"a game that quit a minute ago":   {flows: []flow{from(bob, 5000, 27015).ago(50), to(bob, 27015, 5000).ago(70)}},
		"a TCP game that has just quit":   {flows: []flow{from(bob, 5000, 25565).tcp().ago(5), to(bob, 25565, 5000).tcp().as(control.Accepted)}},
		"a host that has just quit":       {flows: []flow{to(bob, 5000, 27015), from(bob, 27015, 5000).ago(20), from(bob, 27015, 5000).as(control.Refused)}, sockets: []string{"0.0.0.0:5000"}},
		"a client that has just quit":     {open: true, flows: []flow{to(bob, 5000, 3074).ago(5), from(bob, 3074, 3074)}},
		"a late answer to a search":       {flows: []flow{to(all, 5000, 27015).ago(3), from(bob, 27015, 5000)}},
		"a search for a game not running": {flows: []flow{from(bob, 5000, 27015).toAll(), from(bob, 5000, 27016).toAll().blocked()}},
		"a browser's range of ports":      {flows: []flow{from(bob, 5000, 27015), from(bob, 5000, 27016), from(bob, 5000, 27017)}, sockets: []string{"127.0.0.1:27017"}},
		"a sweep of the addresses": {
			flows: []flow{to(subnet.Host(7), 5000, 2342), to(subnet.Host(8), 5000, 2342), to(nobody, 5000, 2342)}, sockets: []string{"0.0.0.0:5000"},
		},
		"a socket for each adapter":    {flows: []flow{from(bob, 5000, 27015)}, sockets: []string{"192.168.1.20:27015", "10.80.0.1:27015"}},
		"another program's broadcasts": {open: true, flows: []flow{to(all, 6000, 54915).blocked()}, sockets: []string{"0.0.0.0:6000", "0.0.0.0:3074"}},
		"a member's file manager":      {flows: []flow{from(bob, 5000, 80).tcp().often()}},
		"a server in a container":      {flows: []flow{from(bob, 5000, 27015).unseen(), to(bob, 27015, 5000)}, sockets: []string{"0.0.0.0:27015"}},
		"a browser's call":             {flows: []flow{to(bob, 5000, 7000).as(control.ForeignSource), to(bob, 5001, 7000)}, sockets: []string{"192.168.1.20:5000", "10.80.0.1:5001"}},
		"a browser that is refreshed, at a host": {
			flows: []flow{from(bob, 1, 27015).often(), from(bob, 1, 27016).often(), from(bob, 1, 27017).often()}, sockets: []string{"0.0.0.0:27016"},
		},
		"another game's server beside ours":  {open: true, sockets: []string{"0.0.0.0:3074", "0.0.0.0:27015"}},
		"sockets that no guest is meant for": {open: true, sockets: []string{"127.0.0.1:27015", "tcp 0.0.0.0:7777", "0.0.0.0:27036"}},
		"a range around the game port":       {open: true, flows: []flow{to(bob, 5000, 3074), to(bob, 5000, 3075).blocked(), to(bob, 5000, 3076).blocked(), to(bob, 5000, 3077).blocked()}},
		"a game moved to the right port":     {open: true, flows: []flow{to(bob, 5000, 2342).blocked().ago(20), to(bob, 5001, 3074)}},
		"the system looking for shares":      {open: true, flows: []flow{to(bob, 5000, 445).tcp().blocked()}},
		"a search for the largest size":      {open: true, flows: []flow{to(bob, 5000, 3074).as(control.TooBig).ago(2), to(bob, 5000, 3074)}, sockets: []string{"0.0.0.0:5000"}},
		"a server started after a try":       {flows: []flow{from(bob, 5000, 25565).tcp().ago(2), to(bob, 25565, 5000).tcp().as(control.Refused).ago(2)}, sockets: []string{"tcp [::]:25565"}},
		"the game port, used for the web":    {open: true, sockets: []string{"192.168.1.20:3074 198.51.100.1:443"}},
	})
}

func TestFaultsInTheTraffic(t *testing.T) {
	all := subnet.Broadcast
	checkScenes(t, map[string]scene{
		"two try one port": {
			flows: []flow{from(carol, 5000, 27015), from(bob, 5000, 27015)}, sockets: []string{"tcp 0.0.0.0:27015"},
			want: []string{"broken nothing_listens"}, text: "Bob and Carol are trying UDP 27015",
		},
		"a new try after the game has quit": {
			flows: []flow{from(bob, 5001, 27015).ago(12), to(bob, 27015, 5000).ago(15)}, want: []string{"broken nothing_listens"}, text: "Bob tried UDP",
		},
		"a second port of a game that works": {
			flows: []flow{from(bob, 5000, 27015), to(bob, 27015, 5000), from(bob, 5001, 27015).tcp()}, sockets: []string{"0.0.0.0:27015"},
			want: []string{"warning nothing_listens"},
		},
		"one member's scan hides no other's try": {
			flows: []flow{from(bob, 1, 27015), from(bob, 1, 27016), from(bob, 1, 27017), from(carol, 1, 27015)},
			want:  []string{"broken nothing_listens"}, text: "Carol is trying",
		},
		"a scan meets a game on the wrong adapter": {
			flows: []flow{from(bob, 1, 27015), from(bob, 1, 27016), from(bob, 1, 27017)}, sockets: []string{"[2001:db8::20]:27016"},
			want: []string{"broken wrong_bind_address"}, text: "The program doom? listens for UDP 27016 on 2001:db8::20 only",
		},
		"an open room's game, before any try":       {open: true, sockets: []string{"192.168.1.20:3074"}, want: []string{"broken wrong_bind_address"}},
		"a private room's game on the home address": {flows: []flow{from(bob, 5000, 2342)}, sockets: []string{"192.168.1.20:2342"}},
		"a game on the room's IPv6 address":         {flows: []flow{from(bob, 5000, 2342)}, sockets: []string{"[fe80::a50:1]:2342"}},
		"a search misses a game on the wrong adapter": {
			flows: []flow{from(bob, 5000, 2342).toAll()}, sockets: []string{"[2001:db8::20]:2342"}, want: []string{"broken wrong_bind_address"},
		},
		"a broadcast misses some other program": {
			flows: []flow{from(bob, 5000, 6000).toAll()}, sockets: []string{"[2001:db8::20]:6000"}, want: []string{"warning wrong_bind_address"},
		},
		"only keeps a search from the game": {
			flows: []flow{from(bob, 5000, 4445).toAll().blocked()}, sockets: []string{"0.0.0.0:4445"}, requests: []control.Request{{Attempt: control.Attempt{Port: 4445, Protocol: protocolUDP}, Listening: true}},
			want: []string{"warning port_blocked"}, text: "`ghostlan allow 4445/udp`",
		},
		"a closed port that may be forwarded": {
			flows: []flow{from(bob, 5000, 12345).tcp().blocked()}, want: []string{"broken nothing_listens"}, text: "on another machine, run `ghostlan allow 12345/tcp`",
		},
		"a program that keeps searching at home": {
			flows: []flow{to(all, 5353, 5353).as(control.StaysHome).often(), to(all, 5000, 1900).as(control.StaysHome)},
			want:  []string{"warning stays_home"}, text: "`ghostlan allow 5353/udp`",
		},
		"the same, beside a match": {
			flows: []flow{to(all, 5353, 5353).as(control.StaysHome).often(), from(bob, 5000, 27015), to(bob, 27015, 5000)}, sockets: []string{"0.0.0.0:27015"},
		},
		"a browser's range without the game port": {
			open: true, flows: []flow{to(all, 5000, 27017).blocked(), to(all, 5000, 27015).blocked(), to(all, 5000, 27016).blocked()},
			want: []string{"broken wrong_game_port"}, text: "--game-port 27015",
		},
		"an unknown program's broadcasts": {
			open: true, flows: []flow{to(all, 6000, 54915).blocked()}, sockets: []string{"0.0.0.0:6000"}, want: []string{"warning wrong_game_port"}, text: "If that is your game",
		},
		"another VPN tries a member while the game waits": {
			open: true, flows: []flow{to(bob, 6000, 41641).blocked()}, sockets: []string{"0.0.0.0:6000", "0.0.0.0:3074"}, want: []string{"warning wrong_game_port"},
		},
		"a port that only finds a game": {
			open: true, flows: []flow{to(all, 5000, 6073).blocked()}, want: []string{"broken needs_private_room"}, text: "UDP 6073, but games that use it play on TCP",
		},
		"a server that plays on TCP": {
			open: true, sockets: []string{"0.0.0.0:6112", "tcp 0.0.0.0:6112"}, want: []string{"warning needs_private_room"}, text: "If that is your game, use a private room",
		},
		"a host that waits on another port": {
			open: true, sockets: []string{"0.0.0.0:2342", "[::]:2342"}, want: []string{"warning wrong_game_port"}, text: "listens on UDP 2342, but this open room carries 3074",
		},
		"a host that announces itself on another port": {
			open: true, flows: []flow{to(all, 2342, 2342).blocked()}, sockets: []string{"0.0.0.0:2342"}, want: []string{"broken wrong_game_port"},
		},
		"a game that announces itself on a second port": {
			open: true, flows: []flow{to(all, 5000, 8777).blocked()}, sockets: []string{"0.0.0.0:5000", "0.0.0.0:3074"}, want: []string{"warning needs_private_room"}, text: "UDP 8777",
		},
		"a game with four ports": {
			open: true, flows: []flow{to(bob, 5000, 3074), to(bob, 5000, 3076).blocked().often(), to(bob, 5000, 3075).blocked().often(), to(bob, 5000, 3077).blocked().often()},
			want: []string{"warning needs_private_room"}, text: "UDP 3075",
		},
		"a game with three ports, and no host": {
			flows: []flow{from(bob, 1, 2303).often(), from(bob, 1, 2302).often(), from(bob, 1, 2304).often()},
			want:  []string{"broken nothing_listens"}, text: "Bob is trying UDP 2302 and other ports",
		},
		"the wrong port, after another game": {
			open: true, flows: []flow{to(bob, 3074, 3074).ago(40), to(bob, 5000, 2342).blocked()}, sockets: []string{"0.0.0.0:5000"},
			want: []string{"broken wrong_game_port"},
		},
		"a game with two ports": {
			open: true, flows: []flow{to(bob, 3074, 3074), to(bob, 5000, 3075).blocked()}, want: []string{"warning needs_private_room"}, text: "UDP 3075",
		},
	})
}

func TestAdviceOpensNothingOnAMembersWord(t *testing.T) {
	checkScenes(t, map[string]scene{
		"a closed port": {
			flows: []flow{from(bob, 5000, 22).tcp().blocked()}, want: []string{"warning port_blocked"}, text: "Take care: it is for remote login",
			requests: []control.Request{{Attempt: control.Attempt{Port: 22, Protocol: protocolTCP}, Listening: true, Caution: "it is for remote login"}},
		},
		"a service for this PC alone": {
			flows: []flow{from(bob, 5000, 6463).tcp()}, sockets: []string{"tcp 127.0.0.1:6463"}, want: []string{"broken wrong_bind_address"}, text: "If it is not, leave it closed.",
		},
		"a port with a firewall rule of its own": {
			flows: []flow{from(bob, 5000, 8080).unseen()}, sockets: []string{"0.0.0.0:8080"}, want: []string{"broken firewall_drops"}, text: "If that is your game, open UDP 8080.",
		},
	})
}

func TestARuleAgainstTheGameCountsOnceAMemberTries(t *testing.T) {
	var system firewall
	s := scene{sockets: []string{"0.0.0.0:27015"}, windows: &control.Firewall{Profile: "Public", On: true, Blocked: []string{"27015/udp"}}}
	if findings := s.judge(system).Findings; len(findings) != 0 {
		t.Errorf("with no traffic: %+v", findings)
	}
	s.flows = []flow{from(bob, 5000, 27015).toAll()}
	if findings := s.judge(system).Findings; len(findings) != 1 || findings[0].Code != codeFirewallDrops || !strings.HasPrefix(findings[0].Fix, "If that is your game, run `ghostlan doctor --unblock 27015/udp`") {
		t.Errorf("got %+v", findings)
	}
}

func TestAFixKeepsItsStepsForAFrontEnd(t *testing.T) {
	stream := to(subnet.Broadcast, 5353, 5353).as(control.StaysHome).often()
	for want, s := range map[fault.Step]scene{
		{Action: fault.AllowPort, Value: "5353/udp"}:  {flows: []flow{stream}},
		{Action: fault.AllowPort, Value: "12345/tcp"}: {flows: []flow{from(bob, 5000, 12345).tcp().blocked()}},
		{Action: fault.Unblock, Value: "27015/udp"}: {
			flows: []flow{from(bob, 5000, 27015)}, sockets: []string{"0.0.0.0:27015"}, windows: &control.Firewall{Blocked: []string{"27015/udp"}},
		},
	} {
		var whole Report
		if whole.include(s.judge(firewall{})); len(whole.Findings) != 1 || !slices.Equal(whole.Findings[0].Remedy.Steps(), []fault.Step{want}) {
			t.Errorf("want %+v in %+v", want, whole.Findings)
		}
	}
}

func TestAdviceOnWindowsNamesTheRealProfile(t *testing.T) {
	for want, windows := range map[string]control.Firewall{
		`"Public network", and untick`: {Profile: "Public", On: true, Shut: true},
		"renews its rule":              {Profile: "Private", On: true},
		"is off for Domain networks":   {Profile: "Domain"},
	} {
		var report Report
		newTraffic(&report, control.Status{}, control.Examination{Inbound: control.Dropped, Firewall: &windows}, nil, nil).judgeFirewall(firewall{})
		if len(report.Findings) != 1 || !strings.Contains(report.Findings[0].Fix, want) {
			t.Errorf("%+v: got %+v", windows, report.Findings)
		}
	}
}
