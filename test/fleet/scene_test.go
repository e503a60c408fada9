//go:build lab && linux

// Package fleet tests many relays behind one name: in the lab, and in a simulation of a large fleet.
package fleet

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"regexp"
	"slices"
	"strconv"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

const fleetName = "relays.example.net"

func TestMain(m *testing.M) { lab.Main(m) }

// scene is a fleet behind dnsmasq.
type scene struct {
	*lab.Lab
	t       *testing.T
	relays  []*lab.Relay
	server  *lab.Host
	dnsmasq *lab.Process
}

func newScene(t *testing.T, relays int, flags ...string) *scene {
	s := &scene{Lab: lab.New(t), t: t}
	s.server = s.Host("dns", lab.IPv4Only)
	for range relays {
		s.addRelay(flags...)
	}
	s.publish(s.relays...)
	return s
}

func (s *scene) addRelay(flags ...string) *lab.Relay {
	s.relays = append(s.relays, s.Host(fmt.Sprint("relay", len(s.relays)), lab.IPv4Only).StartRelay(flags...))
	return s.relays[len(s.relays)-1]
}

func (s *scene) publish(relays ...*lab.Relay) {
	args := []string{"--no-daemon", "--conf-file=/dev/null", "--no-resolv", "--no-hosts", "--local=/#/", "--user=root"}
	for _, relay := range relays {
		name := relay.Host.Name() + ".example.net"
		args = append(args, fmt.Sprintf("--srv-host=_ghostlan._udp.%s,%s,%d,0,10", fleetName, name, lab.RelayPort), fmt.Sprintf("--host-record=%s,%v", name, relay.Host.IPv4()))
	}
	if s.dnsmasq != nil {
		s.dnsmasq.Kill()
	}
	s.dnsmasq = s.server.Start("dnsmasq", args...)
	s.dnsmasq.WaitForOutput("started")
}

func (s *scene) withDNS(pc *lab.Host) *lab.Host {
	pc.WriteFile("/etc/resolv.conf", "nameserver "+s.server.IPv4().String()+"\n")
	return pc
}

func (s *scene) player(name string) *lab.Host {
	pc := s.withDNS(s.NAT(name+"-router", lab.PortRestricted).Host(name))
	pc.StartDaemon()
	return pc
}

// homes waits until the players are all on the same so many relays, and returns those.
func (s *scene) homes(count int, players ...*lab.Host) (homes []*lab.Relay) {
	s.t.Helper()
	s.Eventually(fmt.Sprint("all are on the same ", count), func() bool {
		for i, pc := range players {
			status, seated := pc.Status(), []*lab.Relay{}
			for _, relay := range s.relays {
				if slices.ContainsFunc(status.Relay.Seats, func(seat lab.Seat) bool { return seat.Address == relay.Address() }) {
					seated = append(seated, relay)
				}
			}
			if len(status.Peers) != len(players)-1 || len(seated) != count || i > 0 && !slices.Equal(seated, homes) {
				return false
			}
			homes = seated
		}
		return true
	})
	return homes
}

// metric returns a relay's first sample of one.
func (s *scene) metric(relay *lab.Relay, name string) float64 {
	s.t.Helper()
	client := http.Client{Transport: &http.Transport{DisableKeepAlives: true, DialContext: func(_ context.Context, network, address string) (net.Conn, error) {
		return relay.Host.Dial(network, address)
	}}}
	answer, err := client.Get("http://127.0.0.1:9401/metrics")
	if err != nil {
		s.t.Fatal(err)
	}
	defer answer.Body.Close()
	text, _ := io.ReadAll(answer.Body)
	value, err := strconv.ParseFloat(string(regexp.MustCompile(`(?m)^ghostlan_relay_` + name + `\S* (.*)`).FindSubmatch(text)[1]), 64)
	if err != nil {
		s.t.Fatal(err)
	}
	return value
}

// match is a stream each way.
type match [2]*lab.Stream

func startMatch(alice, bob *lab.Host) match {
	a, b := alice.ListenUDP(lab.GamePort), bob.ListenUDP(lab.GamePort)
	m := match{a.StreamTo(b, bob.Status().At(lab.GamePort)), b.StreamTo(a, alice.Status().At(lab.GamePort))}
	m.during(func() {})
	return m
}

// during returns how many packets were lost in an event, in the worse direction.
func (m match) during(event func()) (lost int) {
	first := [2]int{m[0].Mark(), m[1].Mark()}
	event()
	for i, stream := range m {
		lost = max(lost, stream.Since(first[i]).Lost)
	}
	return lost
}
