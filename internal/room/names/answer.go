package names

import (
	"strings"

	"github.com/miekg/dns"
)

const (
	headerSize = 12
	// maxUDPSize is the EDNS size that resolvers have settled on. It bounds
	// queries, on either transport, and UDP replies.
	maxUDPSize = 1232
)

type transport int

const (
	overUDP transport = iota
	overTCP
)

// respond returns the reply to a packet, or nil when it deserves none.
func (s *Server) respond(packet []byte, via transport) []byte {
	var query, reply dns.Msg
	err := query.Unpack(packet)
	if len(packet) < headerSize || query.Response {
		return nil
	}
	reply.SetReply(&query)

	edns := query.IsEdns0()
	switch {
	case query.Opcode != dns.OpcodeQuery:
		reply.Rcode = dns.RcodeNotImplemented
	case err != nil || len(query.Question) != 1 || countOPT(&query) > 1:
		reply.Rcode = dns.RcodeFormatError
	case edns != nil && edns.Version() != 0:
		reply.Rcode = dns.RcodeBadVers
	default:
		s.answer(query.Question[0], &reply)
	}

	limit := dns.MinMsgSize
	if edns != nil {
		reply.SetEdns0(maxUDPSize, edns.Do())
		limit = min(int(edns.UDPSize()), maxUDPSize)
	}
	if via == overTCP {
		limit = dns.MaxMsgSize
	}
	truncate(&reply, limit)
	wire, err := reply.Pack()
	if err != nil {
		return nil
	}
	return wire
}

func (s *Server) answer(question dns.Question, reply *dns.Msg) {
	name := strings.ToLower(question.Name)
	zone, ours := zoneOf(name)
	internet := question.Qclass == dns.ClassINET || question.Qclass == dns.ClassANY
	transfer := question.Qtype == dns.TypeAXFR || question.Qtype == dns.TypeIXFR
	if !ours || !internet || transfer {
		reply.Rcode = dns.RcodeRefused
		return
	}

	reply.Authoritative = true
	all := newRecords(s.table, s.gamePort, s.six)
	held, exists := all[name]
	if !exists {
		reply.Rcode = dns.RcodeNameError
	}
	for _, record := range held {
		if question.Qtype == record.Header().Rrtype || question.Qtype == dns.TypeANY {
			// Some resolvers randomise the case of a name and expect it back.
			record.Header().Name = question.Name
			reply.Answer = append(reply.Answer, record)
		}
	}
	if len(reply.Answer) == 0 {
		reply.Ns = []dns.RR{startOfAuthority(zone)}
	}
	reply.Extra = all.additionals(reply.Answer)
}

// truncate fits the reply into limit bytes. Losing only additional records is
// no reason to send the client to TCP (RFC 2181, section 9).
func truncate(reply *dns.Msg, limit int) {
	required := len(reply.Answer) + len(reply.Ns)
	reply.Truncate(limit)
	reply.Truncated = len(reply.Answer)+len(reply.Ns) < required
	reply.Compress = true
}

func countOPT(query *dns.Msg) int {
	count := 0
	for _, record := range query.Extra {
		if record.Header().Rrtype == dns.TypeOPT {
			count++
		}
	}
	return count
}
