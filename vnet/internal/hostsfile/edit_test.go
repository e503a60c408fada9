package hostsfile

import (
	"bytes"
	"fmt"
	"net/netip"
	"runtime"
	"slices"
	"strings"
	"testing"

	"pgregory.net/rapid"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
	_ "github.com/ghostlan/ghostlan/test/seeded"
)

const (
	us    Owner = "10.1"
	other Owner = "20.2"

	// Torn before this many bytes, a block cannot be told from the user's comment.
	recognisable = len("\r\n" + tag + ":")
)

func nobodyRuns(Owner) bool   { return false }
func everyoneRuns(Owner) bool { return true }

func room(size int) map[string]netip.Addr {
	hosts := map[string]netip.Addr{}
	for i := range size {
		hosts[fmt.Sprintf("wpad-%d.ghost.internal", size+i)] = subnet.Host(uint8((i + 1) % 255))
	}
	return hosts
}

// perform does what the kernel would, and shows visit every state that a kill
// could leave. With anywhere, a write may stop at any byte, not only between pages.
func perform(content []byte, steps []step, anywhere bool, visit func([]byte)) []byte {
	content = slices.Clone(content)
	for _, s := range steps {
		if s.data == nil {
			content = content[:s.offset]
		}
		for i, b := range s.data {
			at := s.offset + i
			if anywhere || at%pageSize == 0 {
				visit(content)
			}
			if at == len(content) {
				content = append(content, 0)
			}
			content[at] = b
		}
		visit(content)
	}
	return content
}

func setInPlace(content []byte, owner Owner, hosts map[string]netip.Addr, running func(Owner) bool) []byte {
	return perform(content, newEdit(content, owner, hosts, running).inPlace(), false, func([]byte) {})
}

// active returns the lines that a resolver would act on, ours and others.
func active(content []byte) (ours, others []string) {
	for line := range strings.Lines(string(content)) {
		line = strings.TrimSpace(line)
		switch {
		case line == "" || line[0] == '#':
		case entryPattern.MatchString(line):
			ours = append(ours, line)
		default:
			others = append(others, line)
		}
	}
	return ours, others
}

func drawUserText(t *rapid.T) []byte {
	eol := rapid.SampledFrom([]string{"\n", "\r\n"}).Draw(t, "line break")
	lines := rapid.SliceOfN(rapid.SampledFrom([]string{
		"127.0.0.1\tlocalhost", "", "#", "# ghostlan is my VPN", "10.80.0.9 mine.ghost.internal", "::1 \xff\xfe\r",
		"#" + strings.Repeat("-", 1300), "#" + strings.Repeat("-", 4000),
	}), 0, 6).Draw(t, "lines")
	return []byte(strings.Join(lines, eol) + rapid.SampledFrom([]string{eol, ""}).Draw(t, "ending"))
}

func TestBlockFormat(t *testing.T) {
	got := newEdit([]byte("127.0.0.1 localhost\r\n"), us, room(1), nobodyRuns).result
	ipv6 := "fd67:686f:7374::10.80.0.1 wpad-1.ghost.internal # ghostlan 10.1\r\n"
	if runtime.GOOS == "windows" {
		ipv6 = ""
	}
	want := "127.0.0.1 localhost\r\n" +
		"# ghostlan 10.1 begin: members of the room, removed on disconnect\r\n" +
		"10.80.0.1 wpad-1.ghost.internal # ghostlan 10.1\r\n" +
		ipv6 + "# ghostlan 10.1 end\r\n"
	if string(got) != want {
		t.Errorf("got %q", got)
	}
}

func TestAKillAtAnyMomentIsUndoneByteForByte(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := drawUserText(t)
		_, wantActive := active(original)
		content := original
		for _, size := range append(rapid.SliceOfN(rapid.IntRange(0, 33), 1, 4).Draw(t, "rooms"), 0) {
			change := newEdit(content, us, room(size), nobodyRuns)
			content = perform(content, change.inPlace(), false, func(killed []byte) {
				if _, others := active(killed); !bytes.HasPrefix(killed, original) || !slices.Equal(others, wantActive) {
					t.Fatalf("a kill leaves %q", killed)
				}
				if added := len(killed) - len(original); len(killed)%pageSize == 0 && added < recognisable {
					return
				}
				if cleaned := setInPlace(killed, other, nil, nobodyRuns); !bytes.Equal(cleaned, original) {
					t.Fatalf("after a kill at %q the next start leaves %q", killed, cleaned)
				}
			})
			if ours, _ := active(content); !bytes.Equal(content, change.result) || len(ours) != size*len(addressForms) {
				t.Fatalf("for %d members the steps give %q, want %q", size, content, change.result)
			}
		}
		if !bytes.Equal(content, original) {
			t.Fatalf("left %q", content)
		}
	})
}

func TestAWriteCutShortAtAnyByteDefinesNoOtherName(t *testing.T) {
	for _, original := range []string{"", "127.0.0.1 localhost\n", "127.0.0.1 localhost", "#\r\n127.0.0.1 localhost"} {
		_, wantActive := active([]byte(original))
		steps := newEdit([]byte(original), us, room(3), nobodyRuns).atTheEnd()
		perform([]byte(original), steps, true, func(cut []byte) {
			if _, others := active(cut); !slices.Equal(others, wantActive) {
				t.Fatalf("%q defines %q", cut, others)
			}
			cleaned := setInPlace(cut, other, nil, nobodyRuns)
			if len(cut)-len(original) >= recognisable && string(cleaned) != original {
				t.Fatalf("%q is cleaned to %q", cut, cleaned)
			}
		})
	}
}

func TestTextBelowTheBlockSurvivesAKill(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		above := append(drawUserText(t), '\n')
		below := append([]byte("192.0.2.1 below\n"), drawUserText(t)...)
		content := slices.Concat(newEdit(above, us, room(rapid.IntRange(1, 33).Draw(t, "room")), nobodyRuns).result, below)
		_, wantActive := active(content)
		for _, size := range []int{rapid.IntRange(0, 33).Draw(t, "next room"), 0} {
			content = perform(content, newEdit(content, us, room(size), nobodyRuns).inPlace(), false, func(killed []byte) {
				_, others := active(killed)
				if !bytes.HasPrefix(killed, above) || !bytes.Contains(killed, below) || !slices.Equal(others, wantActive) {
					t.Fatalf("a kill leaves %q", killed)
				}
			})
			if ours, _ := active(content); len(ours) != size*len(addressForms) {
				t.Fatalf("for %d members: %q", size, content)
			}
		}
		if renamed := newEdit(content, us, nil, nobodyRuns).result; !bytes.Equal(renamed, slices.Concat(above, below)) {
			t.Fatalf("a rename would leave %q", renamed)
		}
	})
}

func TestDaemonsShareAFile(t *testing.T) {
	rapid.Check(t, func(t *rapid.T) {
		original := drawUserText(t)
		content, sizes := original, map[Owner]int{}
		set := func(owner Owner, size int) {
			content, sizes[owner] = newEdit(content, owner, room(size), everyoneRuns).result, size
			if ours, _ := active(content); len(ours) != (sizes[us]+sizes[other])*len(addressForms) {
				t.Fatalf("rooms of %v give %q", sizes, content)
			}
		}
		for range 6 {
			set(rapid.SampledFrom([]Owner{us, other}).Draw(t, "owner"), rapid.IntRange(0, 3).Draw(t, "size"))
		}
		set(us, 0)
		set(other, 0)
		if !bytes.Equal(content, original) {
			t.Fatalf("left %q", content)
		}
	})
}

func TestDamagedBlocks(t *testing.T) {
	const (
		user  = "192.0.2.1 printer\n"
		begin = "# ghostlan 20.2 " + beginText + "\n"
		bob   = "10.80.0.3 bob.ghost.internal # ghostlan 20.2\n"
		end   = "# ghostlan 20.2 end\n"
	)
	for damage, c := range map[string]struct{ file, want string }{
		"no end":                 {user + begin + bob + user, user + user},
		"no beginning":           {user + bob + end + user, user + user},
		"markers swapped":        {end + user + begin + user, user + user},
		"a line added inside":    {begin + user + bob + end, user},
		"twice":                  {begin + bob + end + user + begin + bob + end, user},
		"reformatted":            {user + " 10.80.0.3\tbob.ghost.internal\t# ghostlan 20.2 \r\n", user},
		"cut inside a name":      {user + begin + bob[:16], user},
		"cut inside an address":  {user + begin + bob[:5], user},
		"no end, unfinished":     {begin + "10.80.0.9 nas.example", "10.80.0.9 nas.example"},
		"a comment after it":     {begin + end + "#", "#"},
		"text after a break":     {user + breakNote + "\n" + begin + end + user, user + user},
		"a note from the user":   {user + "# ghostlan 2.0 is out", user + "# ghostlan 2.0 is out"},
		"line breaks made CRLF ": {"a\r\n" + breakNote + "\r\n# ghostlan 20.2 end\r\n", "a"},
	} {
		if got := setInPlace([]byte(c.file), us, nil, nobodyRuns); string(got) != c.want {
			t.Errorf("%s: got %q, want %q", damage, got, c.want)
		}
	}
}
