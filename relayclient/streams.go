package relayclient

import (
	"bytes"
	"context"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
)

// Stream is a connection to the relay over QUIC or TLS. Read waits for one datagram.
// Send queues a copy of one, never blocks, and is safe for concurrent use.
type Stream = interface {
	Read(buf []byte) (int, error)
	Send(datagram []byte) bool
}

// StreamConn is a Conn that can move its game traffic to a Stream. A Client
// that is given one falls back to TLS while UDP does not reach the relay.
type StreamConn interface {
	Conn
	// ServeStream reads the stream until that fails, and calls control with
	// each datagram that it would pass to Handle had it come by UDP.
	ServeStream(stream Stream, control func(datagram []byte)) error
	// SetStream says where game traffic goes from now on; nil is UDP. It must
	// not block or call the Client.
	SetStream(stream Stream)
}

// streams runs the connections that the machine wants.
type streams struct {
	running map[*stream]*runningStream
	// inUse is the one that the StreamConn has been given.
	inUse carrier.Conn
	// dropped is the count of those that have ended.
	dropped uint64
}

type runningStream struct {
	cancel context.CancelFunc
	conn   carrier.Conn // nil until it is open
}

func (s *streams) drops() uint64 {
	drops := s.dropped
	for _, running := range s.running {
		if running.conn != nil {
			drops += running.conn.Dropped()
		}
	}
	return drops
}

// syncStreams dials the streams that the machine wants, closes the rest, and
// points game traffic at the link in use.
func (c *Client) syncStreams() {
	wanted := c.machine.streams()
	for s, running := range c.streams.running {
		if !slices.Contains(wanted, s) {
			running.cancel()
		}
	}
	for _, s := range wanted {
		if c.streams.running[s] == nil {
			ctx, cancel := context.WithCancel(context.Background())
			running := &runningStream{cancel: cancel}
			c.streams.running[s] = running
			c.workers.Go(func() { c.runStream(ctx, s, running) })
		}
	}
	switch link := c.machine.relay; {
	case link == nil:
	case link.stream == nil && c.streams.inUse != nil:
		c.streams.inUse = nil
		c.conn.SetStream(nil)
	case link.stream != nil:
		if running := c.streams.running[link.stream]; running != nil && running.conn != c.streams.inUse {
			c.streams.inUse = running.conn
			c.conn.SetStream(running.conn)
		}
	}
}

func (c *Client) runStream(ctx context.Context, s *stream, running *runningStream) {
	defer running.cancel()
	conn, link, err := race(ctx, s.ways, s.dial)
	if err == nil {
		context.AfterFunc(ctx, conn.Close)
		c.post(func(now time.Time) {
			running.conn = conn
			c.machine.streamOpened(now, s, link, conn.Send)
		})
		err = c.conn.ServeStream(conn, func(datagram []byte) {
			datagram = bytes.Clone(datagram)
			c.post(func(now time.Time) { c.machine.handleStream(now, s, datagram) })
		})
		defer conn.Wait()
		defer conn.Close()
	}
	c.post(func(now time.Time) {
		if delete(c.streams.running, s); conn != nil {
			c.streams.dropped += conn.Dropped()
		}
		c.machine.streamEnded(now, s, err)
	})
}
