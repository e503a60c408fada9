package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"

	"github.com/ghostlan/ghostlan/internal/link"
	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const namesFix = "To mend the names, see that the hosts line of /etc/nsswitch.conf has \"files\", and that no VPN has taken over DNS."

// thisFirewall prefers a front end that is switched on, which would undo a rule made behind its back.
func thisFirewall(adapter string) firewall {
	const killSwitch = "turn on the VPN's \"allow LAN access\", or run "
	ufw, _ := os.ReadFile("/etc/ufw/ufw.conf") // without it there is no ufw
	// In onePort, PROTOCOL and PORT stand for the port's.
	var system firewall
	var onePort string
	switch {
	case slices.Contains(strings.Fields(string(ufw)), "ENABLED=yes"):
		system.letIn = fmt.Sprintf("run `sudo ufw prepend allow in on %s`", adapter)
		system.letOut = fmt.Sprintf(killSwitch+"`sudo ufw prepend allow out on %s`", adapter)
		system.letInHome = fmt.Sprintf("run `sudo ufw allow %d/udp`", link.HomePort)
		onePort = fmt.Sprintf("run `sudo ufw prepend allow in on %s to any port PORT proto PROTOCOL`", adapter)
	case exists("/run/firewalld"):
		const change = "run `sudo firewall-cmd --permanent %s && sudo firewall-cmd --reload`"
		system.letIn = fmt.Sprintf(change, "--zone=trusted --change-interface="+adapter)
		system.letOut = killSwitch + "`sudo firewall-cmd --list-all-policies` to find the policy that stops it"
		system.letInHome = fmt.Sprintf(change, fmt.Sprintf("--add-port=%d/udp", link.HomePort))
		onePort = fmt.Sprintf(change, fmt.Sprintf("--add-rich-rule='rule family=ipv4 source address=%s port port=PORT protocol=PROTOCOL accept'", subnet.Prefix))
	case installed("iptables") && !installed("nft"):
		const insert = "run `sudo iptables -I INPUT -i %s -j ACCEPT`, and save the rules"
		system.letIn = fmt.Sprintf(insert, adapter)
		system.letOut = fmt.Sprintf(killSwitch+"`sudo iptables -I OUTPUT -o %s -j ACCEPT`", adapter)
		system.letInHome = fmt.Sprintf("run `sudo iptables -I INPUT -p udp --dport %d -j ACCEPT`, and save the rules", link.HomePort)
		onePort = fmt.Sprintf(insert, adapter+" -p PROTOCOL --dport PORT")
	default:
		const insert = "`sudo nft insert rule inet filter %s accept`, with the table and chain that `sudo nft list ruleset` shows, and add the rule to /etc/nftables.conf"
		system.letIn = fmt.Sprintf("run "+insert, "input iifname "+adapter)
		system.letOut = fmt.Sprintf(killSwitch+insert, "output oifname "+adapter)
		system.letInHome = fmt.Sprintf("run "+insert, fmt.Sprint("input udp dport ", link.HomePort))
		onePort = fmt.Sprintf("run "+insert, "input iifname "+adapter+" PROTOCOL dport PORT")
	}
	system.letInPort = func(p port) string {
		return strings.NewReplacer("PROTOCOL", p.protocol, "PORT", fmt.Sprint(p.number)).Replace(onePort)
	}
	return system
}

func exists(path string) bool {
	_, err := os.Stat(path)
	return err == nil
}

// installed also looks where an ordinary user's PATH does not.
func installed(program string) bool {
	_, err := exec.LookPath(program)
	return err == nil || exists("/usr/sbin/"+program)
}
