//go:build lab && linux

package bench

import (
	"crypto/ecdh"
	"crypto/rand"
	"fmt"
	"hash/crc32"
	"io"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"path/filepath"
	"slices"

	"github.com/ghostlan/ghostlan/test/lab"
)

const (
	// rivalMTU fills a 1500-byte IPv4 link: both rivals add 60 bytes. Their defaults are lower.
	rivalMTU  = 1440
	rivalPort = 4242

	passwordFile = "/run/password"
)

// rivalAddress is the n-th host's inside a rival's tunnel.
func rivalAddress(n int) netip.Addr { return netip.AddrFrom4([4]byte{10, 90, 0, byte(n + 1)}) }

func (b *bench) bareLink() *route {
	client, server := b.newHost(), b.newHost()
	return b.newRoute("bare link", client, server, server.IPv4())
}

func (b *bench) build(pkg string) (program string) {
	program = filepath.Join(b.tb.TempDir(), filepath.Base(pkg))
	build := exec.Command("go", "build", "-buildvcs=false", "-o", program, pkg)
	build.Env = append(os.Environ(), "CGO_ENABLED=0")
	if output, err := build.CombinedOutput(); err != nil {
		b.tb.Fatalf("%s does not build: %v\n%s", pkg, err, output)
	}
	return program
}

func bringUp(host *lab.Host, adapter string, n int) {
	host.MustRun("ip", "address", "add", rivalAddress(n).String()+"/24", "dev", adapter)
	host.MustRun("ip", "link", "set", adapter, "mtu", fmt.Sprint(rivalMTU), "up")
}

func (b *bench) minimalLoop() *route {
	program, hosts := b.build("./testdata/minimal"), []*lab.Host{b.newHost(), b.newHost()}
	var ends []*lab.Process
	for i, host := range hosts {
		ends = append(ends, host.Start(program, netip.AddrPortFrom(hosts[1-i].IPv4(), rivalPort).String()))
		ends[i].WaitForOutput("ready")
		bringUp(host, "tun0", i)
	}
	return b.newRoute("minimal loop", hosts[0], hosts[1], rivalAddress(1), ends...)
}

// wireguard runs the version that go.mod names.
func (b *bench) wireguard() *route {
	program := b.build("golang.zx2c4.com/wireguard")
	hosts := []*lab.Host{b.newHost(), b.newHost()}
	var keys []*ecdh.PrivateKey
	for range hosts {
		key, err := ecdh.X25519().GenerateKey(rand.Reader)
		b.must(err)
		keys = append(keys, key)
	}
	var ends []*lab.Process
	for i, host := range hosts {
		ends = append(ends, host.Start(program, "--foreground", "wg0"))
		b.configureWireguard(host, fmt.Sprintf("private_key=%x\nlisten_port=%d\npublic_key=%x\nendpoint=%s:%d\nallowed_ip=%s/32\n",
			keys[i].Bytes(), rivalPort, keys[1-i].PublicKey().Bytes(), hosts[1-i].IPv4(), rivalPort, rivalAddress(1-i)))
		bringUp(host, "wg0", i)
	}
	return b.newRoute("wireguard-go", hosts[0], hosts[1], rivalAddress(1), ends...)
}

func (b *bench) configureWireguard(host *lab.Host, settings string) {
	var conn net.Conn
	b.Eventually("wireguard-go listens", func() bool {
		var err error
		conn, err = host.Dial("unix", "/var/run/wireguard/wg0.sock")
		return err == nil
	})
	defer conn.Close()
	_, err := io.WriteString(conn, "set=1\n"+settings+"\n")
	b.must(err)
	var answer string
	if _, err := fmt.Fscan(conn, &answer); answer != "errno=0" {
		b.tb.Fatalf("wireguard-go answered %q, %v", answer, err)
	}
}

// Nebula's faster cipher on this hardware, and the large buffers that its manual suggests.
const nebulaConfig = `
pki: {ca: ca.crt, cert: host.crt, key: host.key}
cipher: aes
listen: {host: 0.0.0.0, port: %d, batch: 64, read_buffer: 10485760, write_buffer: 10485760}
tun: {dev: nebula0, mtu: %d, tx_queue: 5000}
firewall:
  outbound: [{port: any, proto: any, host: any}]
  inbound: [{port: any, proto: any, host: any}]
static_host_map: {"%s": ["%s:%[1]d"]}
`

// nebula's third host is the lighthouse, and the relay if the others cannot reach each other.
func (b *bench) nebula(relayed bool) *route {
	const relayOverhead = 32
	hosts, name, mtu := []*lab.Host{b.newHost(), b.newHost(), b.newHost()}, "Nebula", rivalMTU
	if relayed {
		name, mtu = "Nebula, relayed", rivalMTU-relayOverhead
		for i, host := range hosts[:2] {
			host.MustRun("ip", "route", "add", "blackhole", hosts[1-i].IPv4().String())
		}
	}
	authority := filepath.Join(b.tb.TempDir(), "ca")
	b.driver.MustRun("nebula-cert", "ca", "-name", "bench", "-out-crt", authority+".crt", "-out-key", authority+".key")
	carriers := make([]*lab.Process, len(hosts))
	for i, host := range slices.Backward(hosts) {
		config := fmt.Sprintf(nebulaConfig, rivalPort, mtu, rivalAddress(2), hosts[2].IPv4())
		if i == 2 {
			config += "lighthouse: {am_lighthouse: true}\nrelay: {am_relay: true}\n"
		} else if config += fmt.Sprintf("lighthouse: {hosts: [%s]}\n", rivalAddress(2)); relayed {
			config += fmt.Sprintf("relay: {relays: [%s]}\n", rivalAddress(2))
		}
		host.WriteFile("/run/nebula.yml", config)
		host.MustRun("cp", authority+".crt", "ca.crt")
		host.MustRun("nebula-cert", "sign", "-ca-key", authority+".key", "-name", "host", "-ip", rivalAddress(i).String()+"/24")
		carriers[i] = host.Start("nebula", "-config", "/run/nebula.yml")
		carriers[i].WaitForOutput("Nebula interface is active")
	}
	if !relayed {
		carriers = carriers[:2]
	}
	return b.newRoute(name, hosts[0], hosts[1], rivalAddress(1), carriers...)
}

// kind is a kind of room, and the path that its packets take.
type kind struct {
	name, path string
	flags      []string
}

var (
	privateDirect  = kind{"private", "direct", []string{"--password-file", passwordFile}}
	privateRelayed = kind{"private, relayed", "relay", []string{"--password-file", passwordFile, "--direct=false"}}
	openRelayed    = kind{"open", "relay", nil}
)

func (b *bench) newPlayer() *lab.Host {
	host := b.newHost()
	host.WriteFile(passwordFile, "a long password for the benchmarks")
	host.StartDaemon()
	return host
}

// roomOn differs for each relay, or rooms with one password would meet on the bridge.
func roomOn(relay *lab.Relay) string {
	return fmt.Sprintf("%08X", crc32.ChecksumIEEE([]byte(relay.Address())))
}

// fillRoom returns once each member reaches all the others by the kind's path.
func (b *bench) fillRoom(k kind, size int) (relay *lab.Relay, players []*lab.Host) {
	server := b.newHost()
	// A relay's default limits would be measured instead of the tunnel. Nebula's has none.
	server.WriteFile("/run/relay.toml", "member_packets = 10000000\nmember_bytes = 2000000000\n")
	relay = server.StartRelay("--config", "/run/relay.toml")
	for range size {
		player := b.newPlayer()
		player.Connect(relay.Address(), roomOn(relay), append([]string{"--allow", fmt.Sprint(lab.GamePort, "/tcp")}, k.flags...)...)
		players = append(players, player)
	}
	for _, player := range players {
		player.WaitForStatus("reaches everyone by the path "+k.path, func(s lab.Status) bool {
			return len(s.Peers) == size-1 && !slices.ContainsFunc(s.Peers, func(p lab.Peer) bool { return p.Path != k.path })
		})
	}
	return relay, players
}

func (b *bench) ghostlan(k kind, members int) *route {
	relay, players := b.fillRoom(k, members)
	client, server := players[0], players[members-1]
	carriers := []*lab.Process{client.Daemon(), server.Daemon()}
	if k.path == "relay" {
		carriers = append(carriers, relay.Process)
	}
	r := b.newRoute(k.name, client, server, server.Status().Address, carriers...)
	r.udpOnly = k.name == openRelayed.name
	return r
}
