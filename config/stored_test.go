package config

import (
	"os"
	"path/filepath"
	"testing"
)

func TestReadProfileShowsMistakesAndNoSecret(t *testing.T) {
	dir := t.TempDir()
	t.Setenv(folderVariable, dir)
	const file = `version = 1
password = "secret"
token = "secret"
pasword = "secret"
relay = "ghostlan://example.net/ROOM/secret"
game_port = "doom"
allow = [445, 446]
resolvers = []
room = ""
`
	if err := os.WriteFile(filepath.Join(dir, "p.toml"), []byte(file), 0o600); err != nil {
		t.Fatal(err)
	}
	values, err := ReadProfile("p")
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, values, map[string]string{"password": "", "token": "", "relay": "", "game_port": "doom", "allow": "445, 446", "resolvers": "none"})
}
