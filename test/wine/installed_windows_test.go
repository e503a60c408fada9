//go:build installed

package wine

import (
	"bufio"
	"crypto/rand"
	"encoding/json"
	"errors"
	"fmt"
	"net"
	"net/netip"
	"os"
	"os/exec"
	"runtime"
	"slices"
	"strings"
	"testing"
	"time"
	"unsafe"

	"github.com/Microsoft/go-winio"
	"golang.org/x/sys/windows"

	"github.com/ghostlan/ghostlan/internal/control"
)

// What Windows keeps of a room: adapters, firewall rules and DNS rules.
const traces = `"$(@(Get-NetAdapter Ghostlan -ErrorAction Ignore).Count) ` +
	`$(@(Get-NetFirewallRule -Group Ghostlan -ErrorAction Ignore).Count) ` +
	`$(@(Get-DnsClientNrptRule | Where-Object Namespace -contains '.ghost.internal').Count)"`

func ghostlan(t *testing.T, arguments ...string) []byte {
	t.Helper()
	output, err := exec.Command("ghostlan", arguments...).CombinedOutput()
	if err != nil {
		t.Fatalf("ghostlan %v: %v\n%s", arguments, err, output)
	}
	return output
}

func eventually(t *testing.T, what, want string, get func() string) {
	t.Helper()
	for deadline := time.Now().Add(2 * patience); ; time.Sleep(200 * time.Millisecond) {
		if got := get(); got == want {
			return
		} else if time.Now().After(deadline) {
			t.Fatalf("%s gives %q, not %q", what, got, want)
		}
	}
}

func expectShell(t *testing.T, script, want string) {
	t.Helper()
	eventually(t, script, want, func() string {
		output, _ := exec.Command("powershell", "-NoProfile", "-Command", script).CombinedOutput()
		return strings.TrimSpace(string(output))
	})
}

func awaitRoom(t *testing.T) {
	t.Helper()
	eventually(t, "status", "connected", func() string {
		var status control.Status
		output, _ := exec.Command("ghostlan", "status", "--json").Output()
		_ = json.Unmarshal(output, &status)
		return string(status.State)
	})
}

func listenUDP(t *testing.T, port int) *net.UDPConn {
	socket, err := net.ListenUDP("udp4", &net.UDPAddr{Port: port})
	if err != nil {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = socket.Close() })
	return socket
}

// expectToHear repeats the guest's datagram, as a game would, for less time than
// a conversation with a closed port would last.
func expectToHear(t *testing.T, game *net.UDPConn, guest player, host netip.Addr, text string) {
	t.Helper()
	buffer := make([]byte, 1500)
	for range 20 {
		guest.send(gamePort, host, []byte(text))
		_ = game.SetReadDeadline(time.Now().Add(500 * time.Millisecond))
		if n, from, err := game.ReadFromUDPAddrPort(buffer); err == nil && string(buffer[:n]) == text && from.Addr() == guest.address {
			return
		}
	}
	t.Fatalf("the game never heard %q", text)
}

// This needs a real Windows, with Ghostlan installed and in no room, and an
// administrator. The guest is in memory, since a PC has one adapter.
func TestTheInstalledServiceCarriesAGame(t *testing.T) {
	relayAddress, host := netip.MustParseAddrPort("127.0.0.1:40001"), netip.MustParseAddr("10.80.0.200")
	t.Cleanup(func() { _ = exec.Command("ghostlan", "disconnect").Run() })
	ghostlan(t, "host", "--open", "--room", "WINE", "--name", "host", "--address", host.String(), "--game-port", "2342")
	guest := join(t, relayAddress, "guest")
	expectShell(t, traces, "1 2 1")
	expectShell(t, `(Get-NetIPInterface -InterfaceAlias Ghostlan -AddressFamily IPv4).NlMtu`, "1428")
	expectShell(t, `(Get-NetConnectionProfile -InterfaceAlias Ghostlan).NetworkCategory`, "Private")
	eventually(t, "the guest's name", guest.address.String(), func() string {
		addresses, _ := net.LookupHost("guest.ghost.internal")
		return strings.Join(slices.Compact(addresses), " ")
	})

	client := listenUDP(t, 0)
	if _, err := client.WriteToUDPAddrPort([]byte("join"), netip.AddrPortFrom(guest.address, gamePort)); err != nil {
		t.Fatal(err)
	}
	guest.expect(t, host, gamePort, []byte("join"))
	expectToHear(t, client, guest, host, "welcome")
	_ = client.Close()
	server := listenUDP(t, gamePort)
	expectToHear(t, server, guest, host, "now you host")

	program, _ := os.Executable() // it cannot fail on Windows
	expectShell(t, fmt.Sprintf(`New-NetFirewallRule -DisplayName 'Test game' -Program '%s' -Protocol UDP -Action Block | Out-Null`, program), "")
	t.Cleanup(func() { expectShell(t, `Remove-NetFirewallRule -DisplayName 'Test game'`, "") })
	if exam, err := control.NewClient(control.SocketPath()).Examine(t.Context(), false); err != nil || exam.Firewall == nil || !slices.Contains(exam.Firewall.Blocked, "2342/udp") {
		t.Errorf("the doctor is told %+v, %v", exam.Firewall, err)
	}
	ghostlan(t, "doctor", "--unblock", "2342/udp")
	expectToHear(t, server, join(t, relayAddress, "unblocked"), host, "past the rule")
	expectShell(t, `Disable-NetFirewallRule -DisplayName 'Ghostlan room'; (ghostlan doctor --json | ConvertFrom-Json).findings.code -contains 'firewall_drops'`, "True")

	expectShell(t, `Stop-Process -Force -Id (Get-CimInstance Win32_Service | Where-Object Name -eq Ghostlan).ProcessId`, "")
	awaitRoom(t)
	expectShell(t, traces, "1 2 1")
	expectToHear(t, server, join(t, relayAddress, "late"), host, "after the crash")
	ghostlan(t, "disconnect")
	expectShell(t, traces, "0 0 0")

	ghostlan(t, "host", "--dht", "none")
	awaitRoom(t)
	expectShell(t, `(Get-NetIPInterface -InterfaceAlias Ghostlan -AddressFamily IPv4).NlMtu`, "1500")
	ghostlan(t, "disconnect")
	expectShell(t, traces, "0 0 0")
}

// The guest logs in once, so joining and leaving the group must work on the same token.
func TestOnlyThoseWhoWereAddedDriveTheService(t *testing.T) {
	const guest = "ghostlan-guest"
	password := "a1!" + rand.Text()[:10]
	manage := func(arguments ...string) {
		t.Helper()
		if output, err := exec.Command("net", arguments...).CombinedOutput(); err != nil {
			t.Fatalf("net %v: %v\n%s", arguments[:2], err, output)
		}
	}
	manage("user", guest, password, "/add")
	t.Cleanup(func() { manage("user", guest, "/delete") })
	token := logIn(t, guest, password)
	expectCalls := func(trusted bool) {
		t.Helper()
		for path, want := range map[string]bool{"status": true, "invite": trusted} {
			if got := statusLineAs(t, token, "/v1/"+path); strings.Contains(got, " 403 ") == want {
				t.Errorf("trusted: %v, and %s gives %q", trusted, path, got)
			}
		}
	}
	expectCalls(false)
	manage("localgroup", "ghostlan-users", guest, "/add")
	expectCalls(true)
	manage("localgroup", "ghostlan-users", guest, "/delete")
	expectCalls(false)
}

func logIn(t *testing.T, user, password string) (token windows.Token) {
	const interactive = 2
	wide := windows.StringToUTF16Ptr
	if ok, _, err := windows.NewLazySystemDLL("advapi32.dll").NewProc("LogonUserW").Call(uintptr(unsafe.Pointer(wide(user))),
		uintptr(unsafe.Pointer(wide("."))), uintptr(unsafe.Pointer(wide(password))), interactive, 0, uintptr(unsafe.Pointer(&token))); ok == 0 {
		t.Fatal(err)
	}
	t.Cleanup(func() { _ = token.Close() })
	return token
}

// statusLineAs opens the pipe as another user.
func statusLineAs(t *testing.T, token windows.Token, path string) string {
	t.Helper()
	runtime.LockOSThread()
	defer runtime.UnlockOSThread()
	if ok, _, err := windows.NewLazySystemDLL("advapi32.dll").NewProc("ImpersonateLoggedOnUser").Call(uintptr(token)); ok == 0 {
		t.Fatal(err)
	}
	conn, err := winio.DialPipeAccessImpLevel(t.Context(), control.SocketPath(), windows.FILE_GENERIC_READ|windows.FILE_WRITE_DATA, winio.PipeImpLevelIdentification)
	if err := errors.Join(err, windows.RevertToSelf()); err != nil {
		t.Fatal(err)
	}
	defer conn.Close()
	fmt.Fprintf(conn, "GET %s HTTP/1.0\r\n\r\n", path)
	line, err := bufio.NewReader(conn).ReadString('\n')
	if err != nil {
		t.Fatal(err)
	}
	return line
}
