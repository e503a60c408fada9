package wss

import (
	"bytes"
	"crypto/ecdsa"
	"crypto/elliptic"
	"crypto/rand"
	"crypto/tls"
	"crypto/x509"
	"crypto/x509/pkix"
	"encoding/pem"
	"errors"
	"io/fs"
	"log/slog"
	"os"
	"path/filepath"
	"slices"
	"sync"
	"sync/atomic"
	"time"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/atomicfile"
)

// The files are read again at most this often, and only when they are needed.
const renewalCheck = 5 * time.Second

// Certificate is what a Listener presents. It is safe for concurrent use.
type Certificate struct {
	loaded atomic.Pointer[keyPair]

	// The rest is unset for a certificate that is never renewed.
	certFile, keyFile string
	log               *slog.Logger
	mu                sync.Mutex
	checked           time.Time
	problem           string
}

type keyPair struct {
	tls.Certificate
	// vouched is set if an authority that this machine trusts has signed it.
	vouched bool
}

// LoadCertificate reads PEM files, and takes up new contents when they are renewed.
func LoadCertificate(certFile, keyFile string, log *slog.Logger) (*Certificate, error) {
	c := &Certificate{certFile: certFile, keyFile: keyFile, log: log, checked: time.Now()}
	if err := c.load(); err != nil {
		return nil, fault.Newf(fault.BadUsage, "cannot use the certificate %s with the key %s (%v)", certFile, keyFile, err).
			Fix("give a PEM chain and its key, readable by this user")
	}
	return c, nil
}

func (c *Certificate) load() error {
	pair, err := tls.LoadX509KeyPair(c.certFile, c.keyFile)
	if err != nil {
		return err
	}
	old := c.loaded.Load()
	if old != nil && slices.EqualFunc(old.Certificate.Certificate, pair.Certificate, bytes.Equal) {
		return nil
	}
	chain, err := x509.ParseCertificates(slices.Concat(pair.Certificate...))
	if err != nil {
		return err
	}
	c.loaded.Store(&keyPair{Certificate: pair, vouched: vouchedFor(chain, "", nil) == nil})
	if old != nil {
		c.log.Info("took up a renewed TLS certificate", "expires", pair.Leaf.NotAfter)
	}
	return nil
}

// current never waits for another caller's look at the files.
func (c *Certificate) current() *keyPair {
	if c.certFile != "" && c.mu.TryLock() {
		defer c.mu.Unlock()
		if time.Since(c.checked) >= renewalCheck {
			c.checked = time.Now()
			if err := c.load(); err == nil {
				c.problem = ""
			} else if c.problem != err.Error() {
				c.problem = err.Error()
				c.log.Warn("cannot read the TLS certificate, so the last good one stays", "error", err)
			}
		}
	}
	return c.loaded.Load()
}

// TLSConfig returns what a server needs to present it.
func (c *Certificate) TLSConfig() *tls.Config {
	return &tls.Config{
		MinVersion: tls.VersionTLS12, NextProtos: []string{"http/1.1"}, SessionTicketsDisabled: true,
		GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return &c.current().Certificate, nil },
	}
}

// Pin is what members should pin. It is zero for a certificate that an
// authority vouches for: a renewal may change its key, and invites must outlast that.
func (c *Certificate) Pin() Pin {
	if pair := c.current(); !pair.vouched {
		return keyHash(pair.Leaf)
	}
	return Pin{}
}

// OwnCertificate returns the self-signed certificate in the file, and makes it
// the first time. Invites pin it, so a damaged file is an error and is never replaced.
func OwnCertificate(file string) (*Certificate, error) {
	text, err := os.ReadFile(file)
	if errors.Is(err, fs.ErrNotExist) {
		if text, err = selfSigned(); err == nil {
			err = os.MkdirAll(filepath.Dir(file), 0o700)
		}
		if err == nil {
			err = atomicfile.Write(file, text, 0o600)
		}
	}
	if err != nil {
		return nil, fault.Newf(fault.Storage, "cannot keep a TLS certificate (%v)", err).Fix("check the folder's permissions and free space")
	}
	pair, err := tls.X509KeyPair(text, text)
	if err != nil {
		return nil, fault.Newf(fault.Storage, "%s holds no certificate and key", file).Fix("restore it, or delete it and hand out new invites")
	}
	c := new(Certificate)
	c.loaded.Store(&keyPair{Certificate: pair})
	return c, nil
}

// selfSigned returns a certificate and its key as PEM.
func selfSigned() ([]byte, error) {
	key, err := ecdsa.GenerateKey(elliptic.P256(), rand.Reader)
	if err != nil {
		return nil, err
	}
	template := &x509.Certificate{
		Subject: pkix.Name{CommonName: "ghostlan-relay"}, KeyUsage: x509.KeyUsageDigitalSignature,
		ExtKeyUsage: []x509.ExtKeyUsage{x509.ExtKeyUsageServerAuth},
		// The second is RFC 5280's date for a certificate that does not expire.
		NotBefore: time.Now().Add(-24 * time.Hour), NotAfter: time.Date(9999, 12, 31, 23, 59, 59, 0, time.UTC),
	}
	certificate, err := x509.CreateCertificate(rand.Reader, template, template, key.Public(), key)
	if err != nil {
		return nil, err
	}
	private, err := x509.MarshalPKCS8PrivateKey(key)
	return slices.Concat(
		pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: certificate}),
		pem.EncodeToMemory(&pem.Block{Type: "PRIVATE KEY", Bytes: private}),
	), err
}
