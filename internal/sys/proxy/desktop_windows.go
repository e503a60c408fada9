package proxy

import "golang.org/x/sys/windows/registry"

// ofDesktop reads the manual proxy of the user's Internet settings. A setup script is not run.
func ofDesktop() Setting {
	key, err := registry.OpenKey(registry.CURRENT_USER, `Software\Microsoft\Windows\CurrentVersion\Internet Settings`, registry.QUERY_VALUE)
	if err != nil {
		return Setting{}
	}
	defer key.Close()
	if enabled, _, _ := key.GetIntegerValue("ProxyEnable"); enabled == 0 {
		return Setting{}
	}
	servers, _, _ := key.GetStringValue("ProxyServer")
	exceptions, _, _ := key.GetStringValue("ProxyOverride")
	return fromWindows(servers, exceptions)
}
