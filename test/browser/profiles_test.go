//go:build lab && linux

package browser_test

import (
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/test/lab"
)

func TestBrokenProfilesHaveAWayOut(t *testing.T) {
	t.Parallel()
	l := lab.New(t)
	pc := l.Player("alice")
	write := func(file, text string) { pc.WriteFile(lab.ConfigDir+"/"+file, text) }
	expect := func(file string, parts ...string) {
		t.Helper()
		for _, part := range parts {
			if stored := pc.ReadFile(lab.ConfigDir + "/" + file); !strings.Contains(stored, part) {
				t.Errorf("%s lacks %s:\n%s", file, part, stored)
			}
		}
	}
	write("default.toml", "naem = 'Alice'\n")
	write("syntax.toml", "relay = club.example\nroom = FRIDAY\npassword = "+password+"\ngame_port = doom\n")
	write("two.toml", "room = 'A'\n")
	write("two.yaml", "room: B\n")
	write("a's game (2).toml", "room = 'C'\ngame_port = 2342\ntoken = 'secret'\n")
	page := openPage(t, l, pc)

	t.Log("the doctor finds a misspelt key, and has the button that mends it")
	page.click("Doctor")
	page.see("Found 1 problem", `the key "naem" is unknown`)
	page.click("Repair the profile")
	page.seeValue("Your name", "Alice")
	page.click("Save")
	page.see("Found nothing wrong")
	expect("default.toml", `name = "Alice"`)
	if report := page.saveBugReport(pc); !strings.Contains(report, `"passed"`) {
		t.Errorf("the report is\n%s", report)
	}

	t.Log("bad syntax is saved only once every value is good")
	page.click("More")
	page.click("Profiles")
	page.click("Repair syntax")
	page.click("Save")
	page.seeFocus("Game port")
	page.insert("2342")
	page.click("Save")
	page.see("The old file is kept as syntax.toml.broken", "Room FRIDAY")
	expect("syntax.toml", password)

	t.Log("misnamed files are listed, and can be deleted or renamed")
	page.click("Delete two.toml")
	page.click("Delete")
	page.click("Edit two")
	page.seeValue("Room code", "B")
	page.click("Cancel")
	page.click("Rename a's game (2).toml")
	page.write("New name", "game")
	page.press("Enter")

	t.Log("one that is deleted while it is edited is made again whole")
	page.click("Edit game")
	pc.MustRun("ghostlan", "profile", "remove", "game")
	page.write("Your name", "Zoë")
	page.click("Save")
	page.see("has been deleted", "“Relay token” went with it")
	page.click("Save")
	page.see("Saved game")
	expect("game.toml", `room = "C"`, "game_port = 2342", "Zoë")
}
