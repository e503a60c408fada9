package config

import (
	"testing"

	"github.com/ghostlan/ghostlan/internal/fault"
)

func TestAListOfRelaysIsReadHoweverItIsWritten(t *testing.T) {
	const want = "a.example.net:40001,[2001:db8::7]:5000,b.example.net:40001"
	useFolder(t, texts{
		"array.toml": `relay = ["a.example.net", "[2001:db8::7]:5000", "B.example.net"]`,
		"text.toml":  `relay = "a.example.net, [2001:db8::7]:5000,b.example.net:40001, a.example.net,"`,
		"lines.yaml": "relay:\n  - a.example.net\n  - '[2001:db8::7]:5000'\n  - b.example.net\n",
	})
	for _, profile := range []string{"array", "text", "lines"} {
		wantEqual(t, mustLoad(t, profile, nil).Relay, want)
	}
	text, err := Invite{Relay: want, Room: "SK8"}.Encode()
	if err != nil {
		t.Fatal(err)
	}
	wantEqual(t, mustLoad(t, "", texts{"invite": text}).Relay, want)

	_, err = Load("", texts{"relay": "a,b,c,d,e,f,g,h,i"})
	wantError(t, err, fault.BadUsage, "more than 8", "SRV")
	_, err = Invite{Relay: "a.example.net,127.0.0.1", Room: "SK8"}.Encode()
	wantError(t, err, fault.BadInvite, "cannot reach")
}
