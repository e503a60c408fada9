package ui

import (
	"cmp"
	"context"
	"net/http"
	"slices"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// remedy is a button beside a piece of advice. remedies.js says what each Action does.
type remedy struct {
	Label  string `json:"label"`
	Action string `json:"action"`
	// Key and Value are the setting to change. For a port, there is only a Value.
	Key   string `json:"key,omitempty"`
	Value string `json:"value,omitempty"`
}

// advice is a problem in the page's words, with what the page can do about it.
type advice struct {
	fault.Error
	Remedies []remedy `json:"remedies"`
}

var (
	reconnect = remedy{Label: "Reconnect", Action: "reconnect"}

	// remedyOfCode holds those that follow from the kind of fault alone.
	remedyOfCode = map[fault.Code]remedy{
		fault.BadProfile:     {Label: "Repair the profile", Action: "profiles"},
		fault.NoTAP:          {Label: "Use a TUN adapter", Action: "set", Key: "adapter", Value: "tun"},
		fault.AddressTaken:   {Label: "Take a free address", Action: "set", Key: "address"},
		fault.NoDiscovery:    reconnect,
		fault.InviteOutdated: {Label: "Copy the new invite", Action: "invite"},
		fault.CopiedPC:       {Label: "Change your name", Action: "rename"},
		fault.RoomClosed:     {Label: "Leave room", Action: "leave"},
		fault.PrivateTwin:    {Label: "Join by invite", Action: "join"},
	}

	setLabels = map[string]string{"dht default": "Turn the DHT on", "direct true": "Turn direct paths on"}
)

// remediesFor gives a button to each step of the fix that the page can take.
func (r Remedies) remediesFor(code fault.Code, fix fault.Text) []remedy {
	found := []remedy{}
	switch each, has := remedyOfCode[code]; {
	case has:
		found = append(found, each)
	case code == fault.DaemonNotRunning && r.Start != nil:
		found = append(found, remedy{Label: "Start the service", Action: "start"})
	case code == fault.NoPermission && r.Admit != nil:
		found = append(found, remedy{Label: "Allow this account", Action: "admit"})
	}
	for _, step := range fix.Steps() {
		if each, can := remedyOfStep(step); can && !slices.Contains(found, each) {
			found = append(found, each)
		}
	}
	return found
}

func remedyOfStep(step fault.Step) (_ remedy, can bool) {
	switch step.Action {
	case fault.AllowPort:
		return remedy{Label: "Allow " + step.Value, Action: "allow", Value: step.Value}, true
	case fault.Unblock:
		return remedy{Label: "Unblock " + step.Value, Action: "unblock", Value: step.Value}, true
	case fault.Reconnect:
		return reconnect, true
	case fault.GoPrivate:
		return remedy{Label: "Host a private room", Action: "host"}, true
	default:
		// One click must not trust whoever is posing as the relay.
		if step.Value == "" || step.Key == "relay_key" || !slices.ContainsFunc(config.Keys(), func(key config.Key) bool { return key.Name == step.Key }) {
			return remedy{}, false
		}
		text := cmp.Or(setLabels[step.Key+" "+step.Value], "Set "+quoted(step.Key)+" to "+step.Value)
		return remedy{Label: text, Action: "set", Key: step.Key, Value: step.Value}, true
	}
}

func (r Remedies) advise(err error) advice {
	said := worded(err)
	return advice{*said, r.remediesFor(said.Code, said.Remedy)}
}

// consented makes a call of one of the Remedies.
func (s *server) consented(apply func(context.Context) error) http.Handler {
	return call(func(ctx context.Context, _ nothing) (nothing, error) {
		if apply == nil {
			return nothing{}, fault.New(fault.Unsupported, "the page cannot do that on this PC").Fix("the Doctor tab says what to do")
		}
		err := apply(ctx)
		s.watcher.refresh(ctx, func(*view) {})
		return nothing{}, err
	})
}
