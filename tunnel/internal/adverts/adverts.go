// Package adverts lets games find each other by mDNS and SSDP, and keeps all else of those protocols
// out of a room. No message crosses as it came: it is read, and written anew with only what is a game's.
// Sender and receiver do the same, so a member's altered daemon gains nothing. It does no I/O.
package adverts

import (
	"net/netip"
	"regexp"
	"slices"
	"strings"
	"sync"
	"time"

	"github.com/miekg/dns"

	"github.com/ghostlan/ghostlan/internal/pace"
	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// The protocols, by their ports.
const (
	MDNS = 5353
	SSDP = 1900
)

// The reasons for a drop, besides those of Message.Vet.
const (
	// Unreadable is said of what is not of the protocol at all.
	Unreadable  = "malformed"
	StaysHome   = "stays_home"
	duplicate   = "duplicate"
	rateLimited = "rate_limited"
)

const (
	// Fifty messages a second are read from each member, and as many for each.
	messageCost, messageBurst = time.Second / 50, 2 * time.Second
	// A member's name is its own for as long as others may cache its records, and this PC's for as long as its home may.
	membersClaim, ownClaim = recordTTL * time.Second, 75 * time.Minute
	maxAdverts             = 32 // for each PC
)

// Message is a datagram of either protocol.
type Message struct {
	Now      time.Duration
	Protocol uint16
	Payload  []byte
	// From is the sender's room address, and Self this PC's. To is a member or a group.
	From, To, Self   netip.Addr
	FromPort, ToPort uint16
	Six              bool
	Homes            []netip.Addr
	// Vet says why a port of this PC's is not a game's, or "". Wait is what it says when it cannot yet tell.
	Vet  func(ports.Port) (drop string)
	Wait string
}

func (m *Message) isOwn() bool { return m.From == m.Self }

// advert is a game that some PC has told of: an mDNS instance, or an SSDP USN.
type advert struct {
	owner netip.Addr
	// until is when the name is free again. The advert outlasts that, since a goodbye comes by several ways.
	until time.Duration
	port  ports.Port
	// These are for mDNS.
	name, kind string
	subtypes   []string
	text       *dns.TXT
	six        bool
}

// Filter serves one room. Its zero value is ready, and any goroutine may use it.
type Filter struct {
	searchers [256]searchers

	mu            sync.Mutex
	read, readFor [256]pace.Meter
	adverts       map[string]*advert // by name, in lower case
	// answered is the last one-shot query that was answered from memory.
	answered oneShot
}

// Pass returns what is to cross in place of a message, or why nothing is. reply, if not nil, is for a member who has asked.
func (f *Filter) Pass(m *Message) (payload, reply []byte, drop string) {
	f.mu.Lock()
	defer f.mu.Unlock()
	meter := &f.read[subnet.Number(m.From)]
	if m.isOwn() && subnet.IsMember(m.To) {
		meter = &f.readFor[subnet.Number(m.To)] // or one member's searches could silence this PC for all
	}
	if !meter.Take(m.Now, messageCost, messageBurst) {
		return nil, nil, rateLimited
	}
	if m.FromPort == 0 || m.FromPort == MDNS+SSDP-m.Protocol {
		return nil, nil, StaysHome // an answer to that port would not be taken for this protocol's
	}
	if m.Protocol == MDNS {
		payload, reply, drop = f.passMDNS(m)
	} else {
		payload, drop = f.passSSDP(m)
	}
	return payload, reply, drop
}

// claim notes that the sender has a game of that name on a port. It returns nil if it has not, or if the name is another's.
func (f *Filter) claim(m *Message, name string, port ports.Port) (_ *advert, drop string) {
	if port.Number == 0 || ports.IsService(port) || ports.IsDevelopers(port) {
		return nil, StaysHome
	}
	key, lifetime := strings.ToLower(name), membersClaim
	a := f.adverts[key]
	if m.isOwn() {
		if drop, lifetime = m.Vet(port), ownClaim; drop != "" {
			return nil, drop
		}
	} else if a != nil && a.owner != m.From && m.Now < a.until {
		// This PC's game may have quit without a goodbye.
		if a.owner != m.Self || slices.Contains([]string{"", m.Wait}, m.Vet(a.port)) {
			return nil, StaysHome
		}
	}
	if a == nil || a.owner != m.From {
		a = f.add(key, m.From)
	}
	a.port, a.until = port, m.Now+lifetime
	return a, ""
}

func (f *Filter) add(key string, owner netip.Addr) *advert {
	count, oldest := 0, ""
	for k, a := range f.adverts {
		if a.owner == owner {
			if count++; count == 1 || a.until < f.adverts[oldest].until {
				oldest = k
			}
		}
	}
	if count >= maxAdverts {
		delete(f.adverts, oldest)
	}
	if f.adverts == nil {
		f.adverts = map[string]*advert{}
	}
	f.adverts[key] = &advert{owner: owner}
	return f.adverts[key]
}

// known returns the sender's advert of that name, or nil.
func (f *Filter) known(m *Message, name string) *advert {
	if a := f.adverts[strings.ToLower(name)]; a != nil && a.owner == m.From {
		return a
	}
	return nil
}

// hostName stands for the name of a member's PC.
func hostName(member netip.Addr) string {
	return "ghostlan-" + strings.ReplaceAll(member.String(), ".", "-") + ".local"
}

// memberNamed undoes hostName, for a name that ends in a dot.
func memberNamed(name string) netip.Addr {
	member, _ := netip.ParseAddr(strings.ReplaceAll(strings.TrimSuffix(strings.TrimPrefix(name, "ghostlan-"), ".local."), "-", "."))
	return member
}

// isReflected reports whether a program here repeats a member's record, which would open the port that it names.
func (m *Message) isReflected(host netip.Addr) bool {
	return m.isOwn() && subnet.Holds(host) && subnet.Four(host) != m.Self
}

var places = regexp.MustCompile(`(?i)[\w-]+\.local\b|\b\d+(\.\d+){3}\b|\b[23f][0-9a-f]{3}(:[0-9a-f]{0,4}){2,7}(%[\w.-]+)?`)

// respell makes the addresses and host names in a text the sender's. An IPv4 address that is
// neither private nor this PC's stays, since a version number looks the same.
func (m *Message) respell(text string) string {
	return places.ReplaceAllStringFunc(text, func(place string) string {
		switch addr, _ := netip.ParseAddr(place); {
		case strings.HasSuffix(strings.ToLower(place), ".local"):
			return hostName(m.From)
		case addr.Is6() && !addr.IsMulticast():
			return subnet.Six(m.From).String()
		case addr.IsPrivate() || addr.IsLinkLocalUnicast() || addr.IsLoopback() || slices.Contains(m.Homes, addr):
			return m.From.String()
		}
		return place
	})
}
