// Package seeded makes the rapid tests of a package that imports it try the same
// cases on every run. RAPID_SEED or -rapid.seed picks others, and 0 random ones.
package seeded

import (
	"flag"
	"os"

	_ "pgregory.net/rapid" // declares the flag
)

func init() {
	if _, chosen := os.LookupEnv("RAPID_SEED"); chosen {
		return
	}
	if err := flag.Set("rapid.seed", "1"); err != nil {
		panic(err)
	}
}
