//go:build !windows

package doctor

import (
	"fmt"
	"os"
	"os/exec"
	"slices"
	"strings"
)

const namesFix = "To mend the names, see that the hosts line of /etc/nsswitch.conf has \"files\", and that no VPN has taken over DNS."

// thisFirewall prefers a front end that is switched on, which would undo a rule made behind its back.
func thisFirewall(adapter string) firewall {
	const killSwitch = "Turn on the VPN's \"allow LAN access\", or run "
	ufw, _ := os.ReadFile("/etc/ufw/ufw.conf") // without it there is no ufw
	switch {
	case slices.Contains(strings.Fields(string(ufw)), "ENABLED=yes"):
		return firewall{
			letIn:  fmt.Sprintf("Run `sudo ufw prepend allow in on %s`.", adapter),
			letOut: fmt.Sprintf(killSwitch+"`sudo ufw prepend allow out on %s`.", adapter),
		}
	case exists("/run/firewalld"):
		return firewall{
			letIn:  fmt.Sprintf("Run `sudo firewall-cmd --permanent --zone=trusted --change-interface=%s && sudo firewall-cmd --reload`.", adapter),
			letOut: killSwitch + "`sudo firewall-cmd --list-all-policies` to find the policy that stops it.",
		}
	case installed("iptables") && !installed("nft"):
		return firewall{
			letIn:  fmt.Sprintf("Run `sudo iptables -I INPUT -i %s -j ACCEPT`, and save the rules.", adapter),
			letOut: fmt.Sprintf(killSwitch+"`sudo iptables -I OUTPUT -o %s -j ACCEPT`.", adapter),
		}
	default:
		const chain = ", with the table and chain that `sudo nft list ruleset` shows, and add the rule to /etc/nftables.conf."
		return firewall{
			letIn:  fmt.Sprintf("Run `sudo nft insert rule inet filter input iifname %s accept`"+chain, adapter),
			letOut: fmt.Sprintf(killSwitch+"`sudo nft insert rule inet filter output oifname %s accept`"+chain, adapter),
		}
	}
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
