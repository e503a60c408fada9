package vnet

// CheckDriver returns the error that Open, or OpenTAP, would give for want of
// a driver or of privileges. It makes no adapter.
func CheckDriver(tap bool) error { return checkDriver(tap) }
