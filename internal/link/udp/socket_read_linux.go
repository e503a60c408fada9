package udp

import (
	"golang.org/x/sys/unix"

	"github.com/ghostlan/ghostlan/internal/sys/fastpath"
)

const (
	// The kernel joins datagrams of one size from one sender into a GSO batch of up
	// to 64 kB (UDP_GRO). One recvmmsg takes up to gsoSlots GSO batches or lone datagrams.
	gsoSize  = 1 << 16
	gsoSlots = 16
	// maxBacklog datagrams are about 1.5 MB of a bulk transfer. Any more stay in the socket's queue.
	maxBacklog = 1024
)

type platformReader struct {
	batch
	turns      fastpath.Turns
	gsoBatches [][gsoSize]byte
	// What has been received but not sorted begins at this offset in this slot.
	slot, offset int
	count        int // of the messages in this batch
	report       errorReport

	// backlog is a ring of waiting bulk, made when there first is some.
	backlog        []waiting
	first, waiting int
	// spare buffers are used last in, first out, so that few are ever made.
	spare [][]byte
}

type waiting struct {
	Message
	buffer []byte
}

func (r *Reader) prepare() {
	r.init(r.fill)
	r.gsoBatches = make([][gsoSize]byte, min(r.depth, gsoSlots))
	for i := range r.gsoBatches {
		r.point(i, r.gsoBatches[i][:])
		r.gather(i, i, 1)
		r.rearm(i)
	}
}

// rearm restores the lengths that the kernel overwrites.
func (r *Reader) rearm(i int) {
	r.headers[i].header.Namelen = unix.SizeofSockaddrInet6
	r.headers[i].header.SetControllen(controlSize)
}

// Read waits for a datagram and returns it with those that are queued behind it.
// After ReportBounces it may return none.
func (r *Reader) Read() ([]Message, error) {
	r.turns.Take(r.count)
	r.count = 0
	err := r.socket.raw.Read(r.call)
	if err != nil {
		err = r.readUnpolled(err)
	} else if r.count == 0 && r.errno != 0 && r.errno != unix.EAGAIN && !r.socket.mayBeBounce(r.errno) {
		err = r.errno
	}
	return r.messages[:r.count], err
}

// fill empties the socket's queue, and then tops the batch up with bulk. It
// reports false, to wait, only if it has nothing.
func (r *Reader) fill(fd uintptr) bool {
	r.takeBounces(fd)
	for more := true; r.hasRoom() && (more || r.slot < r.done); {
		if r.slot < r.done {
			r.unload()
		} else {
			r.syscall(unix.SYS_RECVMMSG, fd, 0, len(r.gsoBatches))
			r.slot, more = 0, r.done == len(r.gsoBatches)
			if r.socket.mayBeBounce(r.errno) {
				return true // the next Read takes it, and whatever it hid
			}
		}
	}
	for ; r.count < BatchSize && r.waiting > 0; r.count++ {
		next := &r.backlog[r.first]
		r.spare = append(r.spare, r.buffers[r.count])
		r.messages[r.count], r.buffers[r.count] = next.Message, next.buffer
		r.first, r.waiting = (r.first+1)%maxBacklog, r.waiting-1
	}
	if r.count == 0 && r.errno == unix.EAGAIN && !r.socket.errorsQueued.Load() {
		r.turns.Waited()
		return false
	}
	return true
}

// hasRoom leaves half of each batch to any bulk, so that a flood cannot stall it.
func (r *Reader) hasRoom() bool {
	return r.count < BatchSize && (r.waiting == 0 || r.count < BatchSize/2 && r.waiting < maxBacklog)
}

// unload sorts the current slot's datagrams into the batch and the backlog.
// Each is copied, since its user writes before it and after it.
func (r *Reader) unload() {
	header := &r.headers[r.slot]
	m := Message{Remote: readName(&r.names[r.slot])}
	gsoBatch := r.gsoBatches[r.slot][:header.length]
	size := r.controls[r.slot].read(int(header.header.Controllen), &m)
	if size <= 0 {
		size = len(gsoBatch)
	}
	for r.hasRoom() {
		end := min(r.offset+size, len(gsoBatch))
		if m.Data = gsoBatch[r.offset:end]; r.Bulk != nil && r.Bulk(m.Data) {
			r.postpone(m)
		} else {
			r.messages[r.count] = r.copied(m, r.buffers[r.count])
			r.count++
		}
		if r.offset = end; end == len(gsoBatch) {
			r.rearm(r.slot)
			r.slot, r.offset = r.slot+1, 0
			return
		}
	}
}

func (r *Reader) postpone(m Message) {
	if r.backlog == nil {
		r.backlog = make([]waiting, maxBacklog)
	}
	if len(r.spare) == 0 {
		r.spare = append(r.spare, r.newBuffer())
	}
	buffer := r.spare[len(r.spare)-1]
	r.spare = r.spare[:len(r.spare)-1]
	r.backlog[(r.first+r.waiting)%maxBacklog] = waiting{r.copied(m, buffer), buffer}
	r.waiting++
}

func (r *Reader) copied(m Message, buffer []byte) Message {
	data := buffer[r.headroom:]
	m.Data = data[:copy(data, m.Data)]
	return m
}
