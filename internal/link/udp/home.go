package udp

import (
	"context"
	"net"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// ServeHome gives Serve's Game receiver what members broadcast to link.HomePort, until ctx
// ends. Answers leave from the Link's own socket. It fails if the port is taken.
func (l *Link) ServeHome(ctx context.Context) error {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{Port: link.HomePort})
	if err != nil {
		return err
	}
	defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
	defer conn.Close()
	<-l.started
	for buffer := make([]byte, l.headroom+ghost.MaxDatagram); ctx.Err() == nil; {
		n, from, err := conn.ReadFromUDPAddrPort(buffer[l.headroom:])
		if err == nil && isDirect(buffer[l.headroom:][:n]) && l.to.Game != nil {
			l.receiving.Lock()
			l.to.Game([][]byte{buffer[:l.headroom+n]}, []link.Endpoint{link.At(unmap(from))}, l.headroom)
			l.receiving.Unlock()
		}
	}
	return nil
}
