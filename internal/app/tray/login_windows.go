package tray

import "golang.org/x/sys/windows/registry"

const (
	// The machine's Run key has no setting for one user, so the tray reads its own, and ends at once if that is 0.
	runKey, runValue         = `SOFTWARE\Microsoft\Windows\CurrentVersion\Run`, "Ghostlan"
	settingKey, settingValue = `Software\Ghostlan`, "TrayAtLogin"
)

// StartsAtLogin returns this user's setting.
func StartsAtLogin() Login {
	run, err := registry.OpenKey(registry.LOCAL_MACHINE, runKey, registry.QUERY_VALUE)
	if err != nil {
		return NotInstalled
	}
	defer run.Close()
	if _, _, err := run.GetValue(runValue, nil); err != nil {
		return NotInstalled
	}
	own, err := registry.OpenKey(registry.CURRENT_USER, settingKey, registry.QUERY_VALUE)
	if err != nil {
		return On
	}
	defer own.Close()
	if on, _, err := own.GetIntegerValue(settingValue); err == nil && on == 0 {
		return Off
	}
	return On
}

func setLogin(on bool) error {
	own, _, err := registry.CreateKey(registry.CURRENT_USER, settingKey, registry.SET_VALUE)
	if err != nil {
		return err
	}
	defer own.Close()
	if on {
		return own.SetDWordValue(settingValue, 1)
	}
	return own.SetDWordValue(settingValue, 0)
}
