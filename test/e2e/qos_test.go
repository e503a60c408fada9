//go:build lab && linux

package e2e

import (
	"encoding/json"
	"io"
	"net/http"
	"net/netip"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
	"github.com/ghostlan/ghostlan/test/plainrelay"
)

// qosResult is the JSON that launchers rely on.
type qosResult struct {
	SessionID uint32      `json:"session_id"`
	Name      string      `json:"name"`
	Address   netip.Addr  `json:"address"`
	RelayRTT  float64     `json:"relay_rtt_ms"`
	Contacted bool        `json:"contacted"`
	Sent      int         `json:"probes_sent"`
	Received  int         `json:"probes_received"`
	Min       float64     `json:"rtt_min_ms"`
	Median    float64     `json:"rtt_median_ms"`
	Jitter    *float64    `json:"jitter_ms"`
	Loss      float64     `json:"loss"`
	Up        float64     `json:"up_bps"`
	Down      float64     `json:"down_bps"`
	Reason    lab.Problem `json:"reason"`
}

// measure runs qos in a room with one other member, and also returns what it printed.
func measure(t *testing.T, pc *lab.Host, args ...string) (qosResult, string) {
	t.Helper()
	printed := pc.Ghostlan(append([]string{"qos"}, args...)...)
	results := lab.Decode[[]qosResult](t, printed)
	if len(results) != 1 {
		t.Fatalf("want one member from %v", printed)
	}
	return results[0], printed.Stdout
}

// Load can only add delay, so lower bounds must hold at once and upper bounds on some try.
func TestQoSReportsDelayAndLoss(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := twoMembers(l, l.Host("relay").StartRelay())
	game := bob.ListenUDP(lab.GamePort)
	bob.Line().SetDelay(40 * time.Millisecond)

	l.Eventually("qos reports 80 ms and no loss", func() bool {
		got, printed := measure(t, alice.Host)
		if !got.Contacted || got.Name != "bob" || got.Address != bob.joined.Address || got.Sent != 20 || got.Min < 80 || got.Median < got.Min || got.Jitter == nil {
			t.Fatal(printed)
		}
		return got.Median < 110 && got.Loss == 0
	})
	alice.WaitForStatus("shows the new ping", func(s lab.Status) bool {
		return len(s.Peers) == 1 && s.Peers[0].RTT != nil && *s.Peers[0].RTT > 70 && *s.Peers[0].RTT < 130 && s.Relay.RTT != nil
	})

	// Two crossings lose 19%. The bounds are five standard deviations from that.
	bob.Line().SetLoss(0.1)
	got, printed := measure(t, alice.Host, "bob", "--probes", "250")
	if got.Sent != 250 || got.Loss < 0.06 || got.Loss > 0.32 || got.Loss != float64(got.Sent-got.Received)/250 {
		t.Errorf("want a loss near 0.19: %s", printed)
	}
	t.Log(printed)
	game.ExpectSilence()
}

func TestQoSReportsBandwidth(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := twoMembers(l, l.Host("relay").StartRelay())
	const rate = 4_000_000
	bob.Line().SetRate(rate, 100*time.Millisecond)
	near := func(got float64) bool { return got > 0.75*rate && got < 1.25*rate }
	l.Eventually("qos reports 4 Mbit/s each way", func() bool {
		got, printed := measure(t, alice.Host, "--bandwidth", "--probes", "3")
		t.Log(printed)
		return near(got.Up) && near(got.Down)
	})
}

func TestQoSNeverProbesAGame(t *testing.T) {
	t.Parallel()
	lab.OnBothRelays(t, func(t *testing.T, l *lab.Lab, relay *lab.Relay) {
		skater := netip.MustParseAddr("10.80.0.7")
		game := joinAsNativeGame(t, l, l.Host("console"), relay.AddrPort(), "skater", skater)
		alice := joinFrom(l.Host("alice"), relay.Address())
		alice.WaitForStatus("has a ping to the relay", func(s lab.Status) bool { return len(s.Peers) == 1 && s.Relay.RTT != nil })
		reason := "plain_member"
		if relay.Plain != nil {
			reason = "plain_relay"
		}

		got, printed := measure(t, alice.Host, "--bandwidth")
		if got.SessionID == 0 || got.Name != "skater" || got.Address != skater || got.RelayRTT <= 0 || got.Reason.Code != reason {
			t.Errorf("want the member and %s: %s", reason, printed)
		}
		expectPhrases(t, printed, `"contacted":false`, `"probes_sent":null`, `"probes_received":null`, `"rtt_min_ms":null`,
			`"rtt_median_ms":null`, `"jitter_ms":null`, `"loss":null`, `"up_bps":null`, `"down_bps":null`)
		expectPhrases(t, alice.MustRun("ghostlan", "qos"), "Not contacted (skater)")

		// This fails on any extension, or other Game, that was queued before the marker.
		alice.ListenUDP(lab.GamePort).Send(netip.AddrPortFrom(skater, lab.GamePort), []byte("marker"))
		game.expect(t, alice.joined.Address, []byte("marker"))
	})
}

func TestQoSOnAPlainRelayListsDaemonsToo(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := twoMembers(l, l.Host("relay").StartPlainRelay(plainrelay.Quirks{}))
	game := bob.ListenUDP(lab.GamePort)
	if got, printed := measure(t, alice.Host); got.Contacted || got.Address != bob.joined.Address || got.Reason.Code != "plain_relay" {
		t.Error(printed)
	}
	game.ExpectSilence()
}

func TestQoSAnswersALauncher(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := twoMembers(l, l.Host("relay").StartRelay())
	get := func(query string, status int) []byte {
		response, err := alice.API().Get("http://ghostlan/v1/qos?" + query)
		if err != nil {
			t.Fatal(err)
		}
		defer response.Body.Close()
		body, err := io.ReadAll(response.Body)
		if err != nil || response.StatusCode != status {
			t.Fatalf("%s: %s %s, %v; want %d", query, response.Status, body, err, status)
		}
		return body
	}
	var results []qosResult
	body := get("probes=8&member="+bob.joined.Address.String(), http.StatusOK)
	if json.Unmarshal(body, &results) != nil || len(results) != 1 || !results[0].Contacted || results[0].Sent != 8 {
		t.Errorf("got %s", body)
	}
	expectPhrases(t, string(get("member=carol", http.StatusNotFound)), `"unknown_member"`)
	expectPhrases(t, string(get("probes=251", http.StatusBadRequest)), `"bad_usage"`)

	const player = 1000 // outside the group ghostlan, as a game is
	if got, printed := measure(t, alice.As(player)); !got.Contacted {
		t.Error(printed)
	}
	bob.Line().Cut()
	if got, printed := measure(t, alice.Host); got.Contacted || got.Loss != 1 || got.Reason.Code != "no_answer" {
		t.Error(printed)
	}
}

func TestStatusWatchRedrawsInATerminal(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	alice, bob := twoMembers(l, l.Host("relay").StartRelay())
	watch := alice.Start("script", "-qfec", "stty cols 100 rows 30; ghostlan status --watch", "/dev/null")
	watch.WaitForOutput("bob.ghost.internal")
	bob.Disconnect()
	watch.WaitForOutput("Nobody else is here")

	if _, rest, _ := strings.Cut(watch.Output(), "\x1b[J"); !strings.HasPrefix(rest, "\x1b[H") {
		t.Errorf("the second frame does not start where the first did: %q", watch.Output())
	}
}
