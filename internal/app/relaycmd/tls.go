package relaycmd

import (
	"context"
	"encoding/hex"
	"log/slog"
	"time"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
	"github.com/ghostlan/ghostlan/internal/link/quic"
	"github.com/ghostlan/ghostlan/internal/link/wss"
	"github.com/ghostlan/ghostlan/internal/relay"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const (
	certificateFile = "tls.pem"
	// A renewed certificate's pin is announced within this.
	renewalInterval = 10 * time.Second
	// A connection that has no member for this long is closed. A full listener closes it sooner.
	strangerTimeout = 30 * time.Second
)

// tlsDoor brings members whose UDP is blocked to the relay, by a WebSocket or by QUIC.
type tlsDoor struct {
	relay       *relay.Relay
	certificate *wss.Certificate
	gate        *carrier.Gate
	listener    *wss.Listener
	quic        *quic.Listener // nil if the UDP side of the port is not to be had
}

func openTLS(s startup, state statedir.Dir, to *relay.Relay, log *slog.Logger) (*tlsDoor, error) {
	d := &tlsDoor{relay: to, gate: carrier.NewGate(carrier.Limits{})}
	var err error
	if s.TLSCert != "" {
		d.certificate, err = wss.LoadCertificate(s.TLSCert, s.TLSKey, log)
	} else {
		d.certificate, err = wss.OwnCertificate(state.File(certificateFile))
	}
	if err != nil {
		return nil, err
	}
	if d.listener, err = wss.Listen(s.TLSListen, d.certificate, d.gate); err != nil {
		return nil, err
	}
	if d.quic, err = quic.Listen(d.listener.Addr(), d.certificate.TLSConfig(), d.gate); err != nil {
		log.Warn("going on without QUIC", "error", err)
	}
	if pin := d.announce(); pin == (wss.Pin{}) {
		log.Info("serving TLS with an authority's certificate", "address", d.listener.Addr())
	} else {
		log.Info("serving TLS", "address", d.listener.Addr(), "pin", hex.EncodeToString(pin[:]))
	}
	return d, nil
}

func (d *tlsDoor) announce() wss.Pin {
	pin := d.certificate.Pin()
	d.relay.AnnounceTLS(d.listener.Addr().Port(), pin)
	return pin
}

// limit leaves each member a dead connection beside its new one.
func (d *tlsDoor) limit(s settings) {
	d.gate.SetLimits(carrier.Limits{Connections: s.tlsConnections, PerAddress: 2 * s.relay.MaxMembersPerAddress})
}

func (d *tlsDoor) followRenewals(ctx context.Context) {
	for ticks := time.Tick(renewalInterval); ; {
		select {
		case <-ctx.Done():
			return
		case <-ticks:
			d.announce()
		}
	}
}

func (d *tlsDoor) serve() error { return d.listener.Serve(func(conn *wss.Conn) { d.carry(conn) }) }

func (d *tlsDoor) serveQUIC() error { return d.quic.Serve(func(conn *quic.Conn) { d.carry(conn) }) }

func (d *tlsDoor) close() {
	if _ = d.listener.Close(); d.quic != nil {
		_ = d.quic.Close()
	}
}

func (d *tlsDoor) carry(conn carrier.Conn) {
	stream := d.relay.Attach(conn.RemoteAddr(), conn.Send)
	defer stream.Close()
	buffer := make([]byte, ghost.MaxDatagram)
	conn.SetStranger(true)
	for checked, joined := time.Now(), false; ; {
		n, err := conn.Read(buffer)
		if err != nil {
			return
		}
		now := time.Now()
		stream.Handle(now, buffer[:n])
		if !joined && stream.Member() {
			joined = true
			conn.SetStranger(false)
		}
		if now.Sub(checked) >= strangerTimeout {
			if checked = now; !stream.Member() {
				return
			}
		}
	}
}
