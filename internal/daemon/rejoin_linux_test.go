package daemon

import (
	"fmt"
	"net"
	"testing"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
)

func TestARejoinChangesASettingOrLeavesTheRoomAsItWas(t *testing.T) {
	d := startDaemon(t, t.TempDir())
	amendment := control.ConnectRequest{Rejoin: true, GamePort: 27015, Given: []string{"game_port"}}
	_, err := d.tryConnect(amendment)
	expectCode(t, err, fault.NotConnected)

	request := openRequest(startRelay(t))
	other := startDaemon(t, t.TempDir()).connect(request)
	d.connect(request)
	if got := d.connect(amendment); got.Room != request.Room || got.Name != request.Name || got.GamePort != 27015 {
		t.Errorf("after the change: %+v", got)
	}
	before := d.connection()
	if d.connect(control.ConnectRequest{Rejoin: true}); d.connection() == before {
		t.Error("with no change, it did not enter the room again")
	}
	request.Rejoin, request.Address = true, other.Address
	_, err = d.tryConnect(request)
	expectCode(t, err, fault.AddressTaken)
	if got := d.waitFor(control.Connected); got.GamePort != 27015 {
		t.Errorf("after the failure: %+v", got)
	}
}

func TestAProxyLastsUntilADisconnectAndNoLonger(t *testing.T) {
	d, request := startDaemon(t, t.TempDir()), openRequest(startRelay(t))
	request.Secret, request.Proxy.URL = make([]byte, roomkey.SecretSize), "http://me:secret@127.0.0.1:9"
	d.connect(request)
	if d.connect(control.ConnectRequest{Rejoin: true}); d.connection().settings().Proxy != request.Proxy {
		t.Error("a reconnect from a program that knows no proxy has dropped it")
	}
	if saved := d.store.savedVisits(); len(saved) != 1 || saved[0].Request.Proxy.URL != "" {
		t.Errorf("of %d saved rooms, there should be one, without the proxy's password", len(saved))
	}
}

func TestAHostWhoJoinsTheirOwnRoomStaysInIt(t *testing.T) {
	free := silentSocket(t)
	port := free.LocalAddr().(*net.UDPAddr).Port
	_ = free.Close()
	d, hosting := startDaemon(t, t.TempDir(), "192.0.2.7"), openRequest("")
	hosting.Host, hosting.Listen = true, fmt.Sprint("127.0.0.1:", port)
	d.connect(hosting)
	before := d.connection()
	listed := openRequest(fmt.Sprint("192.0.2.7:", port))
	listed.Switch = true
	if got := d.connect(listed); d.connection() != before || !got.Relay.Embedded {
		t.Errorf("the room was left for %+v", got.Relay)
	}
}

func TestOfflineIsALineThatHasGone(t *testing.T) {
	const unplugged, home, routed = localnet.Unplugged, localnet.HomeOnly, localnet.Routed
	friend, silent := []control.Peer{{Reachable: new(true)}}, []control.Peer{{Reachable: new(false)}}
	for _, c := range []struct {
		what     string
		outlooks []localnet.Outlook
		peers    []control.Peer
		offline  bool
	}{
		{"a pulled cable, before the pings show it", []localnet.Outlook{routed, unplugged}, friend, true},
		{"one that is back", []localnet.Outlook{routed, unplugged, routed}, nil, false},
		{"a pulled cable beside a virtual machine's adapter", []localnet.Outlook{routed, home}, silent, true},
		{"a LAN party's first player", []localnet.Outlook{home}, nil, false},
		{"a LAN party that loses its router", []localnet.Outlook{routed, home}, friend, false},
	} {
		var line online
		for _, outlook := range c.outlooks {
			line.look(system{outlook: func() localnet.Outlook { return outlook }})
		}
		status := control.Status{State: control.Connected, Peers: c.peers}
		if line.describe(&status); (status.State == control.Reconnecting) != c.offline || (status.Error == errOffline) != c.offline {
			t.Errorf("%s: %s, %v", c.what, status.State, status.Error)
		}
	}
}
