package sockets

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"strconv"
	"strings"
)

// The columns of /proc/net/udp and its like, as proc_net(5) has them.
const (
	localColumn  = 1
	remoteColumn = 2
	stateColumn  = 3
	uidColumn    = 7
	inodeColumn  = 9

	stateListening = "0A"
)

// List returns the TCP listeners, or the UDP sockets.
func List(tcp bool) ([]Socket, error) {
	if sockets, err := askKernel(tcp); err == nil {
		return sockets, nil
	}
	return readProc(tcp) // a kernel may be built without sock_diag
}

func readProc(tcp bool) (sockets []Socket, err error) {
	names := []string{"udp", "udp6"}
	if tcp {
		names = []string{"tcp", "tcp6"}
	}
	for _, name := range names {
		text, err := os.ReadFile("/proc/self/net/" + name)
		if err != nil && (!errors.Is(err, fs.ErrNotExist) || !strings.HasSuffix(name, "6")) {
			return nil, err
		}
		for line := range strings.Lines(string(text)) {
			if socket, ok := parseLine(line, tcp); ok {
				sockets = append(sockets, socket)
			}
		}
	}
	return sockets, nil
}

func parseLine(line string, tcp bool) (Socket, bool) {
	columns := strings.Fields(line)
	if len(columns) <= inodeColumn || (tcp && columns[stateColumn] != stateListening) {
		return Socket{}, false
	}
	inode, err := strconv.ParseUint(columns[inodeColumn], 10, 64)
	socket := Socket{TCP: tcp, Local: parseEndpoint(columns[localColumn]), Remote: parseEndpoint(columns[remoteColumn]), owner: inode, User: columns[uidColumn]}
	return socket, err == nil && socket.Local.IsValid()
}

// parseEndpoint reads ADDRESS:PORT in hex, whose address is 32-bit words in the
// machine's byte order. Port 0 stands for no endpoint.
func parseEndpoint(text string) netip.AddrPort {
	addrText, portText, _ := strings.Cut(text, ":")
	octets, addrErr := hex.DecodeString(addrText)
	port, portErr := strconv.ParseUint(portText, 16, 16)
	for word := octets; len(word) >= 4; word = word[4:] {
		binary.NativeEndian.PutUint32(word, binary.BigEndian.Uint32(word))
	}
	addr, ok := netip.AddrFromSlice(octets)
	if addrErr != nil || portErr != nil || !ok || port == 0 {
		return netip.AddrPort{}
	}
	return netip.AddrPortFrom(addr.Unmap(), uint16(port))
}

// IsPerson reports whether a uid is in the range that systems keep for people's accounts.
func IsPerson(user string) bool {
	const first, lastLocal, lastReserved = 1000, 60513, 65535 // systemd's dynamic users and nobody lie between
	uid, err := strconv.ParseUint(user, 10, 32)
	return err == nil && uid >= first && (uid <= lastLocal || uid > lastReserved)
}
