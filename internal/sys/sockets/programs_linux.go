package sockets

import (
	"encoding/json"
	"errors"
	"io"
	"net"
	"os"
	"path/filepath"
	"slices"
	"strconv"
	"strings"
	"time"
)

const (
	// A helper that is slower than this leaves the programs unknown.
	helperTimeout = 2 * time.Second
	// A socket that no process was seen to hold is looked for again after this time.
	unknownFor = 5 * time.Second
)

// Finder finds the programs that hold sockets. Its zero value sees the caller's
// own processes, or all of them for root. It is not safe for concurrent use.
type Finder struct {
	// Helper is the socket of a Serve that sees more.
	Helper string

	conn    net.Conn
	holders map[uint64]Program // by inode
	readAt  time.Time
}

// Programs returns one for each socket. It reads the processes anew only for a socket that is new.
func (f *Finder) Programs(sockets []Socket) (programs []Program) {
	if slices.ContainsFunc(sockets, func(s Socket) bool {
		holder, seen := f.holders[s.owner]
		return !seen || holder.Process == 0 && time.Since(f.readAt) > unknownFor
	}) {
		f.holders, f.readAt = f.read(), time.Now()
	}
	for _, socket := range sockets {
		program := f.holders[socket.owner]
		program.User = socket.User
		f.holders[socket.owner], programs = program, append(programs, program)
	}
	return programs
}

func (f *Finder) read() map[uint64]Program {
	if f.Helper == "" {
		return holders()
	}
	found := map[uint64]Program{}
	if f.conn == nil {
		conn, err := net.DialTimeout("unix", f.Helper, helperTimeout)
		if err != nil {
			return found
		}
		f.conn = conn
	}
	_ = f.conn.SetDeadline(time.Now().Add(helperTimeout))
	if _, err := f.conn.Write([]byte{'\n'}); err != nil || json.NewDecoder(f.conn).Decode(&found) != nil {
		f.Close()
	}
	return found
}

// Close lets the helper end.
func (f *Finder) Close() {
	if f.conn != nil {
		_ = f.conn.Close()
		f.conn = nil
	}
}

// Serve answers each byte with the holders of all sockets, until the caller
// hangs up. It takes no input, because it runs with the right to inspect every process.
func Serve(conn io.ReadWriter) error {
	for {
		if _, err := conn.Read(make([]byte, 1)); errors.Is(err, io.EOF) {
			return nil
		} else if err != nil {
			return err
		}
		if err := json.NewEncoder(conn).Encode(holders()); err != nil {
			return err
		}
	}
}

func holders() map[uint64]Program {
	programs, wines := map[uint64]Program{}, map[uint64]uint32{}
	processes, _ := filepath.Glob("/proc/[0-9]*") // it fails only for a bad pattern
	for _, process := range processes {
		var program Program
		descriptors, _ := os.ReadDir(process + "/fd") // another user's, or it has just ended
		for _, descriptor := range descriptors {
			target, _ := os.Readlink(process + "/fd/" + descriptor.Name())
			inode, err := strconv.ParseUint(strings.TrimSuffix(strings.TrimPrefix(target, "socket:["), "]"), 10, 64)
			if err != nil {
				continue
			}
			if program.Process == 0 {
				name, _ := os.ReadFile(process + "/comm")
				id, _ := strconv.ParseUint(filepath.Base(process), 10, 32)
				program = Program{Name: strings.TrimSpace(string(name)), Process: uint32(id)}
			}
			if other, shared := programs[inode]; !shared || program.outranks(other) {
				programs[inode] = program
			}
			if program.isWineServer() {
				wines[inode] = program.Process
			}
		}
	}
	// Only the server holds a listener that has had no guest, so one Wine counts as one process.
	for inode, server := range wines {
		programs[inode] = Program{Name: programs[inode].Name, Process: server}
	}
	return programs
}

// outranks picks among those that share a socket. Wine's server holds a copy of
// each of its games', and a child may hold its parent's.
func (p Program) outranks(other Program) bool {
	if p.isWineServer() != other.isWineServer() {
		return other.isWineServer()
	}
	return p.Process < other.Process
}

func (p Program) isWineServer() bool { return strings.HasPrefix(p.Name, "wineserver") }
