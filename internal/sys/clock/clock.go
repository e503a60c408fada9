// Package clock tells the time finely enough to measure a ping, or the gap between two probes.
// Subtract its readings only from each other. For timeouts, package time is as good and cheaper.
package clock

import "time"

// Since is time.Since for a reading of Now.
func Since(t time.Time) time.Duration { return Now().Sub(t) }
