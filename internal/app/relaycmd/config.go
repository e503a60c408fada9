package relaycmd

import (
	"errors"
	"fmt"
	"net"
	"net/netip"
	"strconv"
	"strings"

	"github.com/spf13/pflag"

	"github.com/ghostlan/ghostlan/internal/relay"
)

const (
	configVersion  = 1
	defaultMetrics = "127.0.0.1:9401"
	off            = "off"

	keyStrict    = "strict"
	keyToken     = "token"
	keyTokenFile = "token_file"

	// Someone who sees a join can guess at the token offline, and it must fit an invite.
	minTokenLength = 16
	maxTokenLength = 64

	maxCount = 1 << 20
	maxRate  = 1<<31 - 1
	maxCores = 256
)

// startup holds the keys that a reload cannot change.
type startup struct {
	Listen    string
	Cores     int
	TLSListen string
	TLSCert   string
	TLSKey    string
	Metrics   string
}

// settings are the keys of the config file.
type settings struct {
	startup
	relay          relay.Settings
	tlsConnections int
	verbose        bool
	// metricsChosen is set if the operator named the address, and so needs it.
	metricsChosen bool
}

// number describes a numeric key.
type number struct {
	key                string
	value              *int
	standard, from, to int
	usage              string
}

func (d *draft) numbers() []number {
	s, usual := &d.relay, relay.DefaultSettings()
	return []number{
		{"cores", &d.Cores, 0, 0, maxCores, "cores to forward on (default all)"},
		{"max_members", &s.MaxMembers, usual.MaxMembers, 1, maxCount, "most members"},
		{"max_plain_members", &s.MaxPlainMembers, usual.MaxPlainMembers, 0, maxCount, "most members that are games speaking protocol v5 themselves"},
		{"max_members_per_address", &s.MaxMembersPerAddress, usual.MaxMembersPerAddress, 1, maxCount, "most members at one IPv4 address or IPv6 /64"},
		{"max_rooms", &s.MaxRooms, usual.MaxRooms, 1, maxCount, "most rooms"},
		{"max_tls_connections", &d.tlsConnections, 2048, 1, maxCount, "most TLS and QUIC connections"},
		{"member_packets", &s.MemberPackets, usual.MemberPackets, 10, maxRate, "packets a second forwarded for one member"},
		{"member_bytes", &s.MemberBytes, usual.MemberBytes, 8192, maxRate, "bytes a second forwarded for one member"},
		{"address_packets", &s.AddressPackets, usual.AddressPackets, 10, maxRate, "packets a second forwarded for all members at one IPv4 address or IPv6 /64"},
		{"address_bytes", &s.AddressBytes, usual.AddressBytes, 8192, maxRate, "bytes a second forwarded for all members at one IPv4 address or IPv6 /64"},
		{"prefix_packets", &s.PrefixPackets, usual.PrefixPackets, 10, maxRate, "packets a second forwarded for all members in one IPv4 /24 or IPv6 /48"},
		{"prefix_bytes", &s.PrefixBytes, usual.PrefixBytes, 8192, maxRate, "bytes a second forwarded for all members in one IPv4 /24 or IPv6 /48"},
		{"unproven_bytes", &s.UnprovenBytes, usual.UnprovenBytes, 1024, maxRate, "half the budget for all addresses that may be forged, in bytes a second"},
		{"unproven_bytes_per_prefix", &s.UnprovenBytesPerPrefix, usual.UnprovenBytesPerPrefix, 1024, maxRate, "half that budget for one IPv4 /24 or IPv6 /48"},
		{"unproven_bytes_per_address", &s.UnprovenBytesPerAddress, usual.UnprovenBytesPerAddress, 1024, maxRate, "half that budget for one IPv4 address or IPv6 /64"},
	}
}

// flags gives the keys their defaults, and returns flags that set them.
func (d *draft) flags() *pflag.FlagSet {
	flags := pflag.NewFlagSet("keys", pflag.ContinueOnError)
	flags.StringVar(&d.Listen, "listen", relay.DefaultListen, "UDP `address` to listen on; a port alone means every IPv4 and IPv6 address")
	flags.StringVar(&d.TLSListen, "tls-listen", "", "TCP and UDP `address` for players whose UDP is blocked, usually :443")
	flags.StringVar(&d.TLSCert, "tls-cert", "", "PEM `file` with the certificate chain (default one that the relay makes)")
	flags.StringVar(&d.TLSKey, "tls-key", "", "PEM `file` with the certificate's key")
	flags.StringVar(&d.Metrics, "metrics", defaultMetrics, "TCP `address` for /metrics and /healthz, or off")
	flags.BoolVarP(&d.verbose, "verbose", "v", false, "log each join and leave")
	flags.BoolVar(&d.relay.Strict, keyStrict, false, "rule out amplification, which shuts out games that speak plain v5")
	flags.StringVar(&d.tokenFile, flagName(keyTokenFile), "", "`file` with an access token that every player must have")
	flags.StringSliceVar(&d.bans, "ban", nil, "`addresses` or prefixes to refuse")
	for _, n := range d.numbers() {
		flags.IntVar(n.value, flagName(n.key), n.standard, n.usage)
	}
	return flags
}

func (d *draft) check() error {
	var banErr error
	d.relay.Bans, banErr = parseBans(d.bans)
	problems := []error{banErr, d.startup.check(), checkToken(d.relay.Token)}
	for _, n := range d.numbers() {
		if *n.value < n.from || *n.value > n.to {
			problems = append(problems, fmt.Errorf("%s is %d: use %d to %d", n.key, *n.value, n.from, n.to))
		}
	}
	return errors.Join(problems...)
}

func (s startup) check() error {
	_, err := relay.ParseListen(s.Listen)
	switch {
	case (s.TLSCert == "") != (s.TLSKey == ""):
		err = errors.Join(err, errors.New("tls_cert and tls_key go together: give both, or neither"))
	case s.TLSCert != "" && !enabled(s.TLSListen):
		err = errors.Join(err, errors.New("tls_cert has no use without tls_listen: set that too, as :443"))
	}
	return errors.Join(err, checkTCP("tls_listen", s.TLSListen, ":443"), checkTCP("metrics", s.Metrics, defaultMetrics))
}

func enabled(address string) bool { return address != "" && address != off }

func checkTCP(key, address, example string) error {
	if !enabled(address) {
		return nil
	}
	_, port, _ := net.SplitHostPort(address)
	if _, err := strconv.ParseUint(port, 10, 16); err != nil {
		return fmt.Errorf("%s is %q: use [ADDRESS]:PORT, as in %s, or off", key, address, example)
	}
	return nil
}

func checkToken(token string) error {
	printable := !strings.ContainsFunc(token, func(r rune) bool { return r <= ' ' || r > '~' })
	if token != "" && (!printable || len(token) < minTokenLength || len(token) > maxTokenLength) {
		return fmt.Errorf("the token must be %d to %d ASCII characters without spaces: make one with `openssl rand -hex 16`", minTokenLength, maxTokenLength)
	}
	return nil
}

func parseBans(entries []string) ([]netip.Prefix, error) {
	var bans []netip.Prefix
	for _, entry := range entries {
		prefix, err := netip.ParsePrefix(entry)
		if addr, addrErr := netip.ParseAddr(entry); addrErr == nil {
			prefix, err = addr.Prefix(addr.BitLen())
		}
		// The relay sees IPv4 addresses unmapped.
		if prefix.Addr().Is4In6() {
			prefix = netip.PrefixFrom(prefix.Addr().Unmap(), prefix.Bits()-96)
		}
		if err != nil || !prefix.IsValid() {
			return nil, fmt.Errorf("ban has %.60q: use addresses or prefixes, as in 192.0.2.7 or 2001:db8::/48", entry)
		}
		bans = append(bans, prefix)
	}
	return bans, nil
}
