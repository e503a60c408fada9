// Package proxy finds the HTTP proxy that the player's system names. The daemon
// has another account and environment, so it is told with each request.
package proxy

import (
	"cmp"
	"fmt"
	"net/url"
	"strings"

	"golang.org/x/net/http/httpproxy"
)

// Setting is a proxy and its exceptions. The zero Setting is none.
type Setting struct {
	// URL may hold a name and password.
	URL string `json:"url"`
	// Except is written as no_proxy is.
	Except string `json:"except,omitempty"`
}

// Find returns this process's setting: that of its variables, or else the desktop's.
func Find() Setting {
	if env := httpproxy.FromEnvironment(); env.HTTPSProxy+env.HTTPProxy != "" {
		return Setting{URL: cmp.Or(env.HTTPSProxy, env.HTTPProxy), Except: env.NoProxy}
	}
	return ofDesktop()
}

// For returns the proxy for HOST:PORT, or nil if there is none that speaks HTTP. Loopback never has one.
func (s Setting) For(address string) *url.URL {
	if s.URL == "" {
		return nil
	}
	config := httpproxy.Config{HTTPSProxy: escapeLogin(s.URL), NoProxy: s.Except}
	if proxy, _ := config.ProxyFunc()(&url.URL{Scheme: "https", Host: address}); proxy != nil && (proxy.Scheme == "http" || proxy.Scheme == "https") {
		return proxy
	}
	return nil
}

var delimiters = strings.NewReplacer("/", "%2F", "?", "%3F", "#", "%23", `\`, "%5C", " ", "%20")

// escapeLogin takes a name and password as they were typed, or a part of them would be dialled, and shown, as the proxy's address.
func escapeLogin(text string) string {
	scheme, rest, has := strings.Cut(text, "://")
	if !has {
		scheme, rest = "http", text
	}
	at := max(strings.LastIndex(rest, "@"), 0)
	return scheme + "://" + delimiters.Replace(rest[:at]) + rest[at:]
}

// String keeps the password out of anything that prints a Setting.
func (s Setting) String() string { return s.URL[strings.LastIndex(s.URL, "@")+1:] }

// fromWindows takes lists as the Internet settings have them: "host:port" or
// "http=host:port;https=host:port", and "*.example.net;192.168.*;<local>".
func fromWindows(servers, exceptions string) (s Setting) {
	entries := func(list string) []string { return strings.Fields(strings.ReplaceAll(list, ";", " ")) }
	for _, entry := range entries(servers) {
		if server, ok := strings.CutPrefix(entry, "https="); ok {
			s.URL = server
		} else if !strings.Contains(entry, "=") {
			s.URL = cmp.Or(s.URL, entry)
		}
	}
	if s.URL == "" {
		return s
	}
	var except []string
	for _, entry := range entries(exceptions) {
		if network := strings.TrimRight(entry, ".*"); strings.HasSuffix(entry, ".*") && strings.Count(network, ".") < 3 {
			bytes := strings.Count(network, ".") + 1
			entry = fmt.Sprintf("%s%s/%d", network, strings.Repeat(".0", 4-bytes), 8*bytes)
		}
		except = append(except, entry)
	}
	s.Except = strings.Join(except, ",")
	return s
}
