package names

import (
	"strconv"
	"strings"

	"github.com/miekg/dns"

	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	forwardZone = members.Zone + "."
	reverseZone = members.ReverseZone + "."
	// service lists the room's members, and serviceTypes lists service (RFC 6763).
	service      = "_session._udp." + forwardZone
	serviceTypes = "_services._dns-sd._udp." + forwardZone

	// ttl, in seconds, covers negative answers too. With the member table up to
	// 1.2 s behind, a join or leave passes a cache within 3 s.
	ttl = 1

	// maxTextName bounds the display name in a TXT string, which holds 255 bytes.
	maxTextName = 64
)

// records maps each lower-case name that exists to what it holds. A name that
// exists only as the parent of others holds nothing.
type records map[string][]dns.RR

// newRecords describes a room. It is cheap enough to run for every query.
func newRecords(table *members.Table, gamePort uint16, six bool) records {
	all := records{
		"_udp." + forwardZone:         nil,
		"_dns-sd._udp." + forwardZone: nil,
		service:                       nil,
	}
	for _, zone := range []string{forwardZone, reverseZone} {
		all.add(startOfAuthority(zone))
		all.add(&dns.NS{Hdr: header(zone, dns.TypeNS), Ns: "localhost."})
	}
	all.add(&dns.PTR{Hdr: header(serviceTypes, dns.TypePTR), Ptr: service})

	for name, address := range table.Hosts() {
		all.add(&dns.A{Hdr: header(name+".", dns.TypeA), A: address.AsSlice()})
		if six {
			all.add(&dns.AAAA{Hdr: header(name+".", dns.TypeAAAA), AAAA: subnet.Six(address).AsSlice()})
		}
	}
	for _, member := range table.Snapshot() {
		if member.Label == "" {
			continue
		}
		host := member.DNSName() + "."
		reverse := strconv.Itoa(int(subnet.Number(member.Address))) + "." + reverseZone
		instance := member.Label + "." + service
		all.add(&dns.PTR{Hdr: header(reverse, dns.TypePTR), Ptr: host})
		all.add(&dns.PTR{Hdr: header(service, dns.TypePTR), Ptr: instance})
		all.add(&dns.SRV{Hdr: header(instance, dns.TypeSRV), Port: gamePort, Target: host})
		all.add(&dns.TXT{Hdr: header(instance, dns.TypeTXT), Txt: []string{
			"txtvers=1",
			"name=" + textValue(member.Name),
			"session_id=" + strconv.FormatUint(uint64(member.SessionID), 10),
		}})
	}
	return all
}

func (r records) add(record dns.RR) {
	name := record.Header().Name
	r[name] = append(r[name], record)
}

// additionals returns what a DNS-SD client would ask for next (RFC 6763, section 12).
func (r records) additionals(answers []dns.RR) []dns.RR {
	var extra []dns.RR
	for _, answer := range answers {
		switch record := answer.(type) {
		case *dns.SRV:
			extra = append(extra, r[record.Target]...)
		case *dns.PTR:
			if strings.HasSuffix(record.Ptr, "."+service) {
				instance := r[record.Ptr]
				extra = append(extra, instance...)
				extra = append(extra, r.additionals(instance)...)
			}
		}
	}
	return extra
}

// zoneOf returns the zone of ours that holds name.
func zoneOf(name string) (string, bool) {
	for _, zone := range []string{forwardZone, reverseZone} {
		if dns.IsSubDomain(zone, name) {
			return zone, true
		}
	}
	return "", false
}

// startOfAuthority matters only for its TTLs: nobody transfers these zones. The
// other values are those that RFC 6303 gives for locally served zones.
func startOfAuthority(zone string) *dns.SOA {
	return &dns.SOA{
		Hdr: header(zone, dns.TypeSOA), Ns: "localhost.", Mbox: "nobody.invalid.",
		Serial: 1, Refresh: 3600, Retry: 1200, Expire: 604800, Minttl: ttl,
	}
}

func header(name string, recordType uint16) dns.RR_Header {
	return dns.RR_Header{Name: name, Rrtype: recordType, Class: dns.ClassINET, Ttl: ttl}
}

// textValue makes a display name printable and short, and escapes it:
// miekg/dns reads a backslash in a TXT string as a zone file would.
func textValue(name string) string {
	name = safetext.Clean(name)
	if len(name) > maxTextName {
		name = strings.ToValidUTF8(name[:maxTextName], "")
	}
	return strings.ReplaceAll(name, `\`, `\\`)
}
