package relayclient

import (
	"context"
	"net/netip"
	"slices"
	"strings"
)

// A survey gives other resolvers as long as the system's has had.
const surveyTimeout = 2 * systemPatience

// Attempt is one source of a relay's address, and how it turned out.
type Attempt struct {
	// Source and Outcome are in a player's words.
	Source, Outcome string
	// SystemDNS marks the system's resolver.
	SystemDNS bool
	// Address is where the relay answered, and is zero if it did not. RelayID is empty for a plain relay.
	Address netip.AddrPort
	RelayID string

	pending bool
}

// Works reports whether the relay answered.
func (a Attempt) Works() bool { return a.Address.IsValid() }

func (a Attempt) String() string { return a.Source + ": " + a.Outcome }

// Survey searches over UDP as a Client does, but goes on after the first answer.
// The attempt at the relay's own address or name comes first.
func Survey(ctx context.Context, relay Relay) ([]Attempt, error) {
	ctx, cancel := context.WithTimeout(ctx, surveyTimeout)
	defer cancel()
	relay.NoTLS = true
	m, err := visit(ctx, relay, func(m *machine) { m.surveying = true })
	if err != nil {
		return nil, err
	}
	return m.finder.attempts(), nil
}

// survey stops once no attempt can change.
func (m *machine) survey() {
	f, attempts := m.finder, m.finder.attempts()
	waiting := slices.ContainsFunc(attempts, func(a Attempt) bool { return a.pending })
	for _, q := range f.questions {
		if attempts[0].Works() {
			q.askAt = f.ends // no other resolver need learn the name
		} else if !q.asked {
			waiting = true
		}
	}
	if !waiting {
		m.stop(nil)
	}
}

func (f *finder) attempts() (attempts []Attempt) {
	if addr, numeric := f.relay.Numeric(); numeric {
		attempts = append(attempts, f.attempt(sourceLabels[fromNumeric], addr))
	}
	for _, q := range f.questions {
		if q.asked {
			a := f.attempt(q.who(), f.endpoints(q)...)
			a.SystemDNS, a.pending = !q.resolver.IsValid(), a.pending || q.awaited && !a.Works()
			attempts = append(attempts, a)
		}
	}
	for _, addr := range f.fallback {
		a := f.attempt(sourceLabels[fromFallback]+" "+addr.String(), addr)
		a.Outcome = strings.TrimPrefix(a.Outcome, addr.String()+" ")
		attempts = append(attempts, a)
	}
	return attempts
}

func (f *finder) attempt(source string, addrs ...netip.AddrPort) Attempt {
	a := Attempt{Source: source, Outcome: "no address"}
	for _, addr := range slices.Backward(addrs) {
		switch c := f.candidate(addr); {
		case c == nil:
		case f.accepts(c):
			return Attempt{Source: source, Outcome: "works", Address: c.addr, RelayID: c.id.String()}
		default:
			a.Outcome, a.pending = f.explainAddress(addr), a.pending || !c.extended && c.foreignKey == nil
		}
	}
	return a
}
