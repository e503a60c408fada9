package sockets

import (
	"encoding/binary"
	"net/netip"
	"path/filepath"
	"unsafe"

	"golang.org/x/sys/windows"
)

const (
	udpTableOwnerPID         = 1
	tcpTableOwnerPIDListener = 3
	// A table can grow between asking for its size and reading it.
	tableAttempts = 4
)

var (
	ipHelper    = windows.NewLazySystemDLL("iphlpapi.dll")
	getUDPTable = ipHelper.NewProc("GetExtendedUdpTable")
	getTCPTable = ipHelper.NewProc("GetExtendedTcpTable")
)

// layout is that of MIB_UDPROW_OWNER_PID or one of its three siblings, each of
// which ends in the process id.
type layout struct {
	tcp                               bool
	family                            uintptr
	rowSize, addrAt, addrSize, portAt int
}

var layouts = []layout{
	{family: windows.AF_INET, rowSize: 12, addrSize: 4, portAt: 4},
	{family: windows.AF_INET6, rowSize: 28, addrSize: 16, portAt: 20},
	{tcp: true, family: windows.AF_INET, rowSize: 24, addrAt: 4, addrSize: 4, portAt: 8},
	{tcp: true, family: windows.AF_INET6, rowSize: 56, addrSize: 16, portAt: 20},
}

func list(tcp bool) (sockets []Socket, err error) {
	for _, l := range layouts {
		if l.tcp != tcp {
			continue
		}
		table, err := l.read()
		if err != nil {
			return nil, err
		}
		count, rows := int(binary.LittleEndian.Uint32(table)), table[4:]
		for i := range min(count, len(rows)/l.rowSize) {
			row := rows[i*l.rowSize:][:l.rowSize]
			addr, _ := netip.AddrFromSlice(row[l.addrAt:][:l.addrSize])
			sockets = append(sockets, Socket{
				TCP: l.tcp, Local: netip.AddrPortFrom(addr.Unmap(), binary.BigEndian.Uint16(row[l.portAt:])),
				owner: uint64(binary.LittleEndian.Uint32(row[l.rowSize-4:])),
			})
		}
	}
	return sockets, nil
}

func (l layout) read() ([]byte, error) {
	get, class := getUDPTable, uintptr(udpTableOwnerPID)
	if l.tcp {
		get, class = getTCPTable, tcpTableOwnerPIDListener
	}
	size := uint32(4 << 10)
	for range tableAttempts {
		table := make([]byte, size)
		result, _, _ := get.Call(uintptr(unsafe.Pointer(&table[0])), uintptr(unsafe.Pointer(&size)), 0, l.family, class, 0)
		switch err := windows.Errno(result); err {
		case windows.ERROR_SUCCESS:
			return table, nil
		case windows.ERROR_NOT_SUPPORTED: // the family is turned off, so it has no sockets
			return make([]byte, 4), nil
		case windows.ERROR_INSUFFICIENT_BUFFER:
		default:
			return nil, err
		}
	}
	return nil, windows.ERROR_INSUFFICIENT_BUFFER
}

func programsOf(sockets []Socket) map[uint64]Program {
	programs := map[uint64]Program{}
	for _, socket := range sockets {
		if _, known := programs[socket.owner]; !known {
			programs[socket.owner] = programOf(uint32(socket.owner))
		}
	}
	return programs
}

func programOf(id uint32) Program {
	process, err := windows.OpenProcess(windows.PROCESS_QUERY_LIMITED_INFORMATION, false, id)
	if err != nil {
		return Program{}
	}
	defer func() { _ = windows.CloseHandle(process) }()
	name, size := make([]uint16, windows.MAX_LONG_PATH), uint32(windows.MAX_LONG_PATH)
	if windows.QueryFullProcessImageName(process, 0, &name[0], &size) != nil {
		return Program{}
	}
	path := windows.UTF16ToString(name[:size])
	return Program{Name: filepath.Base(path), Path: path}
}
