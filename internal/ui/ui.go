// Package ui serves Ghostlan's page on loopback, as the player, and passes its
// requests on to the daemon. docs/ui.md says who can reach it.
package ui

import (
	"context"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"sync"
	"time"

	"golang.org/x/net/netutil"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

const (
	// A browser can take minutes to start, and a player to copy the address.
	firstPagePatience = 5 * time.Minute
	// This outlasts a reload, or a tab that is closed by mistake and brought back.
	lingering = time.Minute

	maxConnections = 128
	requestTimeout = 10 * time.Second
	maxHeaderSize  = 64 << 10 // browsers send the cookies of every other port on loopback
)

// Options configure Run.
type Options struct {
	// Socket is the daemon's control socket.
	Socket string
	// Invite is untrusted text, such as a clicked link. The page asks before joining.
	Invite string
	// StartService asks the system to start the daemon. It is nil where that cannot help.
	StartService func(context.Context) error
	// Ready is called once the page can be opened.
	Ready func(Page)
}

// Page says where the page is.
type Page struct {
	// URL admits whoever has it.
	URL string
	// LaunchURL is safe on a command line: it works once, and only for this user.
	LaunchURL string
	// Shared means that an earlier Run serves the page, and this one returns at once.
	Shared bool
}

// Run serves the page until it has been closed for a while, or ctx ends. If the
// user has a server already, it hands the invite to that one instead.
func Run(ctx context.Context, options Options) error {
	place := findMeetingPlace(options.Socket)
	page, err := place.joinOrClaim(ctx, options.Invite)
	if err != nil {
		return err
	}
	if page != nil {
		options.Ready(*page)
		return nil
	}
	defer place.release()

	listener, err := net.Listen("tcp4", "127.0.0.1:0")
	if err != nil {
		return fault.New(fault.ListenFailed, fmt.Sprintf("cannot listen on 127.0.0.1 (%v): check that the loopback adapter is up", err))
	}
	address, _ := netip.ParseAddrPort(listener.Addr().String())
	s := newServer(address, control.NewClient(options.Socket), options.StartService)
	place.announce(s.door.address, s.door.token)
	first := s.launch(ctx, options.Invite)

	ctx, stop := context.WithCancel(ctx)
	defer stop()
	s.lifetime = ctx
	web := &http.Server{
		Handler: s.routes(), BaseContext: func(net.Listener) context.Context { return ctx },
		ReadHeaderTimeout: requestTimeout, IdleTimeout: requestTimeout, MaxHeaderBytes: maxHeaderSize,
	}
	var running sync.WaitGroup
	running.Go(func() { s.watcher.run(ctx) })
	running.Go(func() {
		defer stop()
		_ = web.Serve(netutil.LimitListener(listener, maxConnections)) // it returns when closed
	})
	options.Ready(first)
	s.pages.waitUntilAbandoned(ctx)
	// Whoever takes the port next must not be mistaken for this server.
	place.release()
	stop()
	_ = web.Close()
	running.Wait()
	return nil
}
