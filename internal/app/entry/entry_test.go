package entry

import (
	"strings"
	"testing"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
)

const defaultRelay = ghost.DefaultRelay + ":40001"

func load(t *testing.T, saved, flags map[string]string) config.Settings {
	t.Helper()
	t.Setenv("GHOSTLAN_CONFIG_DIR", t.TempDir())
	if _, err := config.SetProfile("default", saved); err != nil {
		t.Fatal(err)
	}
	settings, err := config.Load("", flags)
	if err != nil {
		t.Fatal(err)
	}
	return settings
}

func TestAPrivateRoomGoesToTheDefaultRelayOnlyIfItIsNamed(t *testing.T) {
	private := map[string]string{"room": "A", "password": "four random words here"}
	for _, settings := range []config.Settings{load(t, private, nil), load(t, nil, private)} {
		if _, err := Join(settings); !fault.Is(err, fault.BadUsage) || !strings.Contains(err.Error(), "--relay") {
			t.Errorf("got %v", err)
		}
	}
	request, err := Join(load(t, private, map[string]string{"relay": ghost.DefaultRelay}))
	if err != nil || request.Relay != defaultRelay || request.Secret == nil {
		t.Errorf("with the relay named: %q, %v", request.Relay, err)
	}
	request, err = Host(t.Context(), nil, load(t, private, nil), Hosting{})
	if err != nil || request.Relay != "" || request.Listen == "" {
		t.Errorf("hosting: %q, %v", request.Relay, err)
	}
}

func TestAnOpenRoomKeepsTheDefaultRelayAndShowsItNoToken(t *testing.T) {
	saved := map[string]string{"room": "A", "token": "for-another-relay"}
	settings := load(t, saved, nil)
	joining, err := Join(settings)
	hosting, _ := Host(t.Context(), nil, settings, Hosting{})
	if err != nil || joining.Relay != defaultRelay || joining.Token+hosting.Token+Relay(settings).Token != "" {
		t.Errorf("got %+v, %+v, %v", joining, hosting, err)
	}
	settings = load(t, saved, map[string]string{"relay": "club.example"})
	if joining, _ = Join(settings); joining.Token != saved["token"] || Relay(settings).Token != saved["token"] {
		t.Error("a named relay did not get the token")
	}
}

func TestOnlyAPlainHostDoesWithoutARelay(t *testing.T) {
	for _, c := range []struct {
		flags   map[string]string
		hosting Hosting
		listen  string
	}{
		{},
		{flags: map[string]string{"dht": "none", "name": "Zoë"}},
		{flags: map[string]string{"direct": "false"}, listen: ":40001"},
		{hosting: Hosting{Open: true}, listen: ":40001"},
		{hosting: Hosting{Advertise: "me.example.net"}, listen: ":40001"},
		{hosting: Hosting{Listen: ":5000"}, listen: ":5000"},
	} {
		if got, err := Host(t.Context(), nil, load(t, map[string]string{"room": "A"}, c.flags), c.hosting); err != nil || got.Relay != "" || got.Listen != c.listen {
			t.Errorf("%+v: %+v, %v", c, got, err)
		}
	}
}

func TestASavedRoomTakesNoPlaceFromTheDefaultProfile(t *testing.T) {
	elsewhere := map[string]string{"relay": "club.example", "room": "A", "password": "four random words here"}
	got, err := Return("friday", load(t, elsewhere, map[string]string{"name": "Zoë"}))
	if err != nil || got.Saved != "friday" || got.Relay+got.Room != "" || got.Secret != nil || strings.Join(got.Given, ",") != "name" {
		t.Errorf("%+v, %v", got, err)
	}
	if _, err := Return("friday", load(t, elsewhere, elsewhere)); !fault.Is(err, fault.BadUsage) {
		t.Errorf("with another room's flags: %v", err)
	}
}

func TestAJoinThatNamesNothingMakesNoRoom(t *testing.T) {
	if _, err := Join(load(t, map[string]string{"name": "Zoë"}, nil)); !fault.Is(err, fault.BadUsage) || fault.From(err).Field != "invite" {
		t.Errorf("got %v", err)
	}
}
