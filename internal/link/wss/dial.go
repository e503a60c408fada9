package wss

import (
	"context"
	"crypto/sha256"
	"crypto/tls"
	"crypto/x509"
	"errors"
	"fmt"
	"net"
	"net/http"
	"net/netip"
	"strconv"
	"time"

	"github.com/coder/websocket"

	"github.com/ghostlan/ghostlan/internal/link/carrier"
)

const (
	// TCP's own retries soon slow down, and would be late to notice a relay's return.
	connectTimeout = 2 * time.Second
	dialTimeout    = 5 * time.Second
)

// Pin is the SHA-256 hash of a certificate's public key (its
// SubjectPublicKeyInfo), or of the whole certificate. The zero Pin is none.
type Pin = [sha256.Size]byte

// Why a server that answered was not used.
var (
	ErrWrongPin  = errors.New("its certificate does not match the pin")
	ErrUntrusted = errors.New("its certificate is not trusted")
	ErrNotRelay  = errors.New("it is not a Ghostlan relay")
)

// Target is a relay to dial.
type Target struct {
	Addr netip.AddrPort
	// Name is the host that a certificate authority must vouch for.
	Name string
	// Pin, if set, alone decides which certificate is good.
	Pin Pin
	// Announced is good beside an authority's word, if Pin is not set.
	Announced Pin

	roots *x509.CertPool // nil for the system's
}

// Dial connects, and verifies the relay. ctx bounds the handshakes only.
func Dial(ctx context.Context, target Target) (*Conn, error) {
	return dialAt(ctx, target.Addr.String(), target, func(_ context.Context, conn net.Conn) (net.Conn, error) { return conn, nil })
}

// dialAt connects to an address from which tunnel leads on to the relay.
func dialAt(ctx context.Context, address string, target Target, tunnel func(context.Context, net.Conn) (net.Conn, error)) (*Conn, error) {
	ctx, cancel := context.WithTimeout(ctx, dialTimeout)
	defer cancel()
	dialer := net.Dialer{Timeout: connectTimeout, KeepAlive: -1}
	conn, err := dialer.DialContext(ctx, "tcp", address)
	if err != nil {
		return nil, err
	}
	tcp, _ := conn.(*net.TCPConn)
	var socket *websocket.Conn
	if conn, err = tunnel(ctx, tcp); err == nil {
		socket, err = upgrade(ctx, conn, target)
	}
	if err != nil {
		_ = tcp.Close()
		return nil, err
	}
	return newConn(socket, tcp, new(carrier.Counts)), nil
}

// TLSConfig returns what a client needs to verify the relay.
func (t Target) TLSConfig() *tls.Config {
	return &tls.Config{
		ServerName: t.Name, NextProtos: []string{"http/1.1"}, MinVersion: tls.VersionTLS12,
		InsecureSkipVerify: true, //nolint:gosec // verify does that job, and knows pins too
		VerifyConnection:   func(state tls.ConnectionState) error { return t.verify(state.PeerCertificates) },
	}
}

func upgrade(ctx context.Context, tcp net.Conn, target Target) (*websocket.Conn, error) {
	secured := tls.Client(tcp, target.TLSConfig())
	if err := secured.HandshakeContext(ctx); err != nil {
		return nil, err
	}
	client := &http.Client{
		Transport: &http.Transport{
			DialTLSContext:         func(context.Context, string, string) (net.Conn, error) { return secured, nil },
			MaxResponseHeaderBytes: maxHeaderBytes,
		},
		CheckRedirect: func(*http.Request, []*http.Request) error { return http.ErrUseLastResponse },
	}
	//nolint:bodyclose // the library closes it
	socket, response, err := websocket.Dial(ctx, "wss://"+net.JoinHostPort(target.Name, strconv.Itoa(int(target.Addr.Port())))+path, &websocket.DialOptions{
		HTTPClient: client, Subprotocols: []string{subprotocol},
	})
	switch {
	case err != nil && response == nil && ctx.Err() != nil:
		return nil, ctx.Err()
	case err != nil: // its text may quote the server
		return nil, ErrNotRelay
	case socket.Subprotocol() != subprotocol:
		_ = socket.CloseNow()
		return nil, ErrNotRelay
	}
	return socket, nil
}

// verify takes a chain that TLS has made sure is not empty.
func (t Target) verify(chain []*x509.Certificate) error {
	matches := func(pin Pin) bool { return pin == keyHash(chain[0]) || pin == sha256.Sum256(chain[0].Raw) }
	switch {
	case matches(t.Pin):
		return nil
	case t.Pin != Pin{}:
		return ErrWrongPin
	case matches(t.Announced):
		return nil
	}
	if err := vouchedFor(chain, t.Name, t.roots); err != nil {
		return fmt.Errorf("%w (%s)", ErrUntrusted, distrust(err))
	}
	return nil
}

func keyHash(certificate *x509.Certificate) Pin {
	return sha256.Sum256(certificate.RawSubjectPublicKeyInfo)
}

func vouchedFor(chain []*x509.Certificate, name string, roots *x509.CertPool) error {
	options := x509.VerifyOptions{DNSName: name, Roots: roots, Intermediates: x509.NewCertPool()}
	for _, certificate := range chain[1:] {
		options.Intermediates.AddCert(certificate)
	}
	_, err := chain[0].Verify(options)
	return err
}

// distrust has words of its own, because x509's quote the certificate.
func distrust(err error) string {
	if invalid, ok := errors.AsType[x509.CertificateInvalidError](err); ok && invalid.Reason == x509.Expired {
		return "it has expired, or this PC's clock is wrong"
	}
	if mismatch, ok := errors.AsType[x509.HostnameError](err); ok && len(mismatch.Certificate.DNSNames) > 0 {
		return "it is for another name"
	}
	return "no known authority vouches for it"
}
