package resident

// Trim has nothing to do: Windows trims a working set by itself.
func Trim() {}
