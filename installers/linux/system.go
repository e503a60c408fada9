// Package linux holds the files that make the daemon a system service. The
// packages carry these same files, and `ghostlan service install` writes them.
package linux

import "embed"

// PackagedProgram is the path that the units run.
const PackagedProgram = "/usr/bin/ghostlan"

// System has the units, the sysusers.d file, the polkit rule, the menu entry and the tray's, under system/.
//
//go:embed system/ghostlan.service system/ghostlan-hosts* system/ghostlan-programs* system/ghostlan.conf system/50-ghostlan.rules system/*.desktop
var System embed.FS
