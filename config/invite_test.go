package config

import (
	"bytes"
	"encoding/hex"
	"flag"
	"net/netip"
	"net/url"
	"os"
	"os/exec"
	"reflect"
	"regexp"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/roomkey"
	"github.com/ghostlan/ghostlan/test/need"
)

func TestMain(m *testing.M) {
	// The command line is parsed later, so -rapid.seed still overrides this.
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
	os.Exit(m.Run())
}

var (
	openInvite    = Invite{Relay: "relay.example.net:40001", Room: "SK8ER42", GamePort: 2342}
	privateInvite = Invite{
		Relay: "[2001:db8::7]:5000", Room: "DOOM", RelayID: "0123456789abcdef",
		Secret:   []byte{0, 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13, 14, 15},
		Fallback: []netip.AddrPort{netip.MustParseAddrPort("203.0.113.7:5000")},
	}
	relaylessInvite = Invite{
		Room: "DOOM", Secret: privateInvite.Secret, Ticket: roomkey.Ticket{Number: 1, Secret: []byte{16, 17, 18, 19, 20, 21, 22, 23, 24, 25, 26, 27}},
		Members: []netip.AddrPort{netip.MustParseAddrPort("192.168.1.20:50000")},
	}
)

// The examples of docs/protocol.md.
const (
	openText      = "ghostlan://relay.example.net/SK8ER42/cafacaqjezvbjjlo"
	relaylessText = "ghostlan://room/DOOM/cmvqaaicamcakbqhbaequcymbuha6aiqcejbgfavcylrqgi2dmdqnqfiaekmguh3cktjo"
	privateText   = "ghostlan://2001-db8--7.ipv6:5000/DOOM/ceuaaaicamcakbqhbaequcymbuha6aqiaerukz4jvpg66aygzmahcbytrcixtaxo"
)

func TestInviteVectors(t *testing.T) {
	for text, invite := range map[string]Invite{openText: openInvite, privateText: privateInvite, relaylessText: relaylessInvite} {
		if got, err := invite.Encode(); got != text {
			t.Errorf("Encode = %q, %v; want %q", got, err, text)
		}
		if got, err := ParseInvite(text); !reflect.DeepEqual(got, invite) {
			t.Errorf("ParseInvite = %+v, %v; want %+v", got, err, invite)
		}
	}
}

func drawInvite(t *rapid.T) Invite {
	sized := func(size int) []byte {
		return rapid.OneOf(rapid.Just[[]byte](nil), rapid.SliceOfN(rapid.Byte(), size, size)).Draw(t, "bytes")
	}
	address := rapid.Custom(func(t *rapid.T) netip.AddrPort {
		start := rapid.SampledFrom([][]byte{{203, 0}, {0x20, 1, 0xd, 0xb8, 0, 0, 0, 0}}).Draw(t, "family")
		addr, _ := netip.AddrFromSlice(append(start, rapid.SliceOfN(rapid.Byte(), len(start), len(start)).Draw(t, "rest")...))
		return netip.AddrPortFrom(addr, rapid.Uint16Min(1).Draw(t, "port"))
	})
	name := rapid.StringMatching(`[a-z][a-z0-9_-]{0,20}\.example:(40001|443)`)
	invite := Invite{
		Relay:    rapid.OneOf(name, rapid.Map(address, netip.AddrPort.String)).Draw(t, "relay"),
		Room:     rapid.StringMatching(`[A-Z0-9]{1,8}`).Draw(t, "room"),
		GamePort: rapid.Uint16().Draw(t, "game port"),
		TLSPort:  rapid.Uint16().Draw(t, "TLS port"),
		Secret:   sized(secretSize), RelayID: hex.EncodeToString(sized(relayIDSize)), TLSPin: sized(tlsPinSize),
	}
	if invite.Secret != nil {
		invite.Members = append(invite.Members, rapid.SliceOfN(address, 0, maxInviteMembers).Draw(t, "members")...)
		if number := rapid.Uint32().Draw(t, "ticket"); number != 0 {
			invite.Ticket = roomkey.Ticket{Number: number, Secret: invite.Secret[:roomkey.TicketSize]}
			if rapid.Bool().Draw(t, "no relay") {
				return Invite{Room: invite.Room, Secret: invite.Secret, Ticket: invite.Ticket, Members: invite.Members}
			}
			invite.TLSPin = nil // so that all fits
		}
	}
	if key := hex.EncodeToString(sized(relayKeySize)); strings.Trim(key, "0") != "" && invite.Members == nil {
		invite.RelayKey, invite.Fleet = key, []FleetRelay{{address.Draw(t, "keyed"), key}, {Address: address.Draw(t, "keyless")}}
	}
	invite.Fallback = append(invite.Fallback, rapid.SliceOfN(address, 0, maxInviteFallbacks).Draw(t, "fallback")...)
	return invite
}

func TestInviteRoundTripsAndNoPrefixParses(t *testing.T) {
	shellSafe := regexp.MustCompile(`^[A-Za-z0-9:/._-]+$`)
	rapid.Check(t, func(t *rapid.T) {
		invite := drawInvite(t)
		text, err := invite.Encode()
		if !shellSafe.MatchString(text) {
			t.Fatalf("Encode = %q, %v", text, err)
		}
		if got, err := ParseInvite(text); !reflect.DeepEqual(got, invite) {
			t.Fatalf("ParseInvite = %+v, %v; want %+v", got, err, invite)
		}
		for end := range len(text) {
			_, err := ParseInvite(text[:end])
			if !fault.Is(err, fault.BadInvite) || end > len(inviteScheme) && !strings.Contains(err.Error(), "cut off") {
				t.Fatalf("%q: %v", text[:end], err)
			}
		}
	})
}

func TestEveryOneCharacterChangeIsRefusedWithoutEcho(t *testing.T) {
	for _, text := range []string{openText, privateText, relaylessText} {
		token := text[strings.LastIndex(text, "/")+1:]
		refuse := func(changed string) {
			if strings.Contains(strings.ToLower(changed), strings.ToLower(text)) {
				return
			}
			_, err := ParseInvite(changed)
			if !fault.Is(err, fault.BadInvite) || strings.Contains(err.Error(), token[4:10]) {
				t.Fatalf("%q: %v", changed, err)
			}
		}
		for i := range len(text) {
			refuse(text[:i] + text[i+1:])
			for _, c := range "abcdefghijklmnopqrstuvwxyz0123456789-./:" {
				refuse(text[:i] + string(c) + text[i+1:])
				refuse(text[:i+1] + string(c) + text[i+1:])
			}
		}
	}
}

func TestInviteSurvivesChat(t *testing.T) {
	head, tail := privateText[:50], privateText[50:]
	for _, pasted := range []string{
		"  " + privateText + "\r\n", "<" + privateText + ">", `"` + privateText + `".`, "“" + privateText + "”!",
		"```\n" + privateText + "\n```", "(" + privateText + "),", "**" + privateText + "**", privateText + "/",
		head + "\r\n  " + tail, "> " + head + "\n> " + tail, head + "\u200b\u00ad\u00a0" + tail,
		strings.ToUpper(privateText), strings.ToLower(privateText), "\ufeff" + privateText + " 🎮",
		"[20:15] Bob: join me: " + privateText + " and/or call", privateText + "now", "  ghostlan connect " + privateText + "\n\nThis invite is home network only.",
		"[" + privateText + "](" + privateText + ")", "<" + privateText + "|" + head + "…>", "[" + head + "...](" + privateText + ")",
		"https://eur01.safelinks.example/?url=" + url.QueryEscape(privateText) + "&data=05%7C02", url.QueryEscape(url.QueryEscape(privateText)),
		`<a href="` + privateText + `">join</a>`, strings.ReplaceAll(privateText, "/", `\/`), "click the ghostlan:// link " + privateText,
	} {
		if got, err := ParseInvite(pasted); !reflect.DeepEqual(got, privateInvite) {
			t.Errorf("%q: %+v, %v", pasted, got, err)
		}
	}
}

func TestTwoDifferentInvitesAreRefused(t *testing.T) {
	renewed := relaylessInvite
	renewed.Ticket = roomkey.NewTicket(2)
	newer, _ := renewed.Encode()
	for _, other := range []string{newer, openText, privateText[:50]} {
		_, err := ParseInvite(relaylessText + " no, this one: " + other)
		wantError(t, err, fault.BadInvite, "a second, different invite")
	}
}

func TestMembersThatDoNotFitAreLeftOut(t *testing.T) {
	far := slices.Repeat([]netip.AddrPort{netip.MustParseAddrPort("[2001:db8::1]:1")}, maxInviteMembers)
	invite := privateInvite
	invite.Ticket, invite.Fallback, invite.Members = roomkey.NewTicket(1<<32-1), far, far
	invite.GamePort, invite.TLSPort, invite.TLSPin, invite.Token = 1, 1, make([]byte, tlsPinSize), strings.Repeat("T", maxAccessToken)
	text, _ := invite.Encode()
	got, err := ParseInvite(text)
	invite.Members = nil
	wantEqual(t, err, nil)
	wantEqual(t, got, invite)
}

func TestInviteNeedsNoQuotes(t *testing.T) {
	if runtime.GOOS == "windows" {
		t.Skip("these shells are not Windows'")
	}
	for _, shell := range [][]string{{"bash", "--norc"}, {"zsh", "-f"}} {
		t.Run(shell[0], func(t *testing.T) {
			if _, err := exec.LookPath(shell[0]); err != nil {
				need.Missing(t, shell[0])
			}
			out, err := exec.CommandContext(t.Context(), shell[0], shell[1], "-c", "printf %s "+privateText).Output()
			if string(out) != privateText {
				t.Errorf("the shell made it %q, %v", out, err)
			}
		})
	}
}

func TestEncodeRefuses(t *testing.T) {
	fallback := func(text string, count int) func(*Invite) {
		return func(i *Invite) {
			for range count {
				i.Fallback = append(i.Fallback, netip.MustParseAddrPort(text))
			}
		}
	}
	cases := map[string]func(*Invite){
		"loopback fallback": fallback("[::ffff:127.0.0.1]:1", 1),
		"room fallback":     fallback("10.80.0.9:1", 1),
		"port 0":            fallback("203.0.113.7:0", 1),
		"five fallbacks":    fallback("203.0.113.7:1", 5),
		"empty secret":      func(i *Invite) { i.Secret = []byte{} },
		"no room":           func(i *Invite) { i.Room = "" },
		"short key":         func(i *Invite) { i.RelayKey = "abcd" },
		"short id":          func(i *Invite) { i.RelayID = "abcd" },
		"short pin":         func(i *Invite) { i.TLSPin = []byte{1} },
	}
	for _, relay := range []string{"", "127.0.0.2:1", "[::1]:1", "localhost", "a.localhost", "10.80.0.1", "fe80::1%eth0", "a.ipv6"} {
		cases["relay "+relay] = func(i *Invite) { i.Relay = relay }
	}
	for name, spoil := range cases {
		invite := openInvite
		spoil(&invite)
		if text, err := invite.Encode(); !fault.Is(err, fault.BadInvite) {
			t.Errorf("%s: %q, %v", name, text, err)
		}
	}
}

const openPlace = "relay.example.net/SK8ER42/"

func sealed(kind byte, body ...byte) string {
	return inviteScheme + openPlace + sealToken(openPlace, kind, body)
}

func TestTokenExtensions(t *testing.T) {
	extended := sealed(0x10, 0x7f, 1, 9, tagGamePort, 2, 0x09, 0x26)
	if got, clean, err := readInvite(extended); !reflect.DeepEqual(got, openInvite) || clean != extended {
		t.Errorf("an optional field gave %+v, %q, %v", got, clean, err)
	}
	for text, want := range map[string]string{
		sealed(0x10, 0x80, 0):                "newer",
		sealed(0x20):                         "newer",
		sealed(0x14):                         "newer",
		sealed(0x11, 1, 2, 3):                "changed",
		sealed(0x10, 1, 9, 1):                "changed",
		sealed(0x10, 1, 2, 0, 1, 1, 2, 0, 2): "changed",

		sealed(0x10, tagFallback, 6, 127, 0, 0, 1, 0, 1): "cannot reach",
	} {
		_, err := ParseInvite(text)
		wantError(t, err, fault.BadInvite, want)
	}
}

func FuzzParseInvite(f *testing.F) {
	f.Add(openText, byte(0x10), []byte{tagGamePort, 2, 0, 1})
	f.Add(openText, byte(0x10), []byte{tagTLSPort, 2, 1, 187, tagAccess, 3, 'a', 'b', 'c'})
	f.Add(relaylessText, byte(kindOwned), bytes.Repeat([]byte{1}, 29))
	f.Add("<"+privateText+">.", byte(0x11), bytes.Repeat([]byte{3}, 21))
	f.Fuzz(func(t *testing.T, text string, kind byte, body []byte) {
		// Sealing gets the fuzzer past the checksum.
		for _, text := range []string{text, sealed(kind, body...)} {
			invite, err := ParseInvite(text)
			if err != nil {
				wantError(t, err, fault.BadInvite)
				continue
			}
			again, _ := invite.Encode()
			if got, err := ParseInvite(again); !reflect.DeepEqual(got, invite) {
				t.Fatalf("%q came back as %+v, %v", text, got, err)
			}
		}
	})
}
