package fault

import "strings"

// Action is something that a player does in one way in a terminal, and in another on the page.
type Action string

// These fit where a sentence names a command, a button or a place.
const (
	Join        Action = "join"
	Host        Action = "host"
	Disconnect  Action = "disconnect"
	Invite      Action = "invite"
	Status      Action = "status"
	Members     Action = "members"
	Rooms       Action = "rooms"
	QoS         Action = "qos"
	EditProfile Action = "edit_profile"
)

// These are clauses.
const (
	Leave       Action = "leave"
	LeaveFirst  Action = "leave_first"
	HostsARoom  Action = "hosts_a_room"
	HostAgain   Action = "host_again" // with the flags to keep
	OnAServer   Action = "on_a_server"
	CopyInvite  Action = "copy_invite"
	UseInvite   Action = "use_invite"
	NameARelay  Action = "name_a_relay"
	AllowPort   Action = "allow_port" // with the port that a member has asked for
	Unblock     Action = "unblock"    // with the port of the program that a firewall rule blocks
	Reconnect   Action = "reconnect"
	GoPrivate   Action = "go_private"
	RunDoctor   Action = "run_doctor"
	Forget      Action = "forget"
	MakeProfile Action = "make_profile"
	// TerminalOnly is, with its value, advice that no other front end can follow.
	TerminalOnly Action = "terminal_only"

	setting    Action = "setting"
	profileKey Action = "key"
)

// Terminal is the wording of the commands, the logs and JSON's "message".
var Terminal = Words{Actions: map[Action]string{
	Join:         "`ghostlan connect`",
	Host:         "`ghostlan host`",
	Disconnect:   "`ghostlan disconnect`",
	Invite:       "`ghostlan invite`",
	Status:       "`ghostlan status`",
	Members:      "`ghostlan members`",
	Rooms:        "`ghostlan rooms`",
	QoS:          "`ghostlan qos`",
	EditProfile:  "`ghostlan profile set`",
	Leave:        "disconnect",
	LeaveFirst:   "run `ghostlan disconnect` first",
	HostsARoom:   "runs `ghostlan host`",
	HostAgain:    "run:\n  ghostlan hostVALUE --advertise YOUR_PUBLIC_ADDRESS",
	OnAServer:    "--relay on a server",
	CopyInvite:   "run `ghostlan invite`",
	UseInvite:    "give that to ghostlan connect, or to the key invite",
	NameARelay:   "give an invite, --relay or a profile that has one",
	AllowPort:    "run `ghostlan allow VALUE`",
	Unblock:      "run `ghostlan doctor --unblock VALUE`",
	Reconnect:    "leave the room and return",
	GoPrivate:    "use a private room",
	RunDoctor:    "run `ghostlan doctor`",
	MakeProfile:  "see ghostlan profile list, or make it with ghostlan profile set",
	Forget:       "run `ghostlan forget` for the rooms that you no longer need",
	TerminalOnly: "VALUE",
}}

func flag(key, value string) string {
	if key == "token" { // a secret never goes on a command line
		key += "_file"
	}
	return strings.TrimSpace("--" + strings.ReplaceAll(key, "_", "-") + " " + value)
}
