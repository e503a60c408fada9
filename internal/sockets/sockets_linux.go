package sockets

import (
	"encoding/binary"
	"encoding/hex"
	"errors"
	"io/fs"
	"net/netip"
	"os"
	"path/filepath"
	"strconv"
	"strings"
)

// The columns of /proc/net/udp and its like, as proc_net(5) has them.
const (
	localColumn  = 1
	remoteColumn = 2
	stateColumn  = 3
	inodeColumn  = 9

	stateListening = "0A"
)

func list(tcp bool) (sockets []Socket, err error) {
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
	socket := Socket{TCP: tcp, Local: parseEndpoint(columns[localColumn]), Remote: parseEndpoint(columns[remoteColumn]), owner: inode}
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

// programsOf sees the caller's own processes, or all of them for root.
func programsOf(sockets []Socket) map[uint64]Program {
	wanted := map[string]uint64{}
	for _, socket := range sockets {
		wanted["socket:["+strconv.FormatUint(socket.owner, 10)+"]"] = socket.owner
	}
	programs := map[uint64]Program{}
	processes, _ := filepath.Glob("/proc/[0-9]*") // it fails only for a bad pattern
	for _, process := range processes {
		descriptors, _ := os.ReadDir(process + "/fd") // another user's, or it has just ended
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(process + "/fd/" + descriptor.Name())
			// Wine's server holds a copy of each socket of the games that it runs.
			if inode, ok := wanted[target]; ok && (programs[inode].Name == "" || strings.HasPrefix(programs[inode].Name, "wineserver")) {
				name, _ := os.ReadFile(process + "/comm")
				programs[inode] = Program{Name: strings.TrimSpace(string(name))}
			}
		}
	}
	return programs
}
