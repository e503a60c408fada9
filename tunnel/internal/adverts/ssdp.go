package adverts

import (
	"bufio"
	"cmp"
	"net/netip"
	"net/textproto"
	"regexp"
	"strconv"
	"strings"

	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	search, notify, found = "M-SEARCH * HTTP/1.1", "NOTIFY * HTTP/1.1", "HTTP/1.1 200 OK"
	// maxWait is UPnP's limit on a search's MX, in seconds.
	maxWait = 5
)

var (
	// Games write a location with a scheme of their own, or with none.
	location = regexp.MustCompile(`^([a-zA-Z][\w+.-]*://)?(\[[^\]/]*\]|[\w.-]+):(\d+)(/\S*)?$`)
	urlHost  = regexp.MustCompile(`://([^/\s]*@)?(\[[^\]/]*\]|[^/:\s">]*)`)
)

func (f *Filter) passSSDP(m *Message) (payload []byte, drop string) {
	// This is the reader of net/http, whose own would take Host away. Some games leave out the last, empty line.
	reader := textproto.NewReader(bufio.NewReader(strings.NewReader(string(m.Payload) + "\r\n\r\n")))
	start, _ := reader.ReadLine()
	header, err := reader.ReadMIMEHeader()
	if err != nil || start != search && start != notify && !strings.EqualFold(start, found) {
		if strings.Contains(strings.ToUpper(start), "HTTP/") {
			return nil, StaysHome // a device's careless answer must not pass for another protocol
		}
		return nil, Unreadable
	}
	kind := header.Get("ST")
	if start == notify {
		kind = header.Get("NT")
	}
	// A device's bare UUID does not say what it is.
	isGames := kind != "" && !strings.HasPrefix(strings.ToLower(kind), "uuid:") && !namesOtherSSDP(string(m.Payload))
	switch {
	case start == search:
		drop = f.noteSearch(m, header, isGames)
	case !isGames, m.ToPort != SSDP && !m.isOwn() && f.searchersOf(m.Self).protocol(m.Now, m.ToPort) != SSDP:
		drop = StaysHome
	default:
		drop = f.noteDevice(m, header, kind)
	}
	if drop != "" {
		return nil, drop
	}
	return m.writeSSDP(start, header)
}

func (f *Filter) noteSearch(m *Message, header textproto.MIMEHeader, isGames bool) (drop string) {
	searchers := f.searchersOf(m.From)
	if !isGames && m.isOwn() && searchers.protocol(m.Now, m.FromPort) != SSDP {
		searchers.note(m.Now, m.FromPort, unanswerable)
	}
	if !isGames || m.ToPort != SSDP || !searchers.note(m.Now, m.FromPort, SSDP) {
		return StaysHome
	}
	if wait, err := strconv.ParseUint(header.Get("MX"), 10, 8); err != nil || wait > maxWait {
		header.Set("MX", strconv.Itoa(maxWait))
	}
	header.Del("Location")
	return ""
}

func (f *Filter) noteDevice(m *Message, header textproto.MIMEHeader, kind string) (drop string) {
	name := "ssdp " + cmp.Or(header.Get("USN"), m.From.String()+kind)
	if a := f.known(m, name); a != nil && header.Get("NTS") == "ssdp:byebye" {
		a.until = 0
		header.Del("Location")
		return ""
	}
	parts := location.FindStringSubmatch(header.Get("Location"))
	if parts == nil {
		return StaysHome
	}
	number, err := strconv.ParseUint(parts[3], 10, 16)
	if host, _ := netip.ParseAddr(strings.Trim(parts[2], "[]")); err != nil || m.isReflected(host) {
		return StaysHome
	}
	_, drop = f.claim(m, name, ports.TCP(uint16(number)))
	if drop != "" && drop != m.Wait && !strings.HasPrefix(strings.ToLower(parts[1]), "http") {
		_, drop = f.claim(m, name, ports.UDP(uint16(number)))
	}
	header.Set("Location", parts[1]+m.urlHost(parts[2])+":"+parts[3]+parts[4])
	return drop
}

// urlHost returns the sender's address, in the version of a URL's host.
func (m *Message) urlHost(old string) string {
	if strings.HasSuffix(old, "]") {
		return "[" + subnet.Six(m.From).String() + "]"
	}
	return m.From.String()
}

// writeSSDP keeps the order and the spelling of the names, on which games' own parsers depend.
// Each is written once, so that no parser can find another value than the one that was judged.
func (m *Message) writeSSDP(start string, header textproto.MIMEHeader) (payload []byte, drop string) {
	payload = []byte(start + "\r\n")
	for line := range strings.Lines(string(m.Payload)) {
		name, _, _ := strings.Cut(line, ":")
		if values := header.Values(name); len(values) > 0 && !strings.Contains(name, " ") {
			value := urlHost.ReplaceAllStringFunc(m.respell(values[0]), func(old string) string { return "://" + m.urlHost(old) })
			payload = append(payload, strings.TrimSpace(name+": "+value)+"\r\n"...)
			header.Del(name)
		}
	}
	if payload = append(payload, "\r\n"...); len(payload) > maxMessage {
		return nil, StaysHome
	}
	return payload, ""
}
