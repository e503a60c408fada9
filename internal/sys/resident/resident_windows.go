// Package resident keeps the parts of the program that only other commands use out of the daemon's memory.
package resident

// Trim has nothing to do: Windows trims a working set by itself.
func Trim() {}
