package clock

import "time"

// Now is time.Now, which on Linux counts nanoseconds.
func Now() time.Time { return time.Now() }
