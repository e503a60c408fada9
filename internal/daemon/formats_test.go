package daemon

import (
	"encoding/json"
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/internal/control"
)

// expectKept fails if a field of the text is unknown to T, or comes back changed.
func expectKept[T control.ConnectRequest | visit](t *testing.T, text string) {
	t.Helper()
	var value T
	if err := json.Unmarshal([]byte(text), &value); err != nil {
		t.Fatal(err)
	}
	written, err := json.Marshal(value)
	if err != nil {
		t.Fatal(err)
	}
	var before, after map[string]json.RawMessage
	if json.Unmarshal([]byte(text), &before) != nil || json.Unmarshal(written, &after) != nil {
		t.Fatal("not an object")
	}
	for name, field := range before {
		if got := string(after[name]); got != strings.Join(strings.Fields(string(field)), "") {
			t.Errorf("%s was %s, and is %s", name, field, got)
		}
	}
}

// Players have these fields on disk, and launchers send them. Never edit them to make the test pass.
func TestEveryFieldOfVersion1IsKept(t *testing.T) {
	expectKept[control.ConnectRequest](t, `{
		"relay": "relay.example.net:40001", "relay_id": "0100000000000000", "fallback": ["192.0.2.1:40001"], "resolvers": ["192.0.2.53:53"],
		"room": "SK8", "name": "alice", "address": "10.80.0.42", "game_port": 2342, "host": true, "private": true,
		"secret": "AAECAwQFBgcICQoLDA0ODw==", "adapter": "tap", "allow": ["445/tcp"], "only": ["6000-6010"], "no_discovery": true,
		"no_direct": true, "redundancy": "always", "stun": ["stun.example.net:3478"], "no_port_mapping": true,
		"tls_port": 8443, "tls_pin": "00ff", "no_tls": true, "token": "sixteen-letters!", "listen": ":40001", "advertise": "me.example.net:40001"}`)
	expectKept[visit](t, `{
		"relay": "relay.example.net:40001", "room": "SK8", "tag": "00ff", "port": 50000, "secret": "AAEC", "session_id": 77,
		"address": "10.80.0.42", "relay_address": "192.0.2.1:40001", "relay_id": "0100000000000000", "relay_aliases": ["[2001:db8::1]:40001"],
		"tls_port": 443, "tls_pin": "AAEC", "static_key": "AwQF", "knows_secret": true}`)
}
