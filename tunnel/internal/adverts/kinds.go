package adverts

import (
	"slices"
	"strings"

	"github.com/miekg/dns"
)

var (
	// otherMDNS are the types that are no game's: printing, casting and media, files, remote control, the
	// PC itself, smart homes and routers, and developers' tools. A star stands for any ending.
	otherMDNS = strings.Fields(`
		ipp ipps ipp-* printer pdl-datastream print-caps scanner uscan* privet fax-ipp riousbprint ptp
		airplay raop airport google* androidtv* amzn-* spotify* sonos roku* miracast display nvstream* steam-remoteplay
		daap dacp dpap touch-* home-sharing mediaremotetv plex* jellyfin emby xbmc* mpd pulse-* pipewire* rtsp ndi snapcast* tidalconnect
		smb afpovertcp adisk nfs ftp tftp sftp-ssh webdav* rsync airdrop syncthing dropbox* localsend kdeconnect nearby* fc9f5ed42c8a
		warpinator calibre* stanza opds vlc* bittorrent ipfs* p2p sane-port deskflow nomachine nx spice* jupyter* dartobservatory dartvmservice
		ssh udisks-ssh telnet rfb vnc rdp teamviewer anydesk rustdesk net-assistant eppc barrier synergy input-leap adb adb-*
		workstation device-info companion-link rdlink sleep-proxy apple* remotepairing* presence dosvc microsoft* dns-sd
		hap homekit matter matterc matterd meshcop trel srpl-tls hue home-assistant esphome* shelly miio mqtt coap octoprint arduino
		router gateway upnp tr064 domain dns* ntp ldap kerberos* socks apt_proxy wpad sip sips
		http https http-alt postgresql mysql mongodb redis docker libvirt distcc git`)

	// otherSSDP are sought all through a message. The UPnP Forum's own types, of which routers are one,
	// hold no game, and a root device may be anything.
	otherSSDP = strings.Fields(`
		schemas-upnp-org upnp:rootdevice internetgatewaydevice wanipconnection wanpppconnection dslforum-org wifialliance-org
		dial-multiscreen-org mdx-netflix-com microsoft.com: microsoft-com: av-openhome-org ses-com: dmtf-org smartspeaker-audio
		roku: roku-com: samsung.com: sony-com: lge-com: panasonic-com: sonos-com: rinconnetworks urn:belkin: denon-com: yamaha-com:
		axis-com: canon-com: bambulab-com:`)
)

func namesOtherSSDP(message string) bool {
	message = strings.ToLower(message)
	return slices.ContainsFunc(otherSSDP, func(other string) bool { return strings.Contains(message, other) })
}

// service is a name of DNS-SD's that could be a game's: [INSTANCE.|SUBTYPE._sub.]_TYPE._tcp|_udp.local.
type service struct {
	kind                     string
	instance, isSubtype, tcp bool
}

func parseService(name string) (_ service, ok bool) {
	labels := dns.SplitDomainName(strings.ToLower(name))
	before := len(labels) - 3
	if before < 0 || before > 2 || before == 2 && labels[1] != "_sub" || labels[before+2] != "local" {
		return service{}, false
	}
	kind, ok := strings.CutPrefix(labels[before], "_")
	protocol := labels[before+1]
	isOther := slices.ContainsFunc(otherMDNS, func(other string) bool {
		start, isStart := strings.CutSuffix(other, "*")
		return kind == other || isStart && strings.HasPrefix(kind, start)
	})
	s := service{kind: name[dns.Split(name)[before]:], instance: before == 1, isSubtype: before == 2, tcp: protocol == "_tcp"}
	return s, ok && !isOther && (s.tcp || protocol == "_udp")
}
