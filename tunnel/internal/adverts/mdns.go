package adverts

import (
	"maps"
	"net/netip"
	"slices"
	"strings"
	"time"

	"github.com/miekg/dns"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	everyKind = "_services._dns-sd._udp.local."
	// RFC 6762 gives these, in seconds. A one-shot query is one from another port than mDNS's.
	recordTTL, oneShotTTL = 120, 10
	cacheFlush            = 1 << 15

	maxMessage  = 1400
	maxSubtypes = 4
	// No more than this many questions or records are read: honest ones fill a packet sooner.
	maxRecords = 64
)

type oneShot struct {
	asker  netip.AddrPort
	answer string
	second time.Duration
}

func (f *Filter) passMDNS(m *Message) (payload, reply []byte, drop string) {
	var msg dns.Msg
	if msg.Unpack(m.Payload) != nil || msg.Opcode != dns.OpcodeQuery || msg.Rcode != dns.RcodeSuccess {
		return nil, nil, Unreadable
	}
	msg.Question = msg.Question[:min(len(msg.Question), maxRecords)]
	msg.Question = slices.DeleteFunc(msg.Question, func(q dns.Question) bool { return !f.mayAsk(m, q.Name) })
	if msg.Response {
		payload, drop = f.passAnswer(m, &msg)
		return payload, nil, drop
	}
	if len(msg.Question) == 0 || m.ToPort != MDNS || m.FromPort != MDNS && !f.searchersOf(m.From).note(m.Now, m.FromPort, MDNS) {
		return nil, nil, StaysHome
	}
	if !m.isOwn() {
		if reply, drop = f.answer(m, &msg); drop != "" {
			return nil, nil, drop
		}
	}
	// Known answers, and the records of a probe, tell of the home.
	payload, drop = pack(&dns.Msg{MsgHdr: dns.MsgHdr{Id: msg.Id}, Question: msg.Question, Compress: true})
	return payload, reply, drop
}

// mayAsk lets only the names of types cross, and names that the room has heard already.
func (f *Filter) mayAsk(m *Message, name string) bool {
	name = strings.ToLower(name)
	if s, ok := parseService(name); ok {
		// This PC asks for its own name only to probe for it.
		a := f.adverts[name]
		return !s.instance || a != nil && (a.owner != m.From || m.ToPort != MDNS)
	}
	member := memberNamed(name)
	return name == everyKind || subnet.IsMember(member) && name == hostName(member)+"."
}

// told is what an answer is to hold.
type told struct {
	games []*advert
	// kinds asks for the list of the games' types, and host for the PC's addresses even with no game.
	kinds, host bool
}

func (t *told) add(a *advert) {
	if a != nil && a.kind != "" && !slices.Contains(t.games, a) {
		t.games = append(t.games, a)
	}
}

func (f *Filter) passAnswer(m *Message, msg *dns.Msg) (payload []byte, drop string) {
	var t told
	records := slices.Concat(msg.Answer, msg.Extra)
	records = records[:min(len(records), maxRecords)]
	six := m.Six || slices.ContainsFunc(records, func(r dns.RR) bool { return r.Header().Rrtype == dns.TypeAAAA })
	for _, record := range records {
		srv, isSRV := record.(*dns.SRV)
		if s, ok := parseService(record.Header().Name); isSRV && ok && s.instance && srv.Hdr.Ttl > 0 && !m.isReflected(memberNamed(srv.Target)) {
			if a, why := f.claim(m, srv.Hdr.Name, ports.Port{TCP: s.tcp, Number: srv.Port}); a != nil {
				a.name, a.kind, a.six = srv.Hdr.Name, s.kind, a.six || six
				t.add(a)
			} else if why == m.Wait {
				drop = why // the loop goes on, so that one round answers for every port
			}
		}
	}
	if drop != "" {
		return nil, drop
	}
	for _, record := range records {
		f.learn(m, record, &t)
	}
	payload, drop = t.write(m.Now, m.From, msg, m.ToPort)
	if m.isOwn() && f.answered == (oneShot{netip.AddrPortFrom(m.To, m.ToPort), string(payload), m.Now / time.Second}) {
		return nil, duplicate
	}
	return payload, drop
}

// learn takes a record other than a live SRV, if it is about a game of the sender's.
func (f *Filter) learn(m *Message, record dns.RR, t *told) {
	header := record.Header()
	a, ends := f.known(m, header.Name), header.Ttl == 0
	switch r := record.(type) {
	case *dns.A:
		t.host = t.host || !ends && strings.EqualFold(header.Name, hostName(m.From)+".")
	case *dns.SRV:
		if a != nil && r.Port != a.port.Number {
			return // the game has moved, or this port was refused
		}
	case *dns.TXT:
		if a == nil || ends { // a text that has ended has only changed
			return
		}
		for i := range r.Txt {
			r.Txt[i] = m.respell(r.Txt[i])
		}
		a.text = r
	case *dns.PTR:
		t.kinds = t.kinds || strings.EqualFold(header.Name, everyKind)
		s, ok := parseService(header.Name)
		if a = f.known(m, r.Ptr); a == nil || !ok || s.instance || !strings.EqualFold(s.kind, a.kind) {
			return
		}
		if s.isSubtype {
			a.subtypes = slices.DeleteFunc(a.subtypes, func(name string) bool { return name == header.Name })
			if !ends && len(a.subtypes) < maxSubtypes {
				a.subtypes = append(a.subtypes, header.Name)
			}
			ends = false
		}
	}
	if a != nil && ends {
		a.until = 0
	}
	// What has merely lapsed is no goodbye.
	if a != nil && (ends || m.Now < a.until) {
		t.add(a)
	}
}

// answer speaks for this PC's games from memory. No responder knows the room's name for
// this PC, and Avahi does not listen on a TUN adapter at all.
func (f *Filter) answer(m *Message, query *dns.Msg) (reply []byte, drop string) {
	var t told
	asks := func(name string) bool {
		return slices.ContainsFunc(query.Question, func(q dns.Question) bool { return strings.EqualFold(q.Name, name) })
	}
	t.kinds, t.host = asks(everyKind), asks(hostName(m.Self)+".")
	for _, key := range slices.Sorted(maps.Keys(f.adverts)) {
		a := f.adverts[key]
		if a.owner == m.Self && m.Now < a.until && (t.kinds || asks(a.kind) || asks(a.name) || slices.ContainsFunc(a.subtypes, asks)) {
			if why := m.Vet(a.port); why == "" {
				a.until = m.Now + ownClaim
				t.add(a)
			} else if why == m.Wait {
				drop = why
			}
		}
	}
	if reply, _ = t.write(m.Now, m.Self, query, m.FromPort); reply != nil && m.FromPort != MDNS {
		f.answered = oneShot{netip.AddrPortFrom(m.From, m.FromPort), string(reply), m.Now / time.Second}
	}
	return reply, drop
}

// write tells all of each game, whatever part was heard, so that the receiver can judge it with no memory.
func (t *told) write(now time.Duration, owner netip.Addr, about *dns.Msg, toPort uint16) (payload []byte, drop string) {
	msg := dns.Msg{MsgHdr: dns.MsgHdr{Response: true, Authoritative: true}, Compress: true}
	ttl, unique := uint32(recordTTL), uint16(dns.ClassINET|cacheFlush)
	if toPort != MDNS {
		msg.Id, msg.Question, ttl, unique = about.Id, about.Question, oneShotTTL, dns.ClassINET
	}
	host := hostName(owner) + "."
	if t.host || slices.ContainsFunc(t.games, func(a *advert) bool { return now < a.until }) {
		msg.Extra = append(msg.Extra, &dns.A{Hdr: dns.RR_Header{Name: host, Rrtype: dns.TypeA, Class: unique, Ttl: ttl}, A: owner.AsSlice()})
	}
	if slices.ContainsFunc(t.games, func(a *advert) bool { return a.six && now < a.until }) {
		msg.Extra = append(msg.Extra, &dns.AAAA{Hdr: dns.RR_Header{Name: host, Rrtype: dns.TypeAAAA, Class: unique, Ttl: ttl}, AAAA: subnet.Six(owner).AsSlice()})
	}
	for _, a := range t.games {
		before, ttl := msg.Answer, ttl
		if now >= a.until {
			ttl = 0
		}
		if msg.Answer = append(msg.Answer, a.records(host, unique, ttl, t.kinds)...); msg.Len() > maxMessage {
			msg.Answer = before
		}
	}
	if len(msg.Answer) == 0 {
		if !t.host {
			return nil, StaysHome
		}
		msg.Answer, msg.Extra = msg.Extra, nil
	}
	return pack(&msg)
}

func (a *advert) records(host string, unique uint16, ttl uint32, listed bool) (records []dns.RR) {
	point := func(from, to string) {
		records = append(records, &dns.PTR{Hdr: dns.RR_Header{Name: from, Rrtype: dns.TypePTR, Class: dns.ClassINET, Ttl: ttl}, Ptr: to})
	}
	if listed && ttl > 0 { // another PC may still have the type
		point(everyKind, a.kind)
	}
	for _, name := range append([]string{a.kind}, a.subtypes...) {
		point(name, a.name)
	}
	records = append(records, &dns.SRV{Hdr: dns.RR_Header{Name: a.name, Rrtype: dns.TypeSRV, Class: unique, Ttl: ttl}, Port: a.port.Number, Target: host})
	if a.text != nil {
		records = append(records, &dns.TXT{Hdr: dns.RR_Header{Name: a.name, Rrtype: dns.TypeTXT, Class: unique, Ttl: ttl}, Txt: a.text.Txt})
	}
	return records
}

func pack(msg *dns.Msg) (payload []byte, drop string) {
	payload, err := msg.Pack()
	if err != nil || len(payload) > maxMessage {
		return nil, StaysHome
	}
	return payload, ""
}
