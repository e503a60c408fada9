package discovery

import (
	"bytes"
	"net/netip"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/ipv4"
)

// Below this are the system's own protocols: DHCP, NetBIOS, syslog, SNMP and the like.
const firstUserPort = 1024

// IsHomePort reports whether a destination port belongs to a service that tells
// the home network about this PC, its files or its owner, or that looks for the
// home's devices. Source ports do not count, as a game may be given one of these by chance.
func IsHomePort(port uint16) bool {
	switch port {
	case 1900, 3702, 5353, 5355, // SSDP, WS-Discovery, mDNS, LLMNR
		5350, 5351, // NAT-PMP and PCP
		17500, 21027, 3838, 53317, 1716, 6771, // Dropbox, Syncthing, Resilio, LocalSend, KDE Connect, BitTorrent
		27031, 27036, // Steam Remote Play and transfers; its games use other ports
		57621, 7359, 3483, 9003, 32410, 32412, 32413, 32414, // Spotify, Jellyfin, Squeezebox, Roon, Plex
		9875, 20808, 5568, 6454, // SAP, Ableton Link, sACN, Art-Net
		3289, 8610, 8612, // printers: Epson, Canon
		9999, 20002, 6666, 6667, 56700, 38899, 1982, // smart homes: Kasa, Tuya, LIFX, WiZ, Yeelight
		3671, 47808, 5683, // KNX, BACnet, CoAP
		10001, 5678, 37020, 37810, // UniFi, MikroTik, Hikvision, Dahua
		7400, 7401, // ROS 2
		1947, 54915, 50001, 50002, 50003, // Sentinel, Logitech, AnyDesk
		ghost.DefaultPort, link.HomePort: // our own searches for hosts and members on the home network
		return true
	}
	return port != 0 && port < firstUserPort && !ports.IsGame(ports.UDP(port))
}

// audioGroup is where PipeWire and PulseAudio send RTP.
var audioGroup = netip.AddrFrom4([4]byte{224, 0, 0, 56})

// isHomeProtocol knows those that have no fixed port: that audio, and the DDS of ROS 2.
func isHomeProtocol(p *ipv4.Packet) bool {
	return p.To == audioGroup || bytes.HasPrefix(p.Body[ipv4.UDPHeaderSize:], []byte("RTPS"))
}
