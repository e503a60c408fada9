package call

import (
	"math/rand/v2"
	"net/netip"
	"slices"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/meet/dht"
	"github.com/ghostlan/ghostlan/internal/meet/punch"
)

const step = 50 * time.Millisecond

// side is one member's Caller, with all that it has sent.
type side struct {
	*Caller
	leads     Leads
	addr      netip.AddrPort
	now       time.Duration
	greetings []greeting
	marks     []dht.Stance
}

type greeting struct {
	at     time.Duration
	to     netip.AddrPort
	manner link.Manner
}

func newSide(addr string, symmetric bool) *side {
	s := &side{addr: netip.MustParseAddrPort(addr), leads: Leads{Symmetric: symmetric}}
	s.Caller = New(Config{
		Router: new(punch.Router), Random: rand.New(rand.NewPCG(1, 1)),
		Greet: func(to netip.AddrPort, manner link.Manner) {
			s.greetings = append(s.greetings, greeting{s.now, to, manner})
		},
		Mark: func(_ netip.Addr, stance dht.Stance) { s.marks = append(s.marks, stance) },
	})
	return s
}

func (s *side) run(d time.Duration) {
	s.SetLeads(s.now, s.leads)
	for end := s.now + d; s.now < end; s.now += step {
		s.Poll(s.now)
	}
}

func (s *side) sights(other *side, earlier bool) {
	s.leads.Sightings = []dht.Sighting{{Addr: other.addr.Addr(), Ports: []uint16{other.addr.Port()}, Scattered: other.leads.Symmetric, Earlier: earlier}}
}

// whole counts the greetings that go all the way.
func (s *side) whole() (n int) {
	for _, g := range s.greetings {
		if g.manner == (link.Manner{}) {
			n++
		}
	}
	return n
}

// converse runs two sides, who see each other's marks at every poll of the DHT.
func converse(a, b *side, d time.Duration) {
	const poll = 2 * time.Second
	for range d / poll {
		for _, pair := range [][2]*side{{a, b}, {b, a}} {
			reader, marks := pair[0], pair[1].marks
			if reader.run(poll); len(marks) > 0 {
				reader.leads.Sightings[0].Marks, reader.leads.Sightings[0].Stance = len(marks), marks[len(marks)-1]
			}
		}
	}
}

func TestALaterArrivalIsGreetedAndAnEarlierOneOnlyKnockedAt(t *testing.T) {
	host, guest := newSide("203.0.113.1:5000", false), newSide("203.0.113.2:5000", false)
	host.run(time.Minute)
	host.sights(guest, false)
	guest.sights(host, true)
	host.run(step)
	guest.run(step)
	guest.Restart(guest.now)
	if guest.run(holdFor); host.whole() != 1 || guest.whole() != 0 || len(guest.greetings) == 0 {
		t.Errorf("the host sent %v, and the guest %v", host.greetings, guest.greetings)
	}
	if guest.run(time.Second); guest.whole() == 0 {
		t.Error("the guest never greets")
	}
}

func TestTwoWhoComeTogetherBothKnockBeforeEitherGreets(t *testing.T) {
	a, b := newSide("203.0.113.1:5000", false), newSide("203.0.113.2:5000", false)
	a.sights(b, false)
	b.sights(a, false)
	if converse(a, b, 4*time.Second); a.greetings[0].manner != punch.Knock || b.greetings[0].manner != punch.Knock || a.whole()+b.whole() == 0 {
		t.Errorf("sent %v and %v", a.greetings, b.greetings)
	}
}

func TestAStrangersEntryCostsAFewGreetingsAndMeansNobody(t *testing.T) {
	for _, symmetric := range []bool{false, true} {
		guest := newSide("203.0.113.2:5000", symmetric)
		guest.sights(newSide("203.0.113.66:5000", !symmetric), true)
		if guest.run(time.Second); !guest.Finding(guest.now).Looking {
			t.Error("it gave up at once")
		}
		if guest.run(answerWithin); guest.Finding(guest.now) != (Finding{}) {
			t.Errorf("found %+v", guest.Finding(guest.now))
		}
		guest.run(time.Hour)
		if guest.whole() != greetings || len(guest.marks) != unansweredMarks || slices.ContainsFunc(guest.greetings, func(g greeting) bool { return g.manner.NewPorts > 0 }) {
			t.Errorf("%d greetings and %d marks", guest.whole(), len(guest.marks))
		}
	}
}

func TestInventedAddressesAreBounded(t *testing.T) {
	s := newSide("203.0.113.2:5000", false)
	const period = 10 * time.Minute
	for n := 0; s.now < period; n++ {
		s.leads.Sightings = nil
		for i := range 16 {
			s.leads.Sightings = append(s.leads.Sightings, dht.Sighting{Addr: netip.AddrFrom4([4]byte{11, byte(n >> 8), byte(n), byte(i)}), Ports: []uint16{2000, 2001, 2002, 2003}})
		}
		s.run(2 * time.Second)
	}
	if most := (greetings + 1) * (admitBurst + int(period/admitGap)); len(s.greetings) > most {
		t.Errorf("%d greetings", len(s.greetings))
	}
}

func TestOneSymmetricSideOpensPortsAndTheOtherProbesWhileTheyLast(t *testing.T) {
	for _, guestIsSymmetric := range []bool{false, true} {
		host, guest := newSide("203.0.113.1:5000", !guestIsSymmetric), newSide("203.0.113.2:5000", guestIsSymmetric)
		host.sights(guest, false)
		guest.sights(host, true)
		converse(host, guest, 30*time.Second)
		opener, prober := host, guest
		if guestIsSymmetric {
			opener, prober = guest, host
		}
		i := slices.IndexFunc(opener.greetings, func(g greeting) bool { return g.manner.NewPorts == punch.OpenedPorts && g.to == prober.addr })
		if i < 0 {
			t.Fatal("no ports were opened")
		}
		probed := map[netip.AddrPort]bool{}
		for _, g := range prober.greetings {
			if age := g.at - opener.greetings[i].at; age > 0 && age < link.NewPortsLast {
				probed[g.to] = true
			}
		}
		if len(probed) < punch.MaxProbes-16 || len(probed) > punch.MaxProbes+1 {
			t.Errorf("%d ports were probed in time", len(probed))
		}
	}
}

func TestBothSidesLearnThatThereIsNoWayAndThenThatTheOtherHasGone(t *testing.T) {
	for _, symmetric := range []bool{false, true} {
		host, guest := newSide("203.0.113.1:5000", symmetric), newSide("203.0.113.2:5000", symmetric)
		host.sights(guest, false)
		guest.sights(host, true)
		want := Finding{Barred: 1, BothSymmetric: symmetric}
		for _, d := range []time.Duration{22 * time.Second, 10 * time.Minute} {
			if converse(host, guest, d); host.Finding(host.now) != want || guest.Finding(guest.now) != want {
				t.Errorf("after %v: %+v and %+v", host.now, host.Finding(host.now), guest.Finding(guest.now))
			}
		}
		if host.run(aliveFor); host.Finding(host.now) != (Finding{}) || len(host.marks) > 20 {
			t.Errorf("%+v, after %d marks", host.Finding(host.now), len(host.marks))
		}
	}
}

func TestNoMarkGuessesAtTheNATBeforeTheLookupHasEnded(t *testing.T) {
	host, guest := newSide("203.0.113.1:5000", true), newSide("203.0.113.2:5000", false)
	guest.sights(host, true)
	guest.leads.Sightings[0].Early = true
	guest.run(answerWithin)
	guest.leads.Sightings[0].Early, guest.leads.Symmetric = false, true
	if guest.run(time.Second); !slices.Equal(guest.marks, []dht.Stance{dht.Symmetric}) || !guest.Finding(guest.now).Looking {
		t.Errorf("it marked %v, and finds %+v", guest.marks, guest.Finding(guest.now))
	}
}

func TestOneWhoHasOpenedPortsIsBehindASymmetricNAT(t *testing.T) {
	host, guest := newSide("203.0.113.1:5000", true), newSide("203.0.113.2:5000", true)
	guest.sights(host, true)
	for marks := range 3 {
		guest.leads.Sightings[0].Marks, guest.leads.Sightings[0].Stance = marks, dht.PortsOpen
		guest.run(firstMarkGap)
	}
	if got := guest.Finding(guest.now); got != (Finding{Barred: 1, BothSymmetric: true}) {
		t.Errorf("it finds %+v", got)
	}
}

func TestALateMarkFromOneWhoHasLeftMeansNobody(t *testing.T) {
	guest := newSide("203.0.113.2:5000", false)
	guest.sights(newSide("203.0.113.1:5000", false), true)
	guest.run(time.Second)
	guest.leads.Sightings[0].Marks++
	if guest.run(tryFor); guest.Finding(guest.now) != (Finding{}) {
		t.Errorf("found %+v", guest.Finding(guest.now))
	}
}

func TestAMemberWhoAnswersIsLeftAloneAndOneWhoIsLostIsCalled(t *testing.T) {
	s, friend := newSide("203.0.113.1:5000", false), newSide("203.0.113.2:5000", false)
	s.sights(friend, false)
	s.leads.Known, s.leads.Met = []netip.AddrPort{friend.addr}, []netip.AddrPort{friend.addr}
	if s.run(time.Minute); len(s.greetings)+len(s.marks) > 0 || s.Poll(s.now) != 0 {
		t.Errorf("sent %v", s.greetings)
	}
	s.leads.Met = nil
	if s.run(10 * time.Minute); s.greetings[0].at != time.Minute || s.whole() > int(lostFor/lostGap)+greetings+5 {
		t.Errorf("sent %v", s.greetings)
	}
	for i, g := range s.greetings[1:] {
		if gap := g.at - s.greetings[i].at; gap > link.NewPortsLast {
			t.Errorf("our NAT was left for %v", gap)
		}
	}
}

func TestAMemberWhoWasLostInAnOutageIsGreetedAsItEnds(t *testing.T) {
	for outage := 5 * time.Second; outage < 2*time.Minute; outage += 9 * time.Second {
		s := newSide("203.0.113.1:5000", false)
		s.leads.Known = []netip.AddrPort{netip.MustParseAddrPort("203.0.113.2:5000")}
		s.leads.Met = s.leads.Known
		s.run(time.Minute)
		s.leads.Met = nil
		s.run(outage)
		s.greetings = nil
		if s.run(2 * time.Second); s.whole() == 0 {
			t.Errorf("not after an outage of %v", outage)
		}
		s.run(5 * time.Minute)
		s.greetings = nil
		if s.run(time.Minute); len(s.greetings) > int(time.Minute/lastGap) {
			t.Errorf("%d calls a minute long after", len(s.greetings))
		}
	}
}
