package daemon

import (
	"context"
	"crypto/ed25519"
	"time"

	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

// A relay that has failed is started again this often, until it runs.
const relayRetry = time.Second

// runRelay runs a relay for this connection's room alone, until stop is called.
func (c *connection) runRelay() (stop func(), err error) {
	server, err := c.listen()
	if err != nil {
		return nil, err
	}
	c.forwarded.open()
	ctx, cancel := context.WithCancel(context.Background())
	stopped := make(chan struct{})
	go func() {
		defer close(stopped)
		for err := c.serve(ctx, server); ctx.Err() == nil; {
			c.log.Error("the relay has stopped, and is being started again", "error", err)
			select {
			case <-ctx.Done():
				return
			case <-time.After(relayRetry):
			}
			if server, err = c.listen(); err == nil {
				err = c.serve(ctx, server)
			}
		}
	}()
	return func() {
		cancel()
		<-stopped
		c.forwarded.close() // only now, so that the relay's goodbyes get out
	}, nil
}

func (c *connection) serve(ctx context.Context, server *relay.Server) error {
	defer context.AfterFunc(ctx, func() { _ = server.Close() })()
	return c.system.serveRelay(server)
}

func (c *connection) listen() (*relay.Server, error) {
	request := c.settings()
	id, key, err := relay.LoadIdentity(c.store.dir)
	if err != nil {
		return nil, err
	}
	server, err := relay.Listen(request.Listen, id, c.log)
	if err != nil {
		return nil, err
	}
	server.SetKey(key)
	// The router opens it to the internet, and no game joins a private room by itself.
	settings := relay.DefaultSettings()
	settings.Strict = request.Private
	server.Configure(time.Now(), settings)
	var tag ghost.RoomTag
	if request.Private {
		tag = ghost.RoomTag(roomkey.Derive(request.Secret, request.Room).Relay[ed25519.SeedSize:])
	}
	// An open room's code may be empty. Our own join then learns it, and it is stored.
	server.Dedicate(request.Room, tag)
	return server, nil
}
