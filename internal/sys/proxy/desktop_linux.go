package proxy

// A Linux desktop's proxy is taken from the variables alone.
func ofDesktop() Setting { return Setting{} }
