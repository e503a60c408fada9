package ui

import (
	"cmp"
	"strings"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// words are the page's. They name its buttons, tabs and fields.
var words = fault.Words{
	Actions: map[fault.Action]string{
		fault.Join:         "“Join”",
		fault.Host:         "“Host a room”",
		fault.Disconnect:   "“Leave room”",
		fault.Invite:       "“Copy invite”",
		fault.Status:       "the Play tab",
		fault.Rooms:        "“Open rooms”, under More",
		fault.Members:      "the Play tab",
		fault.QoS:          "The Play tab",
		fault.EditProfile:  "“Repair”",
		fault.Leave:        "leave the room",
		fault.LeaveFirst:   "leave it first",
		fault.HostsARoom:   "chooses “Host a room”",
		fault.HostAgain:    "host again with " + quoted("advertise") + " filled in.",
		fault.OnAServer:    quoted("relay") + " set to a server",
		fault.CopyInvite:   "copy the invite",
		fault.UseInvite:    "paste it where an invite is asked for",
		fault.NameARelay:   "join a room, or name one in the default profile",
		fault.AllowPort:    "press “Allow VALUE”",
		fault.Unblock:      "press “Unblock VALUE”",
		fault.Reconnect:    "press “Reconnect”",
		fault.GoPrivate:    "use a private room",
		fault.RunDoctor:    "open the Doctor tab",
		fault.MakeProfile:  "make it in “Profiles”, under More",
		fault.Forget:       "press “Forget” beside the rooms that you no longer need",
		fault.TerminalOnly: "",
	},
	Setting: func(key, value string) string {
		if value == "" {
			return quoted(key)
		}
		return quoted(key) + " set to " + value
	},
}

// worded returns an error in the page's words, and nil for nil.
func worded(err error) *fault.Error {
	if err == nil {
		return nil
	}
	said := fault.From(err).In(words)
	// A quoted label straight before a quoted value would be hard to read.
	if name := said.Field; name != "" {
		said.Message = strings.Replace(said.Message, quoted(name)+` "`, label(name)+`: "`, 1)
	}
	return said
}

// labels name the fields that only a host has.
var labels = map[string]string{"advertise": "Public address", "listen": "Listen on", "open": "Open room"}

func label(key string) string {
	for _, setting := range config.Keys() {
		if setting.Name == key && setting.Label != "" {
			return setting.Label
		}
	}
	return cmp.Or(labels[key], strings.ToUpper(key[:1])+strings.ReplaceAll(key[1:], "_", " "))
}

func quoted(key string) string { return "“" + label(key) + "”" }
