package daemon

import (
	"log/slog"
	"regexp"
	"strings"
	"testing"
	"testing/synctest"
	"time"
)

func TestTheLogHidesPublicAddressesAndInvites(t *testing.T) {
	label := regexp.MustCompile(`(ipv[46])-[0-9a-f]{4}`)
	for text, want := range map[string]string{
		"no answer from 203.0.113.7:40001 in 5 s":      "no answer from ipv4:40001 in 5 s",
		"write udp 192.168.1.2:1->198.51.100.1:2: no":  "write udp 192.168.1.2:1->ipv4:2: no",
		"at [2001:db8::1]:40001, or 2001:DB8::2: gone": "at [ipv6]:40001, or ipv6: gone",
		"at 2001:db8:1:2:3:4:5:6:40001 or 2001:db8::.": "at ipv6:40001 or ipv6.",
		"mapped ::ffff:203.0.113.7 here":               "mapped ipv4 here",
		"bad ghostlan://example.net/ROOM/TOKEN given":  "bad INVITE given",
		"10.80.0.3 127.0.0.1 fe80::1 0.0.0.0 2342:tcp": "10.80.0.3 127.0.0.1 fe80::1 0.0.0.0 2342:tcp",
	} {
		var log strings.Builder
		NewLog(&log, slog.LevelInfo).Info("x", "error", text)
		if got := label.ReplaceAllString(log.String(), "$1"); !strings.HasSuffix(got, `error="`+want+"\"\n") {
			t.Errorf("%q was logged as %q", text, got)
		}
	}

	var log strings.Builder
	NewLog(&log, slog.LevelInfo).Info("203.0.113.7", "again", "203.0.113.7:1")
	if labels := label.FindAllString(log.String(), -1); len(labels) != 2 || labels[0] != labels[1] {
		t.Errorf("one address has the labels %q", labels)
	}
}

func TestARepeatedMessageIsThrottledAndHidesNoOther(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		var out strings.Builder
		log := NewLog(&out, slog.LevelDebug)
		for range 1000 {
			log.With("room", "SK8").Info("again")
			log.Debug("detail")
		}
		for range 1000 {
			log.Info("other")
		}
		log.Warn("rare")
		time.Sleep(logInterval)
		log.Info("again")
		for text, want := range map[string]int{"msg=again": logBurst + logShared + 1, "msg=other": logBurst, "msg=detail": 1000, "msg=rare": 1, "like_this_skipped=940": 1} {
			if got := strings.Count(out.String(), text); got != want {
				t.Errorf("%s came %d times; want %d", text, got, want)
			}
		}
	})
}
