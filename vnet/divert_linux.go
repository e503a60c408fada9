package vnet

import (
	"encoding/binary"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"slices"

	"github.com/vishvananda/netlink"
	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

// Wine binds a UDP socket to an adapter where a game binds it to that adapter's address. What
// it sends to a member then goes to the home's router, whatever the routes say. So a tc filter
// on each home adapter diverts UDP from this PC to the room's network into the room's adapter.
// One that a crash leaves only drops those packets.

// The filters' priority is their mark, and also says whether their qdisc is ours to remove.
const (
	inOurQdisc   = 0x6768
	inTheirQdisc = inOurQdisc + 1
)

// divertHomes makes the filters follow this PC's addresses.
func divertHomes(room int) error {
	homes, err := homeAddresses()
	if err != nil {
		return err
	}
	sources := map[int][]netip.Addr{}
	for _, home := range homes {
		// A VPN's adapter has no Ethernet header to give a TAP, and has no LAN games either.
		if link, err := netlink.LinkByIndex(home.adapter); err == nil && home.addr.Is4() && link.Attrs().EncapType == "ether" {
			sources[home.adapter] = append(sources[home.adapter], home.addr)
		}
	}
	return divert(room, sources)
}

// divert replaces the room's filters, and any whose adapter has gone, by those for each adapter's sources.
func divert(room int, sources map[int][]netip.Addr) error {
	qdiscs, err := netlink.QdiscList(nil)
	if err != nil {
		return err
	}
	for _, qdisc := range qdiscs {
		if at := qdisc.Attrs(); at.Parent == netlink.HANDLE_CLSACT {
			if qdisc.Type() == "clsact" {
				err = errors.Join(err, egress(at.LinkIndex).update(room, sources[at.LinkIndex]))
			} else if sources[at.LinkIndex] != nil {
				// It takes the same place, and cannot filter what leaves. To replace it would end the player's traffic shaping.
				err = errors.Join(err, fmt.Errorf("adapter %d has an ingress qdisc", at.LinkIndex))
			}
			delete(sources, at.LinkIndex)
		}
	}
	for index, addrs := range sources {
		failure := netlink.QdiscAdd(egress(index).qdisc())
		if failure == nil {
			failure = egress(index).fill(room, inOurQdisc, addrs)
		}
		err = errors.Join(err, failure)
	}
	return err
}

// egress is the way out of the adapter with this index.
type egress int

func (e egress) qdisc() netlink.Qdisc {
	return &netlink.Clsact{QdiscAttrs: netlink.QdiscAttrs{LinkIndex: int(e), Parent: netlink.HANDLE_CLSACT, Handle: netlink.MakeHandle(0xffff, 0)}}
}

func (e egress) filters(parent uint32) ([]netlink.Filter, error) {
	return netlink.FilterList(&netlink.Device{LinkAttrs: netlink.LinkAttrs{Index: int(e)}}, parent)
}

func (e egress) filter(priority uint16) *netlink.U32 {
	return &netlink.U32{FilterAttrs: netlink.FilterAttrs{LinkIndex: int(e), Parent: netlink.HANDLE_MIN_EGRESS, Priority: priority, Protocol: unix.ETH_P_IP}}
}

func (e egress) update(room int, sources []netip.Addr) error {
	filters, err := e.filters(netlink.HANDLE_MIN_EGRESS)
	if err != nil {
		return err
	}
	priority, leadsTo := uint16(inTheirQdisc), 0
	var present, wanted []netlink.TcU32Key
	for _, filter := range filters {
		if f, ok := filter.(*netlink.U32); ok && f.Sel != nil && (f.Priority == inOurQdisc || f.Priority == inTheirQdisc) {
			priority, leadsTo, present = f.Priority, f.RedirIndex, append(present, f.Sel.Keys...)
		}
	}
	for _, source := range sources {
		wanted = append(wanted, keysFor(source)...)
	}
	if leadsTo == room && slices.Equal(present, wanted) {
		return nil
	}
	if _, err := net.InterfaceByIndex(leadsTo); err == nil && leadsTo != room {
		return nil // another daemon's
	}
	if present != nil {
		if err := netlink.FilterDel(e.filter(priority)); err != nil {
			return err
		}
	}
	return e.fill(room, priority, sources)
}

// fill adds the filters, and removes a qdisc of ours that is left with nobody's.
func (e egress) fill(room int, priority uint16, sources []netip.Addr) (err error) {
	for _, source := range sources {
		f := e.filter(priority)
		f.Sel, f.RedirIndex = &netlink.TcU32Sel{Flags: netlink.TC_U32_TERMINAL, Keys: keysFor(source)}, room
		err = errors.Join(err, netlink.FilterAdd(f))
	}
	out, outErr := e.filters(netlink.HANDLE_MIN_EGRESS)
	in, inErr := e.filters(netlink.HANDLE_MIN_INGRESS)
	if priority == inOurQdisc && len(out)+len(in) == 0 && outErr == nil && inErr == nil {
		err = errors.Join(err, netlink.QdiscDel(e.qdisc()))
	}
	return err
}

// keysFor matches three words of the IP header. The source leaves out what a virtual machine sends by this adapter.
func keysFor(source netip.Addr) []netlink.TcU32Key {
	number := binary.BigEndian.Uint32
	return []netlink.TcU32Key{
		{Off: 16, Mask: number(ipNet(subnet.Prefix).Mask), Val: number(subnet.Prefix.Addr().AsSlice())},
		{Off: 12, Mask: 0xffffffff, Val: number(source.AsSlice())},
		{Off: 8, Mask: 0xff << 16, Val: unix.IPPROTO_UDP << 16},
	}
}
