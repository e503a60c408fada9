// Package hostport parses HOST[:PORT] as people type it.
package hostport

import (
	"fmt"
	"net"
	"net/netip"
	"slices"
	"strconv"
	"strings"

	"golang.org/x/net/idna"

	"github.com/ghostlan/ghostlan/internal/fault"
)

const (
	maxNameLength  = 253
	maxLabelLength = 63
)

// Endpoint is a host and a port. Host is a numeric address in its usual form,
// or a lower-case ASCII name.
type Endpoint struct {
	Host string
	Port uint16
}

// Parse reads a name, an IPv4 address or an IPv6 address, with or without a
// port. It never asks a resolver.
func Parse(text string, defaultPort uint16) (Endpoint, error) {
	text = strings.TrimSpace(text)
	if strings.Contains(text, "/") {
		return Endpoint{}, fault.Newf(fault.BadUsage, "%q is not HOST[:PORT]", text).Fix("leave out any scheme and path")
	}
	host, port := text, defaultPort
	if inner, ok := strings.CutPrefix(text, "["); ok && strings.HasSuffix(inner, "]") {
		host = strings.TrimSuffix(inner, "]")
	} else if before, after, err := net.SplitHostPort(text); err == nil {
		number, err := strconv.ParseUint(after, 10, 16)
		if err != nil || number == 0 {
			return Endpoint{}, fault.Newf(fault.BadUsage, "%q has the port %q", text, after).Fix("use a number from 1 to 65535")
		}
		host, port = before, uint16(number)
	}
	host, err := normalise(host)
	if err != nil {
		return Endpoint{}, fmt.Errorf("%q %w", text, err)
	}
	return Endpoint{Host: host, Port: port}, nil
}

// ParseNumeric is Parse for places where a name will not do.
func ParseNumeric(text string, defaultPort uint16) (netip.AddrPort, error) {
	endpoint, err := Parse(text, defaultPort)
	if err != nil {
		return netip.AddrPort{}, err
	}
	addr, ok := endpoint.Numeric()
	if !ok {
		return netip.AddrPort{}, fault.Newf(fault.BadUsage, "%q is a name", text).Fix("use a numeric address such as 203.0.113.7")
	}
	return addr, nil
}

// Of returns the Endpoint for a numeric address.
func Of(addr netip.AddrPort) Endpoint {
	return Endpoint{Host: addr.Addr().Unmap().String(), Port: addr.Port()}
}

// Numeric returns the address if the host is not a name.
func (e Endpoint) Numeric() (netip.AddrPort, bool) {
	addr, err := netip.ParseAddr(e.Host)
	return netip.AddrPortFrom(addr, e.Port), err == nil
}

// IsHomeName reports whether the host is a name that only a home network can know.
func (e Endpoint) IsHomeName() bool {
	_, numeric := e.Numeric()
	return !numeric && (!strings.Contains(e.Host, ".") ||
		slices.ContainsFunc([]string{".localhost", ".local", ".lan", ".home", ".home.arpa", ".internal"}, func(suffix string) bool {
			return strings.HasSuffix(e.Host, suffix)
		}))
}

func (e Endpoint) String() string {
	return net.JoinHostPort(e.Host, strconv.Itoa(int(e.Port)))
}

func normalise(host string) (string, error) {
	if host == "" {
		return "", fault.New(fault.BadUsage, "has no host").Fix("use a name or an address, as in relay.example.net:40001")
	}
	if addr, err := netip.ParseAddr(host); err == nil {
		switch addr = addr.Unmap(); {
		case addr.IsUnspecified() || addr.IsMulticast():
			return "", fault.New(fault.BadUsage, "is not one machine's address").Fix("use the address that others reach it at")
		case addr.Zone() != "" && !isLabel(strings.ReplaceAll(addr.Zone(), ".", "")):
			return "", fault.New(fault.BadUsage, "has a bad interface name after %%").Fix("use one such as eth0")
		}
		return addr.String(), nil
	}
	if strings.Contains(host, ":") {
		return "", fault.New(fault.BadUsage, "is not an IPv6 address").Fix("write it as 2001:db8::7, or with a port as [2001:db8::7]:40001")
	}
	profile := idna.New(idna.MapForLookup(), idna.StrictDomainName(false), idna.CheckHyphens(false))
	name, err := profile.ToASCII(host)
	if err == nil {
		// idna encodes some text, such as invalid UTF-8, into a name that it then refuses.
		_, err = profile.ToASCII(name)
	}
	name = strings.TrimSuffix(name, ".")
	labels := strings.Split(name, ".")
	valid := err == nil && len(name) <= maxNameLength
	for _, label := range labels {
		valid = valid && isLabel(label)
	}
	if !valid {
		return "", fault.New(fault.BadUsage, "is not a host name").Fix("use letters, digits, hyphens and dots")
	}
	// No top-level domain is a number, so this is a mistyped address.
	if strings.Trim(labels[len(labels)-1], "0123456789") == "" {
		return "", fault.New(fault.BadUsage, "is not an IPv4 address").Fix("write four numbers from 0 to 255, without leading zeros")
	}
	return name, nil
}

func isLabel(label string) bool {
	const allowed = "abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ0123456789-_"
	return label != "" && len(label) <= maxLabelLength && strings.Trim(label, allowed) == ""
}

// MaxList bounds ParseList.
const MaxList = 8

// ParseList reads one endpoint, or several between commas, and leaves out repeats.
func ParseList(text string, defaultPort uint16) (list []Endpoint, err error) {
	for item := range strings.SplitSeq(strings.TrimRight(text, ", "), ",") {
		endpoint, err := Parse(strings.TrimSpace(item), defaultPort)
		if err != nil {
			return nil, err
		}
		if !slices.Contains(list, endpoint) {
			list = append(list, endpoint)
		}
		if len(list) > MaxList {
			return nil, fmt.Errorf("has more than %d entries: give them SRV records under one name", MaxList)
		}
	}
	return list, nil
}

// Join undoes ParseList.
func Join(list []Endpoint) string {
	texts := make([]string, len(list))
	for i, endpoint := range list {
		texts[i] = endpoint.String()
	}
	return strings.Join(texts, ",")
}
