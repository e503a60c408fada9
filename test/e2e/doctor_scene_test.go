//go:build lab && linux

package e2e

import (
	"encoding/json"
	"net/netip"
	"slices"
	"strings"
	"sync"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

// diagnosis is what `doctor --json` prints.
type diagnosis struct {
	Findings      []finding `json:"findings"`
	Passed        []checked `json:"passed"`
	Skipped       []checked `json:"skipped"`
	Announcements []struct {
		Port      uint16 `json:"port"`
		Sent      uint64 `json:"sent"`
		Program   string `json:"program"`
		HeardFrom []struct {
			Name string `json:"name"`
		} `json:"heard_from"`
	} `json:"announcements"`
	File string `json:"report_file"`
}

type finding struct {
	Code     string `json:"code"`
	Severity string `json:"severity"`
	Message  string `json:"message"`
	Fix      string `json:"fix"`
}

type checked struct {
	Check   string `json:"check"`
	Message string `json:"message"`
}

func (d diagnosis) passed(check, text string) bool {
	return slices.ContainsFunc(d.Passed, func(c checked) bool { return c.Check == check && strings.Contains(c.Message, text) })
}

// patient is a PC, and the arguments that its doctor is run with.
type patient struct {
	t    *testing.T
	l    *lab.Lab
	pc   *lab.Host
	args []string
}

func doctorOn(t *testing.T, l *lab.Lab, pc *lab.Host, args ...string) patient {
	return patient{t, l, pc, args}
}

// diagnose also holds the exit status to the findings.
func (p patient) diagnose() (d diagnosis) {
	p.t.Helper()
	result := p.pc.WithEnv("GHOSTLAN_RESOLVERS=").Ghostlan(append([]string{"doctor"}, p.args...)...)
	if err := json.Unmarshal([]byte(result.Stdout), &d); err != nil || d.Passed == nil {
		p.t.Fatalf("%v: %v", err, result)
	}
	want := 0
	if slices.ContainsFunc(d.Findings, func(f finding) bool { return f.Severity == "broken" }) {
		want = 1
	}
	if result.ExitCode != want {
		p.t.Fatalf("want exit status %d from %v", want, result)
	}
	return d
}

// finds waits for a finding that has the texts in its message or its fix, and for no other.
func (p patient) finds(severity, code string, texts ...string) (found finding) {
	p.t.Helper()
	p.l.Eventually(p.pc.Name()+"'s doctor finds only "+code, func() bool {
		findings := p.diagnose().Findings
		if len(findings) != 1 {
			return false
		}
		found = findings[0]
		missing := func(text string) bool { return !strings.Contains(found.Message+" "+found.Fix, text) }
		return found.Code == code && found.Severity == severity && found.Fix != "" && !slices.ContainsFunc(texts, missing)
	})
	return found
}

// recovers waits until there is no finding.
func (p patient) recovers() (d diagnosis) {
	p.t.Helper()
	p.l.Eventually(p.pc.Name()+"'s doctor finds nothing", func() bool {
		d = p.diagnose()
		return len(d.Findings) == 0
	})
	return d
}

// isHealthy allows no finding even once. It waits until the named checks have passed.
func (p patient) isHealthy(checks ...string) (d diagnosis) {
	p.t.Helper()
	p.l.Eventually(p.pc.Name()+" passes "+strings.Join(checks, ", "), func() bool {
		if d = p.diagnose(); len(d.Findings) > 0 {
			p.t.Fatalf("%s: false alarm: %+v", p.pc.Name(), d.Findings)
		}
		return !slices.ContainsFunc(checks, func(check string) bool { return !d.passed(check, "") })
	})
	return d
}

// keepSending repeats a datagram, as a game does that gets no answer, until stop or the test's end.
func keepSending(t *testing.T, socket *lab.Socket, size int, to ...netip.AddrPort) (stop func()) {
	done := make(chan struct{})
	var sending sync.WaitGroup
	sending.Go(func() {
		for count := range 1200 {
			payload := make([]byte, size)
			payload[0] = byte(count) // discovery drops what looks like a copy
			for _, address := range to {
				_, _ = socket.WriteToUDPAddrPort(payload, address) // some of the staged faults refuse it
			}
			select {
			case <-done:
				return
			case <-time.After(100 * time.Millisecond):
			}
		}
	})
	stop = sync.OnceFunc(func() {
		close(done)
		sending.Wait()
	})
	t.Cleanup(stop)
	return stop
}

func toEveryone(port uint16) netip.AddrPort {
	return netip.AddrPortFrom(netip.AddrFrom4([4]byte{255, 255, 255, 255}), port)
}

// doctorsRoom is a room of alice and bob, with their doctors.
type doctorsRoom struct {
	l                  *lab.Lab
	relay              *lab.Relay
	alice, bob         member
	alicesDoc, bobsDoc patient
}

// newDoctorsRoom makes an open room for the flag --open. The flags are alice's.
func newDoctorsRoom(t *testing.T, flags ...string) (r doctorsRoom) {
	r.l = lab.New(t)
	r.relay, r.alice.Host, r.bob.Host = r.l.Host("relay").StartRelay(), r.l.Player("alice"), r.l.Player("bob")
	r.alice.joined = r.alice.HostRoom(append([]string{"--relay", r.relay.Address(), "--port-mapping=false"}, flags...)...)
	r.bob.joined = r.bob.ConnectInvite(r.alice.joined.Invite, "--port-mapping=false")
	r.alice.WaitForPeers(1)
	r.bob.WaitForPeers(1)
	r.alicesDoc, r.bobsDoc = doctorOn(t, r.l, r.alice.Host), doctorOn(t, r.l, r.bob.Host)
	return r
}

func onBothKindsOfRoom(t *testing.T, test func(*testing.T, doctorsRoom)) {
	for name, flags := range map[string][]string{"private": nil, "open": {"--open"}} {
		t.Run(name, func(t *testing.T) {
			t.Parallel()
			test(t, newDoctorsRoom(t, flags...))
		})
	}
}
