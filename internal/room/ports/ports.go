// Package ports holds sets of ports, and what is known of their numbers: which
// are games', which are services', and which developers' tools use.
package ports

import (
	"fmt"
	"strconv"
	"strings"
	"sync"

	"github.com/ghostlan/ghostlan/internal/fault"
)

// Port is a protocol and a number.
type Port struct {
	TCP    bool
	Number uint16
}

// FirstClientPort is where Linux begins to give clients their ports, so that any program may land on a game's. Windows begins higher.
const FirstClientPort = 32768

// TCP returns that TCP port.
func TCP(number uint16) Port { return Port{TCP: true, Number: number} }

// UDP returns that UDP port.
func UDP(number uint16) Port { return Port{Number: number} }

// Protocol is "tcp" or "udp".
func (p Port) Protocol() string {
	if p.TCP {
		return "tcp"
	}
	return "udp"
}

// String spells the port as an item of allow.
func (p Port) String() string { return fmt.Sprintf("%d/%s", p.Number, p.Protocol()) }

// Set has a bit for each port. Its zero value is empty.
type Set struct{ tcp, udp [1 << 16 / 64]uint64 }

// Parse returns the set of the items, which have the form PORT[-PORT][/tcp|/udp].
func Parse(items []string) (*Set, error) {
	s := &Set{}
	if err := eachPort(items, s.add); err != nil {
		return nil, err
	}
	return s, nil
}

func eachPort(items []string, add func(number uint16, tcp, udp bool)) error {
	for _, item := range items {
		numbers, protocol, hasProtocol := strings.Cut(item, "/")
		first, last, ok := parseRange(numbers)
		if !ok || hasProtocol && protocol != "tcp" && protocol != "udp" {
			return fault.Newf(fault.BadUsage, "%q is not a port or a range", item).Fix("write 445, 445/tcp or 6000-6010/udp, from 1 to 65535")
		}
		for number := first; number <= last; number++ {
			add(uint16(number), protocol != "udp", protocol != "tcp")
		}
	}
	return nil
}

// Fill adds the ports that fit.
func (s *Set) Fill(fits func(Port) bool) {
	for number := range 1 << 16 {
		s.add(uint16(number), fits(TCP(uint16(number))), fits(UDP(uint16(number))))
	}
}

func (s *Set) add(number uint16, tcp, udp bool) {
	if tcp {
		s.tcp[number/64] |= 1 << (number % 64)
	}
	if udp {
		s.udp[number/64] |= 1 << (number % 64)
	}
}

// Has reports whether the port is in the set.
func (s *Set) Has(p Port) bool {
	bits := &s.udp
	if p.TCP {
		bits = &s.tcp
	}
	return bits[p.Number/64]>>(p.Number%64)&1 != 0
}

func parseRange(text string) (first, last uint64, ok bool) {
	from, to, isRange := strings.Cut(text, "-")
	if !isRange {
		to = from
	}
	first, firstErr := strconv.ParseUint(from, 10, 16)
	last, lastErr := strconv.ParseUint(to, 10, 16)
	return first, last, firstErr == nil && lastErr == nil && first != 0 && first <= last
}

// lazily returns a function that makes a set of the project's own items when it is first needed.
func lazily(items func() []string) func() *Set {
	return sync.OnceValue(func() *Set {
		s, err := Parse(items())
		if err != nil {
			panic(err)
		}
		return s
	})
}
