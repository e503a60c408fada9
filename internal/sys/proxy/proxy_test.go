package proxy

import (
	"fmt"
	"strings"
	"testing"
)

func TestWhichProxyAHostGets(t *testing.T) {
	windows := fromWindows("http=web:80;https=secure:8080;socks=old:1080", "*.corp.example; 192.168.*;<local>")
	for _, test := range []struct {
		setting    Setting
		host, want string
	}{
		{Setting{URL: "http://me:secret@proxy:3128"}, "relay.example:443", "http://me:secret@proxy:3128"},
		{Setting{URL: "http://me:123/a#b?c@proxy:3128"}, "relay.example:443", "http://me:123%2Fa%23b%3Fc@proxy:3128"},
		{Setting{URL: `corp\me:a#b%40@proxy:3128`}, "relay.example:443", "http://corp%5Cme:a%23b%40@proxy:3128"},
		{Setting{URL: "proxy:3128", Except: "a.example, .example"}, "relay.example:443", "<nil>"},
		{Setting{URL: "socks5://proxy:1080"}, "relay.example:443", "<nil>"},
		{Setting{URL: "proxy:3128"}, "127.0.0.1:443", "<nil>"},
		{windows, "192.169.0.1:443", "http://secure:8080"},
		{windows, "192.168.7.1:443", "<nil>"},
		{windows, "relay.corp.example:443", "<nil>"},
		{fromWindows("all:8080", ""), "relay.example:443", "http://all:8080"},
		{fromWindows("socks=old:1080", ""), "relay.example:443", "<nil>"},
	} {
		if got := fmt.Sprint(test.setting.For(test.host)); got != test.want {
			t.Errorf("%#v gives %s for %s", test.setting, got, test.host)
		}
	}
}

func TestTheVariablesAreReadAndThePasswordIsNeverPrinted(t *testing.T) {
	for _, name := range []string{"https_proxy", "HTTPS_PROXY"} {
		t.Setenv(name, "http://me:secret@proxy:3128")
	}
	for _, name := range []string{"no_proxy", "NO_PROXY"} {
		t.Setenv(name, "home.example")
	}
	s := Find()
	if s.For("relay.example:443") == nil || s.For("home.example:443") != nil || strings.Contains(fmt.Sprintf("%+v", struct{ Proxy Setting }{s}), "secret") {
		t.Errorf("got %#v", s)
	}
}
