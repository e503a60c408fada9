package selftest

import (
	"context"
	"errors"
	"fmt"
	"net"
	"os"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/room/names"
	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/sys/sockets"
	"github.com/ghostlan/ghostlan/vnet"
)

func (r *rig) tryNames(ctx context.Context) (string, error) {
	var table members.Table
	friend := members.Member{Label: "self-test", Address: member}
	table.Update(time.Now(), []members.Member{friend})
	server, err := names.Listen(&table, 0, true)
	if err != nil {
		return "", err
	}
	defer server.Close()
	published := r.system.PublishNames(vnet.NameConfig{Interface: r.adapter.Name(), Server: server.Addr()})
	published.Update(table.Hosts())
	var method string
	resolves := eventually(ctx, func() bool {
		time.Sleep(pause) // a name that is asked for too soon goes to the home's DNS server
		method, err = published.Status()
		return err == nil && localnet.ResolveAsAGame(ctx, friend.DNSName()) == member
	})
	if err := errors.Join(err, published.Close()); err != nil {
		return "", fault.Wrap(fault.NamesUnavailable, "", err)
	} else if !resolves {
		return "", failure("%s does not resolve, though it is published through %s", friend.DNSName(), method)
	}
	return fmt.Sprintf("%s resolved, through %s.", friend.DNSName(), method), nil
}

// tryOwners is what the port rules rest on.
func tryOwners(context.Context) (string, error) {
	conn, err := net.ListenUDP("udp4", &net.UDPAddr{IP: self.AsSlice()})
	if err != nil {
		return "", err
	}
	defer conn.Close()
	list, err := sockets.List(false)
	if err != nil {
		return "", err
	}
	finder := sockets.Finder{Helper: os.Getenv("GHOSTLAN_PROGRAMS_HELPER")}
	defer finder.Close()
	found := finder.Programs(slices.DeleteFunc(list, func(s sockets.Socket) bool { return s.Local.String() != conn.LocalAddr().String() }))
	if len(found) != 1 || found[0].User == "" || found[0].Name == "" {
		return "", failure("the system does not tell whose a socket is, so games that Ghostlan does not know will be blocked")
	}
	return "The system told which program and user have a socket.", nil
}
