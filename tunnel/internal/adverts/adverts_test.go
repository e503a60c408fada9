package adverts

import (
	"fmt"
	"net/netip"
	"slices"
	"strings"
	"testing"
	"time"

	"github.com/miekg/dns"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const gamePort, wait = 41234, "wait"

var (
	self, bob, carol = subnet.Host(1), subnet.Host(2), subnet.Host(3)
	group            = netip.MustParseAddr("224.0.0.251")

	arena = []string{
		"_duel._tcp.local. 4500 PTR Arena._duel._tcp.local.",
		"_coop._sub._duel._tcp.local. 4500 PTR Arena._duel._tcp.local.",
		`Arena._duel._tcp.local. 4500 TXT "v=1.2.3.4" "at=192.168.1.5,203.0.113.5,2001:db8::5,Alices-PC.local"`,
		"Arena._duel._tcp.local. 120 SRV 0 0 41234 alices-pc.local.",
	}
	others = []string{
		"alices-pc.local. 120 A 192.168.1.5", "alices-pc.local. 120 AAAA 2001:db8::5", "router.local. 120 A 10.80.0.2",
		"ghostlan-10-80-0-3.local. 120 A 10.80.0.2", "5.1.168.192.in-addr.arpa. 120 PTR alices-pc.local.",
		"_ipp._tcp.local. 4500 PTR Laser._ipp._tcp.local.", "Laser._ipp._tcp.local. 120 SRV 0 0 41234 alices-pc.local.",
		"_ipp._tcp.local. 4500 PTR Arena._duel._tcp.local.", everyKind + " 4500 PTR _ipp._tcp.local.",
		"Shell._duel._tcp.local. 120 SRV 0 0 22 alices-pc.local.", "Site._duel._tcp.local. 120 SRV 0 0 3000 alices-pc.local.",
	}
)

// scene is a PC whose game holds gamePort, unless verdict says otherwise.
type scene struct {
	Filter
	now     time.Duration
	verdict string
}

func (s *scene) pass(protocol uint16, from, to netip.Addr, fromPort, toPort uint16, payload []byte) (_, reply []byte, drop string) {
	m := Message{Now: s.now, Protocol: protocol, Payload: payload, From: from, To: to, Self: self, FromPort: fromPort, ToPort: toPort, Wait: wait}
	m.Homes = []netip.Addr{netip.MustParseAddr("203.0.113.5")}
	m.Vet = func(port ports.Port) string {
		if port.Number != gamePort {
			return StaysHome
		}
		return s.verdict
	}
	return s.Pass(&m)
}

func (s *scene) tell(from netip.Addr, records ...string) string {
	payload, _, drop := s.pass(MDNS, from, group, MDNS, MDNS, message(true, nil, records...))
	return show(payload) + drop
}

func message(response bool, questions []string, records ...string) []byte {
	msg := dns.Msg{MsgHdr: dns.MsgHdr{Id: 7, Response: response}}
	for _, name := range questions {
		msg.Question = append(msg.Question, dns.Question{Name: name, Qtype: dns.TypeANY, Qclass: dns.ClassINET})
	}
	for _, text := range records {
		record, err := dns.NewRR(text)
		if err != nil {
			panic(err)
		}
		msg.Answer = append(msg.Answer, record)
	}
	payload, _ := msg.Pack()
	return payload
}

// show has a line for each question and record, without its class.
func show(payload []byte) (text string) {
	var msg dns.Msg
	if msg.Unpack(payload) != nil {
		return ""
	}
	for _, q := range msg.Question {
		text += q.Name + "?\n"
	}
	for _, record := range slices.Concat(msg.Answer, msg.Ns, msg.Extra) {
		text += strings.Join(slices.Delete(strings.Fields(record.String()), 2, 3), " ") + "\n"
	}
	return text
}

func expect(t *testing.T, got, want string) {
	t.Helper()
	if got != want {
		t.Errorf("got\n%s\nwant\n%s", got, want)
	}
}

func TestOnlyAGamesRecordsCrossEitherWay(t *testing.T) {
	for _, from := range []netip.Addr{self, bob} {
		expect(t, new(scene).tell(from, others...), StaysHome)
		expect(t, new(scene).tell(from, slices.Concat(others, arena)...), fmt.Sprintf(`_services._dns-sd._udp.local. 120 PTR _duel._tcp.local.
_duel._tcp.local. 120 PTR Arena._duel._tcp.local.
_coop._sub._duel._tcp.local. 120 PTR Arena._duel._tcp.local.
Arena._duel._tcp.local. 120 SRV 0 0 41234 %[1]s.
Arena._duel._tcp.local. 120 TXT "v=1.2.3.4" "at=%[2]v,%[2]v,%[3]v,%[1]s"
%[1]s. 120 A %[2]v
%[1]s. 120 AAAA %[3]v
`, hostName(from), from, subnet.Six(from)))
	}
}

func TestAMembersRecordThatIsRepeatedHereIsNotThisPCs(t *testing.T) {
	expect(t, new(scene).tell(self, "Arena._duel._tcp.local. 120 SRV 0 0 41234 "+hostName(bob)+"."), StaysHome)
	for _, host := range []netip.Addr{bob, subnet.Six(bob)} {
		expect(t, new(scene).say(self, 50000, SSDP, ssdp(notify, lobby, "Location: http://"+netip.AddrPortFrom(host, gamePort).String())), StaysHome)
	}
}

func TestARecordWaitsForItsPortAndAGoodbyeDoesNot(t *testing.T) {
	const goodbye = "_duel._tcp.local. 0 PTR Arena._duel._tcp.local."
	s := &scene{verdict: wait}
	expect(t, s.tell(self, arena...), wait)
	s.verdict = "no"
	expect(t, s.tell(self, arena...), StaysHome)
	expect(t, s.tell(self, goodbye), StaysHome)
	s.verdict = ""
	s.tell(self, arena[3])
	s.verdict = "no"
	for range 2 {
		expect(t, s.tell(self, goodbye), goodbye+"\nArena._duel._tcp.local. 0 SRV 0 0 41234 ghostlan-10-80-0-1.local.\n")
	}
}

func TestANameIsItsFirstHoldersUntilItLapses(t *testing.T) {
	s := new(scene)
	crosses := func(from netip.Addr, want bool) {
		t.Helper()
		if got := s.tell(from, arena...); (got != StaysHome) != want {
			t.Errorf("from %v: %s", from, got)
		}
	}
	crosses(bob, true)
	crosses(carol, false)
	expect(t, s.tell(carol, "_duel._tcp.local. 0 PTR Arena._duel._tcp.local."), StaysHome)
	s.now += membersClaim
	crosses(carol, true)
	crosses(self, true)
	s.now += membersClaim
	crosses(bob, false)
	s.verdict = "the game has quit"
	crosses(bob, true)
}

func TestQueriesTellNothingOfTheHome(t *testing.T) {
	s := new(scene)
	s.tell(carol, arena...)
	for _, from := range []netip.Addr{self, bob} {
		good := []string{"_duel._tcp.local.", everyKind, "Arena._duel._tcp.local.", "ghostlan-10-80-0-3.local."}
		bad := []string{"_ipp._tcp.local.", "alices-pc.local.", "Kitchen._duel._tcp.local.", "_x._sub._googlecast._tcp.local.", "5.1.168.192.in-addr.arpa."}
		payload, reply, _ := s.pass(MDNS, from, group, MDNS, MDNS, message(false, slices.Concat(bad, good), arena...))
		expect(t, show(payload)+show(reply), strings.Join(good, "?\n")+"?\n")
	}
}

func TestThisPCAnswersForAGameWhileItRunsAndOnlyOnce(t *testing.T) {
	s, questions := new(scene), []string{"_duel._tcp.local."}
	ask := func(names ...string) string {
		_, reply, drop := s.pass(MDNS, bob, group, 50000, MDNS, message(false, names))
		return show(reply) + drop
	}
	s.tell(self, arena[3])
	expect(t, ask(questions...), `_duel._tcp.local.?
_duel._tcp.local. 10 PTR Arena._duel._tcp.local.
Arena._duel._tcp.local. 10 SRV 0 0 41234 ghostlan-10-80-0-1.local.
ghostlan-10-80-0-1.local. 10 A 10.80.0.1
`)
	_, _, drop := s.pass(MDNS, self, bob, MDNS, 50000, message(true, questions, arena[3]))
	expect(t, drop, duplicate)
	s.verdict = "the game has quit"
	expect(t, ask(questions...), "")
	expect(t, ask("ghostlan-10-80-0-1.local."), "ghostlan-10-80-0-1.local.?\nghostlan-10-80-0-1.local. 10 A 10.80.0.1\n")
}

func ssdp(start string, lines ...string) string {
	return start + "\r\n" + strings.Join(lines, "\r\n") + "\r\n\r\n"
}

func (s *scene) say(from netip.Addr, fromPort, toPort uint16, text string) string {
	payload, _, drop := s.pass(SSDP, from, group, fromPort, toPort, []byte(text))
	return string(payload) + drop
}

const lobby, lobbyAt = "NT: urn:duel:device:Lobby:1", "Location: http://192.168.1.5:41234/a.xml"

func TestSSDPCarriesOnlyGamesAtTheSendersAddress(t *testing.T) {
	for _, from := range []netip.Addr{self, bob} {
		s, bye := new(scene), ssdp(notify, lobby, "NTS: ssdp:byebye", "USN: uuid:1")
		expect(t, s.say(from, 50000, SSDP, bye), StaysHome)
		expect(t, s.say(from, 50000, SSDP, ssdp(notify, "HOST: [FF02::C]:1900", lobby, "USN: uuid:1", "location: http://alices-pc:41234/a.xml",
			"LOCATION: http://198.51.100.1:80/", "AL: <http://me@example.net/><http://[fe80::1%25eth0]:1/>", "EXT:")),
			ssdp(notify, "HOST: [FF02::C]:1900", lobby, "USN: uuid:1", fmt.Sprintf("location: http://%v:41234/a.xml", from),
				fmt.Sprintf("AL: <http://%v/><http://[%v]:1/>", from, subnet.Six(from)), "EXT:"))
		expect(t, s.say(carol, 50000, SSDP, ssdp(notify, lobby, lobbyAt, "USN: uuid:1")), StaysHome)
		expect(t, s.say(carol, 50000, SSDP, bye), StaysHome)
		expect(t, s.say(from, 50000, SSDP, bye), bye)
		for _, lines := range [][]string{
			{"NT: upnp:rootdevice", lobbyAt}, {"NT: uuid:2", lobbyAt}, {"NT: urn:schemas-upnp-org:device:MediaServer:1", lobbyAt}, {lobbyAt}, {lobby},
			{lobby, lobbyAt, "ST: urn:x:device:InternetGatewayDevice:1"}, {lobby, "Location: http://10.80.0.2:445/"}, {lobby, "Location: http://a:41234@b/"},
		} {
			expect(t, s.say(from, 50000, SSDP, ssdp(notify, lines...)), StaysHome)
		}
	}
}

func TestASearchForTheRouterGetsNoAnswerFromTheRoom(t *testing.T) {
	s, answer := new(scene), ssdp(found, "ST: urn:duel:device:Lobby:1", "LOCATION: http://10.80.0.2:41234/")
	expect(t, s.say(self, 50000, SSDP, ssdp(search, "ST: urn:schemas-upnp-org:device:InternetGatewayDevice:1")), StaysHome)
	expect(t, s.say(self, 50001, SSDP, ssdp(search, "ST: ssdp:all", "MX: 120")), ssdp(search, "ST: ssdp:all", "MX: 5"))
	expect(t, s.say(bob, 1234, 50000, answer), StaysHome)
	expect(t, s.say(bob, 1234, 50001, answer), answer)
	for payload, want := range map[string]uint16{answer: SSDP, "x\nlOcation : http://y": SSDP, `{"location":[3,4]}`: 0} {
		raw := append(make([]byte, ipv4.UDPOverhead), payload...)
		ipv4.PutUDP(raw, 0, netip.AddrPortFrom(bob, 1234), netip.AddrPortFrom(self, 50000))
		p, _ := ipv4.View(raw)
		if s.Protocol(0, &p, false) != want || s.Protocol(searchTime, &p, false) != 0 || testing.AllocsPerRun(10, func() { s.Protocol(0, &p, false) }) > 0 {
			t.Errorf("%q is taken for the wrong protocol, or allocates", payload)
		}
	}
}

func TestAFloodIsBoundedAndHarmsNoOtherMember(t *testing.T) {
	s, all := new(scene), ssdp(search, "ST: ssdp:all")
	for i := range uint16(len(searchers{}) + 1) {
		if got := s.say(bob, 50000+i, SSDP, all); (got == all) != (int(i) < len(searchers{})) {
			t.Errorf("search %d: %s", i, got)
		}
	}
	expect(t, s.say(carol, MDNS, SSDP, all), StaysHome)
	for i := range 200 {
		s.tell(bob, fmt.Sprintf("%d._duel._tcp.local. 120 SRV 0 0 41234 x.", i))
	}
	expect(t, s.say(bob, 50000, SSDP, "unread"), rateLimited)
	expect(t, s.say(carol, 50000, SSDP, all), all)
	if len(s.adverts) != maxAdverts {
		t.Errorf("%d adverts are kept", len(s.adverts))
	}
}

func FuzzMDNS(f *testing.F) {
	f.Add(message(true, nil, slices.Concat(others, arena)...))
	f.Add(message(false, []string{everyKind, "_duel._tcp.local."}, arena...))
	f.Fuzz(func(t *testing.T, data []byte) {
		payload, _, drop := new(scene).pass(MDNS, bob, group, MDNS, MDNS, data)
		var msg dns.Msg
		if drop != "" {
			return
		} else if err := msg.Unpack(payload); err != nil || len(payload) > maxMessage {
			t.Fatal(len(payload), err)
		}
		for _, record := range slices.Concat(msg.Answer, msg.Ns, msg.Extra) {
			name := record.Header().Name
			_, good := parseService(name)
			switch r := record.(type) {
			case *dns.A:
				good = name == hostName(bob)+"." && r.A.String() == bob.String()
			case *dns.AAAA:
				good = name == hostName(bob)+"." && r.AAAA.String() == subnet.Six(bob).String()
			case *dns.SRV:
				good = good && r.Target == hostName(bob)+"."
			case *dns.PTR:
				_, good = parseService(r.Ptr)
			}
			if !good || !msg.Response {
				t.Fatal(record)
			}
		}
	})
}

func FuzzSSDP(f *testing.F) {
	f.Add(ssdp(notify, lobby, lobbyAt, "USN: uuid:1", "AL: <http://[fe80::1]/>"))
	f.Add(ssdp(search, "ST: ssdp:all", "MX: 9"))
	f.Fuzz(func(t *testing.T, text string) {
		got := new(scene).say(bob, 50000, SSDP, text)
		if len(got) > maxMessage || namesOtherSSDP(got) || strings.Count(strings.ToLower(got), "\nlocation:") > 1 {
			t.Fatalf("%q", got)
		}
		for _, host := range urlHost.FindAllString(got, -1) {
			if host != "://"+bob.String() && host != "://["+subnet.Six(bob).String()+"]" {
				t.Fatalf("%q", got)
			}
		}
	})
}
