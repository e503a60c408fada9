package daemon

import (
	"bytes"
	"fmt"
	"net/netip"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/meet/portmap"
	"github.com/ghostlan/ghostlan/internal/room"
	"github.com/ghostlan/ghostlan/relayclient"
)

// The relay is on loopback, so these addresses are only ever written into invites.
func TestInviteForEachKindOfHost(t *testing.T) {
	for _, c := range []struct {
		name, own, advertise string
		relay, fallback      string // P stands for the relay's port
		homeOnly             bool
		advice               string
	}{
		{name: "public", own: "198.51.100.7", relay: "198.51.100.7:P"},
		{name: "home", own: "192.168.1.20", relay: "192.168.1.20:P", homeOnly: true, advice: "--advertise"},
		{name: "carrier NAT", own: "100.64.0.9", relay: "100.64.0.9:P", homeOnly: true, advice: "forward UDP"},
		{name: "other VPNs", own: "192.168.1.20 25.1.2.3 26.1.2.3", relay: "192.168.1.20:P", fallback: "25.1.2.3:P 26.1.2.3:P", homeOnly: true},
		{name: "phone or proxy", own: "192.0.0.4 198.18.0.1", relay: "192.0.0.4:P", fallback: "198.18.0.1:P", homeOnly: true},
		{name: "public first", own: "192.168.1.20 2001:db8::7 198.51.100.7", relay: "198.51.100.7:P", fallback: "[2001:db8::7]:P 192.168.1.20:P"},
		{name: "forwarded", own: "192.168.1.20", advertise: "203.0.113.5:5000", relay: "203.0.113.5:5000", fallback: "192.168.1.20:P"},
		{name: "named", own: "192.168.1.20", advertise: "resolves.example.net:5000", relay: "resolves.example.net:5000", fallback: "203.0.113.9:5000 192.168.1.20:P"},
		{name: "room address", own: "10.80.0.3 198.51.100.7", relay: "198.51.100.7:P"},
		{
			name: "many adapters", own: "10.1.0.1 10.2.0.1 10.3.0.1 10.4.0.1 10.5.0.1 fd00::1", homeOnly: true,
			relay: "10.1.0.1:P", fallback: "[fd00::1]:P 10.2.0.1:P 10.3.0.1:P 10.4.0.1:P",
		},
	} {
		t.Run(c.name, func(t *testing.T) {
			d, request := startDaemon(t, t.TempDir(), strings.Fields(c.own)...), openRequest(startRelay(t))
			request.Advertise = c.advertise
			status := d.connect(request)
			result, err := d.Invite(t.Context())
			if err != nil || result.HomeOnly != c.homeOnly || !strings.Contains(result.Advice, c.advice) {
				t.Fatalf("%+v, %v", result, err)
			}
			withPort := strings.NewReplacer("P", fmt.Sprint(status.Relay.Address.Port())).Replace
			got, err := config.ParseInvite(result.Invite)
			if err != nil || got.Relay != withPort(c.relay) || fmt.Sprint(got.Fallback) != "["+withPort(c.fallback)+"]" ||
				got.Room != request.Room || got.GamePort != request.GamePort || got.RelayID != status.Relay.ID {
				t.Errorf("%+v, %v", got, err)
			}
		})
	}
}

func TestNoInviteNamesLoopback(t *testing.T) {
	d := startDaemon(t, t.TempDir())
	_, err := d.Invite(t.Context())
	expectCode(t, err, fault.NotConnected)
	d.connect(openRequest(startRelay(t)))
	_, err = d.Invite(t.Context())
	expectCode(t, err, fault.NoInvite)
}

func TestInviteForEachOutcomeOfMapping(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("192.168.1.20")}
	now := relayclient.Status{RelayAddress: netip.MustParseAddrPort("127.0.0.1:40001"), Room: "SK8"}
	for _, c := range []struct {
		state                                portmap.State
		outside, advertise, addresses, words string
	}{
		{state: portmap.Mapped, outside: "203.0.113.7:50000", addresses: "203.0.113.7:50000 [192.168.1.20:40001]"},
		{state: portmap.Mapped, outside: "203.0.113.7:40001", advertise: "me.example.net", addresses: "me.example.net:40001 [203.0.113.7:40001 192.168.1.20:40001]"},
		{state: portmap.DoubleNAT, outside: "100.64.0.7:50000", addresses: "192.168.1.20:40001 [100.64.0.7:50000]", words: "forward UDP 40001 on it to 100.64.0.7:50000"},
		{state: portmap.DoubleNAT, addresses: "192.168.1.20:40001 []", words: "offline, or behind another NAT"},
		{state: portmap.Refused, addresses: "192.168.1.20:40001 []", words: "allow UPnP"},
		{state: portmap.NoGateway, addresses: "192.168.1.20:40001 []", words: "turn off any VPN"},
		{state: portmap.Pending, addresses: "192.168.1.20:40001 []", words: "again in a moment"},
	} {
		mapping := portmap.Status{State: c.state}
		mapping.Outside, _ = netip.ParseAddrPort(c.outside)
		result, err := makeInvite(control.ConnectRequest{Listen: ":40001", GamePort: 2342, Advertise: c.advertise}, now, own, mapping)
		got, _ := config.ParseInvite(result.Invite)
		if err != nil || fmt.Sprintf("%s %v", got.Relay, got.Fallback) != c.addresses ||
			result.HomeOnly != (c.words != "") || result.HomeOnly != (result.Advice != "") || !strings.Contains(result.Advice, c.words) {
			t.Errorf("%s: %+v, %+v, %v", c.state, got, result, err)
		}
	}
}

func TestAMappedInviteNamesWhatWorks(t *testing.T) {
	own := []netip.Addr{netip.MustParseAddr("192.168.1.20"), netip.MustParseAddr("198.51.100.7")}
	now := relayclient.Status{RelayAddress: netip.MustParseAddrPort("127.0.0.1:40001"), Room: "SK8"}
	mapping := portmap.Status{State: portmap.Mapped, Outside: netip.MustParseAddrPort("203.0.113.7:50000")}
	request := control.ConnectRequest{Listen: ":40001", GamePort: 2342}
	if got, err := makeInvite(request, now, own, mapping); !strings.HasPrefix(got.Invite, "ghostlan://203.0.113.7:50000/") {
		t.Errorf("beside a second adapter: %+v, %v", got, err)
	}
	request.Advertise = "me.example.net"
	if got, err := makeInvite(request, now, own, mapping); !strings.HasSuffix(got.Advice, "--advertise me.example.net:50000") {
		t.Errorf("with the advertised port taken: %+v, %v", got, err)
	}
}

func TestANewInviteIsUrgedOnlyIfItWouldBeBetter(t *testing.T) {
	for state, want := range map[portmap.State]bool{portmap.Mapped: true, portmap.NoAnswer: false, portmap.NoGateway: false} {
		if got := outdatedInvite(netip.MustParseAddrPort("203.0.113.7:40001"), portmap.Status{State: state}); strings.Contains(got.Error(), "send the new one") != want {
			t.Errorf("%s: %v", state, got)
		}
	}
}

func TestInviteCarriesWhatTheRelayAsksFor(t *testing.T) {
	request := openRequest("relay.example.net:40001")
	request.Token = "sixteen-letters-"
	now := relayclient.Status{RelayAddress: netip.MustParseAddrPort("203.0.113.7:40001"), Room: "SK8", TLSPort: 8443, TLSPin: bytes.Repeat([]byte{7}, 32)}
	result, err := makeInvite(request, now, nil, portmap.Status{State: portmap.Off})
	if got, _ := config.ParseInvite(result.Invite); err != nil || got.Token != request.Token || got.TLSPort != now.TLSPort || !bytes.Equal(got.TLSPin, now.TLSPin) {
		t.Errorf("%+v, %v", got, err)
	}
}

func TestOnlyARelayOnTheRoutersSideIsMapped(t *testing.T) {
	machine := startDaemon(t, t.TempDir(), "192.168.1.20", "172.17.0.1").system
	for listen, want := range map[string]bool{
		":40001": true, "0.0.0.0:40001": true, "192.168.1.20:40001": true,
		"": false, "127.0.0.1:40001": false, "172.17.0.1:40001": false, "[2001:db8::7]:40001": false,
	} {
		if got := newForwardedPort(machine, control.ConnectRequest{Listen: listen}) != nil; got != want {
			t.Errorf("--listen %q: mapped is %v", listen, got)
		}
	}
}

func TestAnInviteNamesOnlyAddressesThatWorkUnasked(t *testing.T) {
	const observed = "203.0.113.99:5"
	for _, c := range []struct {
		own, mapped string
		limit       int
		want        string
	}{
		{"192.168.1.20 172.17.0.1", "", 3, "[192.168.1.20:5]"},
		{"192.168.1.20 2001:db8::7 2001:db8::8", "203.0.113.7:6", 3, "[203.0.113.7:6 [2001:db8::7]:5 192.168.1.20:5]"},
		{"192.168.1.20 2001:db8::7", "203.0.113.7:6", 2, "[203.0.113.7:6 192.168.1.20:5]"},
		{"2001:db8::7 198.51.100.7", "", 3, "[198.51.100.7:5]"},
	} {
		view, own := room.View{Memory: room.Memory{Port: 5}}, []netip.Addr{}
		view.Reach.Addresses = []netip.AddrPort{netip.MustParseAddrPort(observed)}
		for text := range strings.FieldsSeq(c.own) {
			own = append(own, netip.MustParseAddr(text))
			view.Reach.Addresses = append(view.Reach.Addresses, netip.AddrPortFrom(netip.MustParseAddr(text), 5))
		}
		if c.mapped != "" {
			view.Reach.Mapping = portmap.Status{State: portmap.Mapped, Outside: netip.MustParseAddrPort(c.mapped)}
		}
		addrs := memberAddresses(view, own, c.limit)
		if fmt.Sprint(addrs) != c.want {
			t.Errorf("%+v: %v", c, addrs)
		}
		request := *savedVisit("SK8", true).Request
		for _, request.DHT = range [][]string{{}, {"192.0.2.1:6881"}} {
			got, err := inviteWithoutRelay(request, addrs)
			if err != nil || !strings.HasPrefix(got.Invite, "ghostlan://room/SK8/") || got.HomeOnly != (len(request.DHT) == 0 && c.want == "[192.168.1.20:5]") {
				t.Errorf("%+v with DHT %v: %+v, %v", c, request.DHT, got, err)
			}
		}
	}
}
