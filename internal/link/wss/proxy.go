package wss

import (
	"bufio"
	"cmp"
	"context"
	"crypto/tls"
	"encoding/base64"
	"errors"
	"fmt"
	"io"
	"net"
	"net/http"
	"net/url"
)

// ProxyError says why a proxy gave no way to the relay. It never holds the proxy's password or words.
type ProxyError struct{ proxy, problem string }

func (e *ProxyError) Error() string { return "the proxy " + e.proxy + " " + e.problem }

// DialThrough is Dial by way of an HTTP proxy, which is asked for HOST:PORT and does any lookup itself.
func DialThrough(ctx context.Context, proxy *url.URL, to string, target Target) (*Conn, error) {
	address := net.JoinHostPort(proxy.Hostname(), cmp.Or(proxy.Port(), map[string]string{"http": "80", "https": "443"}[proxy.Scheme]))
	conn, err := dialAt(ctx, address, target, func(ctx context.Context, conn net.Conn) (net.Conn, error) {
		defer context.AfterFunc(ctx, func() { _ = conn.Close() })()
		tunnel := conn
		if proxy.Scheme == "https" {
			tunnel = tls.Client(conn, &tls.Config{ServerName: proxy.Hostname(), MinVersion: tls.VersionTLS12})
		}
		if problem := askProxy(tunnel, proxy.User, to); problem != "" {
			return nil, &ProxyError{address, problem}
		}
		return tunnel, nil
	})
	if failed, ok := errors.AsType[*net.OpError](err); ok && failed.Op == "dial" {
		return nil, &ProxyError{address, "cannot be reached"}
	}
	return conn, err
}

func askProxy(conn net.Conn, user *url.Userinfo, to string) (problem string) {
	request := &http.Request{Method: http.MethodConnect, URL: &url.URL{Opaque: to}, Host: to, Header: http.Header{}}
	if user != nil {
		password, _ := user.Password()
		request.Header.Set("Proxy-Authorization", "Basic "+base64.StdEncoding.EncodeToString([]byte(user.Username()+":"+password)))
	}
	if request.Write(conn) != nil {
		return "did not take our request"
	}
	// The reader cannot take too much, since in TLS the client speaks first.
	//nolint:bodyclose // the body is the tunnel
	switch response, err := http.ReadResponse(bufio.NewReader(io.LimitReader(conn, maxHeaderBytes)), request); {
	case err != nil:
		return "gave no answer in HTTP"
	case response.StatusCode == http.StatusProxyAuthRequired || response.StatusCode == http.StatusUnauthorized:
		return "wants a name and password that it knows: give them in https_proxy, as http://NAME:PASSWORD@HOST:PORT"
	case response.StatusCode/100 != 2:
		return fmt.Sprintf("did not connect to %s (HTTP %d)", to, response.StatusCode)
	default:
		return ""
	}
}
