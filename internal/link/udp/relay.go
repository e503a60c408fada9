package udp

import (
	"net/netip"
	"sync/atomic"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
)

// Stream is a connection to a relay that stands in for UDP.
type Stream = interface {
	// Read waits for one datagram.
	Read(buf []byte) (int, error)
	// Send queues a copy of the datagram without blocking, and reports whether it could.
	Send(datagram []byte) bool
}

// Relay is a Link's way to one relay: an address, or a stream in its place.
type Relay struct {
	*Link
	endpoint link.Endpoint
	keys     seal.Keys
	addr     atomic.Pointer[netip.AddrPort]
	// stream is nil while the relay is reached by UDP.
	stream, lastStream atomic.Pointer[Stream]
}

// SetAddress says where the relay's game traffic goes, and the only source it is taken from.
func (r *Relay) SetAddress(addr netip.AddrPort, takesTrimmed bool) {
	if r.addr.Store(&addr); takesTrimmed {
		r.padded.And(^uint32(1 << r.endpoint.Relay))
	} else {
		r.padded.Or(1 << r.endpoint.Relay)
	}
}

// Keys returns where the membership puts its sessions, for game traffic to be sealed and checked.
func (r *Relay) Keys() *seal.Keys { return &r.keys }

// SetStream sends the relay's game traffic over a stream, or by UDP again if that is nil.
func (r *Relay) SetStream(stream Stream) {
	if stream == nil {
		r.stream.Store(nil)
		return
	}
	r.stream.Store(&stream)
	r.lastStream.Store(&stream)
}

// ServeStream reads a stream until it fails. Control datagrams go to control.
// The rest go to Serve's receivers if this is the last stream that SetStream
// was given, so that what is still on its way after a return to UDP is not lost.
func (r *Relay) ServeStream(stream Stream, control func(datagram []byte)) error {
	<-r.started
	buf, batch, from := make([]byte, r.headroom+ghost.MaxDatagram), make([][]byte, 1), []link.Endpoint{r.endpoint}
	for {
		n, err := stream.Read(buf[r.headroom:])
		if err != nil {
			return err
		}
		batch[0] = buf[:r.headroom+n]
		t, payload, err := ghost.Split(batch[0][r.headroom:])
		if err == nil && t != ghost.TypeGame && t != ghost.TypeExtProbe {
			control(batch[0][r.headroom:])
			continue
		}
		r.receiving.Lock()
		switch last := r.lastStream.Load(); {
		case err != nil || last == nil || *last != stream || r.to.Game == nil || !r.keys.Admits(t, batch[0][r.headroom:]):
			r.strays.Add(1)
		case t == ghost.TypeGame:
			r.to.Game(batch, from, r.headroom)
		case r.to.Probe != nil:
			r.to.Probe(payload)
		}
		r.receiving.Unlock()
	}
}
