package tray

import "github.com/ghostlan/ghostlan/internal/fault"

// Login says whether the tray starts at login.
type Login int

// The settings. Ghostlan's installer makes the entry, for every user, and each can turn it off.
const (
	NotInstalled Login = iota
	On
	Off
)

// SetStartsAtLogin changes this user's setting.
func SetStartsAtLogin(on bool) error {
	if StartsAtLogin() == NotInstalled {
		return fault.New(fault.Unsupported, "only an installed Ghostlan can start at login").Fix("install it first")
	}
	return setLogin(on)
}
