package transport

import (
	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/internal/fastpath"
)

// The kernel joins datagrams of one size from one sender into a train of up to
// 64 kB (UDP_GRO). One recvmmsg takes up to trainSlots trains or lone datagrams.
const (
	trainSize  = 1 << 16
	trainSlots = 16
)

type platformReader struct {
	batch
	turns  fastpath.Turns
	trains *[trainSlots][trainSize]byte
	// What has been received but not returned begins at this offset in this slot.
	slot, offset int
}

func (r *Reader) prepare() {
	r.init(r.receive)
	r.trains = new([trainSlots][trainSize]byte)
	for i := range r.trains {
		r.point(i, r.trains[i][:])
		r.gather(i, i, 1)
		r.rearm(i)
	}
}

// rearm restores the lengths that the kernel overwrites.
func (r *Reader) rearm(i int) {
	r.headers[i].header.Namelen = unix.SizeofSockaddrInet6
	r.headers[i].header.SetControllen(controlSize)
}

// receive reports false to wait for the socket.
func (r *Reader) receive(fd uintptr) bool {
	if r.syscall(unix.SYS_RECVMMSG, fd, 0, trainSlots); r.errno == unix.EAGAIN {
		r.turns.Waited()
		return false
	}
	return true
}

// Read waits for a datagram and returns it with those that are queued behind it.
func (r *Reader) Read() ([]Message, error) {
	r.turns.Take()
	if r.slot >= r.done {
		r.slot, r.done = 0, 0
		if err := r.socket.raw.Read(r.call); err != nil {
			return nil, err
		}
		if r.errno != 0 {
			return nil, r.errno
		}
	}
	count := 0
	for r.slot < r.done && count < BatchSize {
		count = r.unload(count)
	}
	return r.messages[:count], nil
}

// unload adds the current slot's datagrams to count messages, and returns the
// new count. Each is copied, since its user writes before it and after it.
func (r *Reader) unload(count int) int {
	header := &r.headers[r.slot]
	m := Message{Remote: readName(&r.names[r.slot])}
	train := r.trains[r.slot][:header.length]
	size := r.controls[r.slot].read(int(header.header.Controllen), &m)
	if size <= 0 {
		size = len(train)
	}
	for ; count < BatchSize; count++ {
		end, buffer := min(r.offset+size, len(train)), r.buffers[count][r.headroom:]
		m.Data = buffer[:copy(buffer, train[r.offset:end])]
		r.messages[count] = m
		if r.offset = end; end == len(train) {
			r.rearm(r.slot)
			r.slot, r.offset = r.slot+1, 0
			return count + 1
		}
	}
	return count
}
