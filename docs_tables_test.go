package ghostlan

import (
	"flag"
	"fmt"
	"os"
	"regexp"
	"strings"
	"testing"

	"github.com/spf13/pflag"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/app/relaycmd"
	ways "github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

var update = flag.Bool("update", false, "write the manual's generated tables")

// Each table goes between <!-- generated: NAME --> and <!-- end -->. Its first row is its header.
func TestTheManualsTablesAreFresh(t *testing.T) {
	for _, table := range []struct {
		page, name string
		rows       [][]string
	}{
		{"docs/profiles.md", "profile keys", profileKeys()},
		{"docs/relay.md", "relay keys", relayKeys()},
		{"docs/games.md", "known services", knownServices(t)},
		{"docs/games.md", "home protocols", homeProtocols(t)},
	} {
		start, end := "<!-- generated: "+table.name+" -->\n", "<!-- end -->"
		before, rest, _ := strings.Cut(read(t, table.page), start)
		old, after, found := strings.Cut(rest, end)
		switch fresh := markdown(table.rows); {
		case !found:
			t.Errorf("%s has no place for the %s", table.page, table.name)
		case old == fresh:
		case *update:
			if err := os.WriteFile(table.page, []byte(before+start+fresh+end+after), 0o600); err != nil {
				t.Fatal(err)
			}
		default:
			t.Errorf("the %s in %s are stale: run `go test . -update`", table.name, table.page)
		}
	}
}

func markdown(rows [][]string) string {
	var lines []string
	for _, row := range rows {
		lines = append(lines, "| "+strings.Join(row, " | ")+" |\n")
	}
	return "\n" + lines[0] + strings.Repeat("|---", len(rows[0])) + "|\n" + strings.Join(lines[1:], "") + "\n"
}

func code(text string) string { return "`" + text + "`" }

// A help text marks a word to stand for its value. The manual wants it as an ordinary word.
func unmark(help string) string {
	return regexp.MustCompile("`[A-Za-z]+`").ReplaceAllStringFunc(help, func(word string) string {
		return strings.ToLower(strings.Trim(word, "`"))
	})
}

func profileKeys() [][]string {
	rows := [][]string{{"key", "value"}}
	for _, key := range config.Keys() {
		rows = append(rows, []string{code(key.Name), unmark(key.Help)})
	}
	return rows
}

func relayKeys() [][]string {
	rows := [][]string{{"key", "default", "meaning"}}
	relaycmd.New().Flags().VisitAll(func(f *pflag.Flag) {
		if f.Name == "config" || f.Name == "check" {
			return
		}
		standard := code(f.DefValue)
		if f.DefValue == "" || f.DefValue == "0" || f.DefValue == "[]" {
			standard = ""
		}
		rows = append(rows, []string{code(strings.ReplaceAll(f.Name, "-", "_")), standard, unmark(f.Usage)})
	})
	return rows
}

// The two tables of ports are read as source, since only their comments say whose each port is.

func knownServices(t *testing.T) [][]string {
	t.Helper()
	rows := [][]string{{"kind", "TCP", "UDP", "such as"}}
	line := regexp.MustCompile(`(?m)^(?:\t// (.+)\n)?\t\{"(.+)", "(.*)", "(.*)"\},`)
	for _, m := range line.FindAllStringSubmatch(read(t, "internal/room/ports/services.go"), -1) {
		rows = append(rows, []string{m[2], strings.ReplaceAll(m[3], " ", ", "), strings.ReplaceAll(m[4], " ", ", "), m[1]})
	}
	return rows
}

func homeProtocols(t *testing.T) [][]string {
	t.Helper()
	var games []string
	for port := range uint16(1024) {
		if ports.IsGame(ports.UDP(port)) {
			games = append(games, fmt.Sprint(port))
		}
	}
	rows := [][]string{
		{"protocols", "UDP ports"},
		{"DHCP, NetBIOS, Wake-on-LAN and the like", "all below 1024, except the games' " + strings.Join(games, " and ")},
	}
	source := strings.NewReplacer("ghost.DefaultPort", fmt.Sprint(ghost.DefaultPort), "link.HomePort", fmt.Sprint(ways.HomePort)).
		Replace(read(t, "tunnel/internal/discovery/home.go"))
	line := regexp.MustCompile(`(?m)^\t+(?:case )?(\d[\d, ]*)[,:](?: +// (.+))?$`)
	for _, m := range line.FindAllStringSubmatch(source, -1) {
		rows = append(rows, []string{m[2], m[1]})
	}
	return rows
}
