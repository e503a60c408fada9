package ui

import (
	"cmp"
	"context"
	"net/http"
	"regexp"
	"slices"
	"strings"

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
	reconnect   = remedy{Label: "Reconnect", Action: "reconnect"}
	hostPrivate = remedy{Label: "Host a private room", Action: "host"}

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
		"needs_private_room": hostPrivate,
		"packet_too_big":     hostPrivate,
	}

	setLabels = map[string]string{"dht default": "Turn the DHT on", "direct true": "Turn direct paths on"}

	portAdvice = regexp.MustCompile(`press “((Allow|Unblock) (\d+/(?:tcp|udp)))”`)
	// allowCommand is how the doctor words a port that nobody has asked for yet.
	allowCommand = regexp.MustCompile("run `ghostlan allow (\\d+/(?:tcp|udp))`")
	setAdvice    = regexp.MustCompile(`“([^”]+)” set to (\w+)(?:[.,]|$)`)
)

// remediesFor gives a button to each thing that the fix, in the page's words, tells the player to press or set.
// It must be the fix alone: a problem's text can hold members' names.
func (r Remedies) remediesFor(code fault.Code, fix string) []remedy {
	found := []remedy{}
	switch each, has := remedyOfCode[code]; {
	case has:
		found = append(found, each)
	case code == fault.DaemonNotRunning && r.Start != nil:
		found = append(found, remedy{Label: "Start the service", Action: "start"})
	case code == fault.NoPermission && r.Admit != nil:
		found = append(found, remedy{Label: "Allow this account", Action: "admit"})
	case code == "small_mtu" && strings.Contains(fix, "private room"):
		found = append(found, hostPrivate)
	case strings.Contains(strings.ToLower(fix), "leave the room and return"):
		found = append(found, reconnect)
	}
	for _, port := range portAdvice.FindAllStringSubmatch(fix, -1) {
		found = append(found, remedy{Label: port[1], Action: strings.ToLower(port[2]), Value: port[3]})
	}
	for _, set := range setAdvice.FindAllStringSubmatch(fix, -1) {
		for _, key := range config.Keys() {
			if label(key.Name) == set[1] {
				text := cmp.Or(setLabels[key.Name+" "+set[2]], "Set “"+set[1]+"” to "+set[2])
				found = append(found, remedy{Label: text, Action: "set", Key: key.Name, Value: set[2]})
			}
		}
	}
	return slices.Compact(found)
}

func (r Remedies) advise(err error) advice {
	said := worded(err)
	return advice{*said, r.remediesFor(said.Code, words.Say(said.Remedy))}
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
