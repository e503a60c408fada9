//go:build lab && linux

package browser_test

import (
	"encoding/json"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/netip"
	"sync/atomic"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/test/lab"
)

const blockedPort = 2342

var hostileNames = []string{"<img src=x>", "WWWWWWWWWWWWWWWW", "</td><b>x", " ", "__proto__", "${1+1}&amp;", "`x` --relay", "مريم 7"}

// fullRoom has members of every kind, which real daemons would take minutes to stage.
func fullRoom() control.Status {
	status := control.Status{
		State: control.Connected, Room: "WWWWWWWW", Private: true, Name: "Alice", Address: netip.MustParseAddr("10.80.0.1"), DNSName: "alice.ghost.internal",
		Relay:    &control.Relay{Name: "a-relay-with-a-very-long-name.games.somewhere.example.net:40001", RTT: new(21.4)},
		Warnings: []*fault.Error{fault.New(fault.OlderMember, "`x` runs an older Ghostlan")}, Saved: []control.SavedRoom{},
		Events:   []control.Event{{Time: time.Unix(1e9, 0), Kind: "joined", Name: hostileNames[len(hostileNames)-1]}},
		Requests: []control.Request{}, Waiting: []control.Attempt{}, Allowed: []string{},
		Games: []control.Game{{Member: hostileNames[1], Game: "Star Wars Jedi Knight II: Jedi Outcast", Address: netip.MustParseAddr("10.80.0.201"), Port: 28070, Protocol: "udp"}},
	}
	for i := range 31 {
		peer := control.Peer{
			Name: fmt.Sprint("Player ", i), Address: netip.AddrFrom4([4]byte{10, 80, 0, byte(200 + i)}), DNSName: fmt.Sprintf("player-%d.ghost.internal", i),
			Path: []control.Path{"direct", "relay", "both"}[i%3], Reachable: new(i != 4), RTT: new(float64(5 + 9*i)), Loss: new(float64(i%5) * 0.014),
		}
		if i < len(hostileNames) {
			peer.Name, peer.DNSName = hostileNames[i], fmt.Sprintf("wwwwwwwwwwwwwwww-%d.ghost.internal", i)
		}
		if i == 0 {
			peer.Loss, peer.LossIn, peer.GameLoss, peer.GameLossIn, peer.SecondLine = new(0.2), new(0.08), new(0.0), new(0.02), "standby"
		}
		if i == 9 {
			peer.Path, peer.Via = control.PathMember, hostileNames[1]
		}
		if i == 3 {
			peer.Reachable, peer.RTT, peer.Loss, peer.DNSName = nil, nil, nil, ""
		}
		status.Peers = append(status.Peers, peer)
	}
	return status
}

// standInDaemon answers with whatever status is stored in its result. Its joins last until they are cancelled.
func standInDaemon(t *testing.T, host *lab.Host, status control.Status) *atomic.Pointer[control.Status] {
	var current atomic.Pointer[control.Status]
	current.Store(&status)
	var listener net.Listener
	host.Do(func() (err error) {
		listener, err = net.Listen("unix", lab.SocketPath)
		return err
	})
	listener.(*net.UnixListener).SetUnlinkOnClose(false) // outside the host, the path is another file
	routes := http.NewServeMux()
	routes.HandleFunc("/v1/status", func(w http.ResponseWriter, _ *http.Request) { _ = json.NewEncoder(w).Encode(current.Load()) })
	routes.HandleFunc("/v1/connect", func(_ http.ResponseWriter, r *http.Request) {
		_, _ = io.Copy(io.Discard, r.Body) // or the caller's leaving is not noticed
		<-r.Context().Done()
	})
	// On Windows, a rule blocks the game that the first member is trying.
	var unblocked atomic.Bool
	routes.HandleFunc("/v1/doctor", func(w http.ResponseWriter, _ *http.Request) {
		exam := control.Examination{
			Flows:    []control.Flow{{Member: status.Peers[0].Address, Inbound: true, Protocol: "udp", LocalPort: blockedPort, RemotePort: 5000, Outcome: control.Carried, Count: 9}},
			Firewall: &control.Firewall{Profile: "Public", On: true},
		}
		if !unblocked.Load() {
			exam.Firewall.Blocked = []string{fmt.Sprint(blockedPort, "/udp")}
		}
		_ = json.NewEncoder(w).Encode(exam)
	})
	routes.HandleFunc("POST /v1/unblock", func(w http.ResponseWriter, r *http.Request) {
		unblocked.Store(r.FormValue("port") == fmt.Sprint(blockedPort, "/udp"))
		_ = json.NewEncoder(w).Encode(control.Unblocked{Programs: []string{"doom.exe"}})
	})
	go http.Serve(listener, routes) //nolint:errcheck // it ends with the listener
	t.Cleanup(func() { _ = listener.Close() })
	return &current
}
