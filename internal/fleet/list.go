package fleet

import (
	"cmp"
	"context"
	"errors"
	"net"
	"net/netip"
	"slices"
	"strings"
	"time"

	"golang.org/x/sync/errgroup"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/hostport"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const (
	lookupTimeout = 3 * time.Second
	lookupsAtOnce = 16
)

// resolverAt returns the system's for the zero AddrPort.
func resolverAt(server netip.AddrPort) *net.Resolver {
	if !server.IsValid() {
		return net.DefaultResolver
	}
	return &net.Resolver{PreferGo: true, Dial: func(ctx context.Context, network, _ string) (net.Conn, error) {
		return new(net.Dialer).DialContext(ctx, network, server.String())
	}}
}

// mayHaveRecords is false for a name with a port of its own, which SRV records would contradict.
func mayHaveRecords(name hostport.Endpoint) bool {
	_, numeric := name.Numeric()
	return !numeric && name.Port == ghost.DefaultPort && name.Host != "localhost"
}

// lookUp returns the relays that some names stand for, or nil for one name that has no SRV records.
// sure is false if the resolver has failed, so that the list may be short.
func lookUp(ctx context.Context, server netip.AddrPort, names []hostport.Endpoint) (list []Relay, sure bool) {
	resolver, isFleet := resolverAt(server), len(names) > 1
	// The internet knows no home network's names, and need not learn them.
	mayAsk := func(name hostport.Endpoint) bool { return !name.IsHomeName() || !localnet.IsPublic(server.Addr()) }
	found, sure := lookUpRecords(ctx, resolver, names, mayAsk)
	for i, name := range names {
		before := len(list)
		for _, record := range found[i][:min(len(found[i]), 4*MaxRelays)] {
			if target, err := hostport.Parse(strings.TrimSuffix(record.Target, "."), record.Port); err == nil && record.Port != 0 {
				list, isFleet = append(list, Relay{Name: target.String(), Priority: record.Priority, Weight: record.Weight}), true
			}
		}
		if len(list) == before {
			list = append(list, Relay{Name: name.String()})
		}
	}
	if !isFleet {
		return nil, sure
	}
	resolve(ctx, resolver, list, mayAsk)
	slices.SortFunc(list, func(a, b Relay) int { return cmp.Compare(a.Name, b.Name) })
	return list, sure
}

// lookUpRecords asks for all names at once, since some routers never answer a question for SRV records.
func lookUpRecords(ctx context.Context, resolver *net.Resolver, names []hostport.Endpoint, mayAsk func(hostport.Endpoint) bool) (found [][]*net.SRV, sure bool) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	found = make([][]*net.SRV, len(names))
	var lookups errgroup.Group
	for i, name := range names {
		if !mayHaveRecords(name) || !mayAsk(name) {
			continue
		}
		lookups.Go(func() (err error) {
			_, found[i], err = resolver.LookupSRV(ctx, "ghostlan", "udp", rooted(name.Host))
			if failure, _ := errors.AsType[*net.DNSError](err); len(found[i]) > 0 || failure != nil && failure.IsNotFound {
				return nil
			}
			return err
		})
	}
	return found, lookups.Wait() == nil
}

// rooted spares a full name the search domains, each of which would cost a question.
func rooted(host string) string {
	if strings.Contains(host, ".") {
		return host + "."
	}
	return host
}

// resolve gives each relay its first IPv4 and its first IPv6 address.
func resolve(ctx context.Context, resolver *net.Resolver, list []Relay, mayAsk func(hostport.Endpoint) bool) {
	ctx, cancel := context.WithTimeout(ctx, lookupTimeout)
	defer cancel()
	var lookups errgroup.Group
	lookups.SetLimit(lookupsAtOnce)
	for i := range list {
		lookups.Go(func() error {
			name, _ := hostport.Parse(list[i].Name, ghost.DefaultPort)
			var addrs []netip.Addr
			if mayAsk(name) {
				addrs, _ = resolver.LookupNetIP(ctx, "ip", name.Host) // it is then not asked for the room, but can still be joined
			}
			for _, addr := range addrs {
				addr = addr.Unmap()
				sameFamily := func(other netip.AddrPort) bool { return other.Addr().Is4() == addr.Is4() }
				if !addr.IsUnspecified() && !addr.IsMulticast() && !subnet.Holds(addr) && !slices.ContainsFunc(list[i].Addresses, sameFamily) {
					list[i].Addresses = append(list[i].Addresses, netip.AddrPortFrom(addr, name.Port))
				}
			}
			return nil
		})
	}
	_ = lookups.Wait()
}
