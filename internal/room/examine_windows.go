package room

import (
	"context"
	"errors"
	"net"

	"github.com/ghostlan/ghostlan/internal/control"
)

// knockOut sends nothing. Windows would not tell of a drop, and would then let the knock in as an answer.
func knockOut(*net.UDPConn) control.Passage { return control.Untested }

// Windows Firewall judges each socket by its program, so ours says nothing of a game's.
func listenBehindFirewall(context.Context, string) (net.PacketConn, error) {
	return nil, errors.ErrUnsupported
}
