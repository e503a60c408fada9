//go:build lab && linux

package e2e

import (
	"fmt"
	"net"
	"net/netip"
	"regexp"
	"slices"
	"strconv"
	"strings"
	"testing"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

const playerUID, serviceUID = 1000, 999

// home is a private room of alice, who has joined with sudo from her own account, and bob.
type home struct {
	*lanParty
	alice, bob member
	program    string
}

func newHome(t *testing.T) *home {
	t.Parallel()
	h := &home{lanParty: newLANParty(t, true)}
	h.program = h.CompileC("testdata/lan_program.c")
	h.alice = h.join(h.Player("alice").WithEnv("SUDO_UID="+strconv.Itoa(playerUID)), "--port-mapping=false")
	h.bob = h.join(h.Player("bob"), "--port-mapping=false")
	return h
}

// run starts testdata/lan_program.c.
func (h *home) run(pc *lab.Host, steps string) *lab.Process {
	p := pc.Start(h.program, strings.Fields(steps)...)
	p.WaitForOutput("ready")
	return p
}

// dial has bob begin a connection to alice. Its result is what she says.
func (h *home) dial(port uint16) *lab.Process {
	return h.bob.Start("bash", "-c", fmt.Sprintf("cat </dev/tcp/%s/%d", h.alice.joined.Address, port))
}

func (h *home) expectWelcome(dialling *lab.Process) {
	h.t.Helper()
	if got := dialling.Wait(); got.Stdout != "welcome" {
		h.t.Fatal(got)
	}
}

// expectBlocked waits until alice has judged bob's attempts, so that silence proves something.
func (h *home) expectBlocked(tcpPorts, udpPorts []uint16) {
	h.t.Helper()
	var dialling []*lab.Process
	for _, port := range tcpPorts {
		dialling = append(dialling, h.dial(port))
	}
	client := h.bob.ListenUDP(0)
	for _, port := range udpPorts {
		client.Send(h.alice.at(port), []byte("anyone?"))
	}
	h.alice.waitForBlocked("blocked_tcp", tcpPorts...)
	h.alice.waitForBlocked("blocked_udp", udpPorts...)
	client.ExpectSilence()
	for _, p := range dialling {
		if !p.Running() {
			h.t.Errorf("it was answered: %v", p.Wait())
		}
		p.Kill()
	}
}

func (h *home) expectEcho(port uint16) {
	h.t.Helper()
	client := h.bob.ListenUDP(0)
	client.Send(h.alice.at(port), []byte("hello"))
	client.Expect(h.alice.at(port), []byte("hello"))
}

func (h *home) expectRequests(want ...lab.Attempt) {
	h.t.Helper()
	h.alice.WaitForStatus(fmt.Sprint("lists ", want), func(s lab.Status) bool { return slices.Equal(s.Requests, want) })
}

func TestDevelopersPortsAreClosedEvenWhileAGameNamesThem(t *testing.T) {
	h := newHome(t)
	numbers := []uint16{1234, 2345, 3000, 3001, 4000, 4200, 5000, 5173, 5433, 6006, 8000, 8080, 8443, 8888, 9000, 9229, 11434}
	var steps, named string
	for _, number := range numbers {
		steps, named = fmt.Sprintf("%s tcp %d", steps, number), fmt.Sprintf("%s,%d", named, number)
	}
	h.run(h.alice.As(playerUID), steps)
	list := h.bob.ListenUDP(4445)
	h.run(h.alice.As(playerUID), "send "+minecraftGroup+" 4445 [MOTD]"+named+"[/MOTD]")
	list.Receive()
	h.expectBlocked(numbers, nil)
}

func TestUDPIsOpenForThePlayersOwnProgramsOnly(t *testing.T) {
	h := newHome(t)
	h.run(h.alice.As(playerUID), "udp 12001 udp 5353")
	h.run(h.alice.As(serviceUID), "udp 12002 udp 27960")
	h.run(h.alice.Host, "udp 12003")
	h.run(h.alice.As(playerUID+1), "udp 12004")
	h.expectEcho(12001)
	h.expectEcho(27960)
	h.expectBlocked(nil, []uint16{5353, 12002, 12003, 12004})

	h.alice.Daemon().Stop()
	h.alice.StartDaemon()
	h.alice.WaitForPeers(1)
	h.bob.WaitForPeers(1)
	client := h.bob.ListenUDP(0)
	h.Eventually("the restored room knows the player", func() bool {
		client.Send(h.alice.at(12001), []byte("hello"))
		_, answered := client.TryReceive(lab.Silence)
		return answered
	})
	h.expectBlocked(nil, []uint16{12003, 12004})
}

func TestNothingIsForwardedOnButKnownGamesAndWhatIsAllowed(t *testing.T) {
	h := newHome(t)
	nas := h.alice.Network().Host("nas")
	h.run(nas, "tcp 5433 udp 5433 tcp 12445 udp 12445 tcp 25565 udp 27015")
	h.run(h.alice.Host, "tcp 5433 udp 5433") // as docker-proxy holds a published port
	h.alice.Sysctl("net.ipv4.ip_forward", "1")
	h.alice.WithStdin(`table ip published {
		chain in { type nat hook prerouting priority -100; iifname "`+h.alice.joined.Interface+`" th dport { 5433, 12445, 25565, 27015 } dnat to `+nas.IPv4().String()+`; }
		chain out { type nat hook postrouting priority 100; ct status dnat masquerade; }
	}`).MustRun("nft", "-f", "-")
	h.expectWelcome(h.dial(25565))
	h.expectEcho(27015)
	h.expectBlocked([]uint16{5433, 12445}, []uint16{5433, 12445})
	h.alice.MustRun("ghostlan", "allow", "12445")
	h.expectWelcome(h.dial(12445))
	h.expectEcho(12445)
}

func TestAGameThatAnnouncesARandomPortNeedsNoClick(t *testing.T) {
	h := newHome(t)
	for port, step := range map[uint16]string{4445: "send " + minecraftGroup, 12000: "send " + everyone, 12001: "toss " + homeBroadcast} {
		list := h.bob.ListenUDP(port)
		h.run(h.alice.As(playerUID), fmt.Sprintf("tcp 0 %s %d [AD]%%p[/AD]", step, port))
		number, _ := strconv.Atoi(regexp.MustCompile(`\d+`).FindString(string(list.Receive().Payload)))
		h.expectWelcome(h.dial(uint16(number)))
	}

	// This one waits to be found, and plays on the TCP port of the same number.
	h.run(h.alice.As(playerUID), "udp 12002 tcp 12002")
	search := h.bob.ListenUDP(0)
	search.Send(onPort(everyone, 12002), []byte("any games?"))
	search.Expect(h.alice.at(12002), []byte("any games?"))
	h.expectWelcome(h.dial(12002))
	if s := h.alice.Status(); len(s.Requests)+len(s.Allowed) > 0 {
		t.Errorf("alice was asked: %+v", s)
	}
}

func TestAnUnknownGameCostsOneCommand(t *testing.T) {
	h := newHome(t)
	h.run(h.alice.As(playerUID), "tcp 12345")
	pending := h.dial(12345)
	h.expectRequests(lab.Attempt{Member: "bob", Port: 12345, Protocol: "tcp", Program: "lan_program.c.o"})
	h.bob.WaitForStatus("waits for alice", func(s lab.Status) bool {
		return slices.Equal(s.Waiting, []lab.Attempt{{Member: "alice", Port: 12345, Protocol: "tcp"}})
	})
	for pc, want := range map[*lab.Host]string{h.alice.Host: "If that is your game: ghostlan allow 12345/tcp", h.bob.Host: "Waiting for alice to allow TCP 12345"} {
		if text := pc.MustRun("ghostlan", "status"); !strings.Contains(text, want) {
			t.Errorf("%s's status lacks %q:\n%s", pc.Name(), want, text)
		}
	}
	doctorOn(t, h.Lab, h.alice.Host).finds("warning", "port_blocked", "bob wants to reach lan_program.c.o on TCP 12345", "`ghostlan allow 12345/tcp`")
	doctorOn(t, h.Lab, h.bob.Host).finds("warning", "waiting_for_member", "alice", "`ghostlan allow 12345/tcp`")

	if got := h.alice.As(playerUID+1).Ghostlan("allow", "12345/tcp").Problem(); got.Code != "no_permission" {
		t.Errorf("another user got %+v", got)
	}
	h.alice.MustRun("ghostlan", "allow", "12345/TCP")
	h.expectWelcome(pending)
	h.expectRequests()
	h.bob.WaitForStatus("waits no more", func(s lab.Status) bool { return len(s.Waiting) == 0 })

	h.alice.Disconnect()
	if other := h.alice.HostRoom("--relay", h.relay.Address()); len(other.Allowed) > 0 {
		t.Errorf("another room allows %v", other.Allowed)
	}
	h.alice.Disconnect()
	h.alice.Daemon().Stop()
	h.alice.StartDaemon()
	if h.alice.joined = h.alice.ConnectInvite(h.invite); !slices.Equal(h.alice.joined.Allowed, []string{"12345/tcp"}) {
		t.Errorf("the room remembers %v", h.alice.joined.Allowed)
	}
	h.expectWelcome(h.dial(12345))

	for _, args := range [][]string{{"--remove", "12346"}, {"http"}, {"70000"}, {"none"}} {
		if got := h.alice.Ghostlan(append([]string{"allow"}, args...)...); got.ExitCode != 2 {
			t.Error(got)
		}
	}
	h.alice.MustRun("ghostlan", "allow", "--remove", "12345/tcp")
	h.expectBlocked([]uint16{12345}, nil)
}

func TestAPortScanMakesOneNotice(t *testing.T) {
	h := newHome(t)
	h.run(h.alice.As(playerUID), "tcp 20010 tcp 20500")
	h.bob.Do(func() error {
		for port := range uint16(2000) {
			if conn, err := net.DialTimeout("tcp", h.alice.at(20000+port).String(), 500*time.Microsecond); err == nil {
				t.Errorf("port %d is open", 20000+port)
				_ = conn.Close()
			}
		}
		return nil
	})
	h.expectRequests(lab.Attempt{Member: "bob", Protocol: "tcp"})
	if text := h.alice.MustRun("ghostlan", "status"); strings.Count(text, "blocked") != 1 {
		t.Errorf("status says:\n%s", text)
	}
}

func TestOnlyGamesBroadcastsLeaveTheHome(t *testing.T) {
	h := newHome(t)
	var listeners []*lab.Socket
	start := func(pc *lab.Host, how string, targets ...string) {
		var steps string
		for _, target := range targets {
			to := netip.MustParseAddrPort(target)
			listeners = append(listeners, h.bob.ListenUDP(to.Port()))
			steps += fmt.Sprintf(" %s %s %d RTPX", how, to.Addr(), to.Port())
		}
		h.run(pc, steps)
	}
	// Syslog, PipeWire, Kasa, Tuya, LIFX, Jellyfin, UniFi, MikroTik, ROS 2 and KNX, even from the player's account.
	start(h.alice.As(playerUID), "send", homeBroadcast+":514", "224.0.0.56:46214", everyone+":9999", everyone+":6667", everyone+":56700",
		everyone+":7359", everyone+":10001", everyone+":5678", "239.255.0.1:7400", "224.0.23.12:3671")
	listeners = append(listeners, h.bob.ListenUDP(17900))
	h.run(h.alice.As(playerUID), "send 239.255.0.1 17900 RTPS")
	for _, listener := range listeners {
		waitForDiscoveryDrop(h.alice, "stays_home", listener.Port())
	}
	listed := len(listeners)
	// Protocols that no list has.
	start(h.alice.Host, "send", everyone+":12001", roomBroadcast+":12002")
	start(h.alice.As(serviceUID), "send", "239.1.2.3:12003")
	start(h.alice.As(serviceUID), "toss", homeBroadcast+":12004")
	for _, listener := range listeners[listed:] {
		waitForDiscoveryDrop(h.alice, "not_a_game", listener.Port())
	}

	for port, pc := range map[uint16]*lab.Host{12005: h.alice.As(playerUID), 27960: h.alice.As(serviceUID)} {
		lobby := h.bob.ListenUDP(port)
		h.run(pc, fmt.Sprintf("send %s %d game", everyone, port))
		lobby.Receive()
	}
	for _, listener := range listeners {
		if _, heard := listener.TryReceive(10 * time.Millisecond); heard {
			t.Errorf("port %d left the home", listener.Port())
		}
	}
}

func TestTheDoctorNamesWhatKeepsSearchingAtHome(t *testing.T) {
	h := newHome(t)
	for port, pc := range map[uint16]*lab.Host{5353: h.alice.As(playerUID), 27036: h.alice.As(playerUID), 12001: h.alice.As(serviceUID)} {
		item, lobby := fmt.Sprintf("%d/udp", port), h.bob.ListenUDP(port)
		searching := h.run(pc, fmt.Sprintf("send %s %d query", everyone, port))
		h.Eventually("the doctor names "+item, func() bool {
			return slices.ContainsFunc(doctorOn(t, h.Lab, h.alice.Host).diagnose().Findings, func(f finding) bool {
				return f.Code == "stays_home" && strings.Contains(f.Message, "lan_program") && strings.Contains(f.Fix, "`ghostlan allow "+item+"`")
			})
		})
		h.alice.MustRun("ghostlan", "allow", item)
		h.bob.MustRun("ghostlan", "allow", item)
		lobby.Receive()
		searching.Kill()
	}
	doctorOn(t, h.Lab, h.alice.Host).recovers()
}

func TestOpenTTDIsFoundAndJoinedWithNoSetting(t *testing.T) {
	h := newHome(t)
	start := func(pc *lab.Host, args ...string) *lab.Process {
		const settings = "[network]\nserver_name = Alices\nclient_name = Bob\nserver_game_type = local\n[game_creation]\nmap_x = 6\nmap_y = 6\n"
		script := `cd /run/openttd && printf %s "$0" >openttd.cfg && HOME=$PWD exec stdbuf -oL "$@"`
		pc.As(0).MustRun("mkdir", "-pm", "777", "/run/openttd")
		return pc.WithEnv("SDL_VIDEODRIVER=dummy").Start("sh", append([]string{"-c", script, settings, h.Program("openttd"), "-c", "openttd.cfg", "-s", "null", "-m", "null", "-Q", "-d", "net=3"}, args...)...)
	}
	server := start(h.alice.As(playerUID), "-D", "0.0.0.0")
	server.WaitForOutput("Map generated")

	// Its client searches only from a window, so this sends the same three bytes.
	search := h.bob.ListenUDP(0)
	h.Eventually("the search is answered", func() bool {
		search.Send(onPort(homeBroadcast, 3979), []byte{3, 0, 0})
		answer, answered := search.TryReceive(lab.Silence)
		return answered && answer.From == h.alice.at(3979)
	})
	// OpenTTD 13 sometimes hangs before it sends anything, and is then started again.
	var client *lab.Process
	var started time.Time
	h.Eventually("bob is in the game", func() bool {
		if client != nil && time.Since(started) > 8*time.Second && !strings.Contains(client.Output(), "Connected to") {
			client.Kill()
		}
		if client == nil || !client.Running() {
			client, started = start(h.bob.Host, "-v", "sdl", "-b", "8bpp-optimized", "-n", h.alice.joined.Address.String()), time.Now()
		}
		return strings.Contains(server.Output(), "has joined the game")
	})
	h.bob.expectGames(h.alice.hosting("OpenTTD", 3979, "tcp"))
}
