package doctor

import (
	"fmt"

	"github.com/ghostlan/ghostlan/internal/wire/subnet"
)

const namesFix = "To mend the names, turn off any other VPN or DNS filter, which may take every lookup."

// thisFirewall has the advice for when nothing is known of Windows Firewall. judgeFirewall may know better.
func thisFirewall(string) firewall {
	return firewall{
		letIn:     fmt.Sprintf("allow %s in this PC's firewall, and in that of any antivirus program or VPN", subnet.Prefix),
		letInPort: func(p port) string { return fmt.Sprintf("allow %s from %s in this PC's firewall", p, subnet.Prefix) },
	}
}
