//go:build lab && linux

package soak

import (
	"context"
	"fmt"
	"io"
	"net"
	"net/http"
	"os"
	"strconv"
	"strings"
	"time"

	"github.com/ghostlan/ghostlan/test/lab"
)

type usage struct{ goroutines, descriptors, heapKiB, residentKiB int }

// slack is how far a process may be above its use after its first storm. Memory
// that the runtime has freed, and code that has since run, stay resident.
var slack = usage{goroutines: 3, descriptors: 2, heapKiB: 1 << 10, residentKiB: 12 << 10}

// perSpare is what a symmetric NAT's side keeps for each member that a spray has reached.
var perSpare = usage{goroutines: 1, descriptors: 1, heapKiB: 256}

func combine(a, b usage, op func(a, b int) int) usage {
	return usage{op(a.goroutines, b.goroutines), op(a.descriptors, b.descriptors), op(a.heapKiB, b.heapKiB), op(a.residentKiB, b.residentKiB)}
}

func (u usage) minus(other usage) usage {
	return combine(u, other, func(a, b int) int { return a - b })
}
func (u usage) atLeast(other usage) usage {
	return combine(u, other, func(a, b int) int { return max(a, b) })
}

type usageWatch struct {
	*world
	first map[*lab.Process]usage
}

func newUsageWatch(w *world) *usageWatch { return &usageWatch{w, map[*lab.Process]usage{}} }

// expectFlat holds every process to its first sample, and describes the most that any has grown.
func (u *usageWatch) expectFlat() string {
	var daemons usage
	for _, p := range u.players {
		allowed := slack
		if p.symmetric {
			allowed = combine(slack, perSpare, func(base, each int) int { return base + each*u.members })
		}
		daemons = daemons.atLeast(u.growth(p.Name(), p.Daemon(), allowed, func() (int, int) {
			use := p.Runtime()
			return use.Goroutines, int(use.HeapBytes)
		}))
	}
	relay := u.growth("the relay", u.relay.Process, slack, u.relayRuntime)
	return fmt.Sprintf("growth of daemons %+v, of the relay %+v", daemons, relay)
}

// growth waits for a passing peak to end.
func (u *usageWatch) growth(name string, process *lab.Process, allowed usage, runtime func() (goroutines, heap int)) usage {
	for deadline := time.Now().Add(lab.Patience); ; time.Sleep(u.gap) {
		now := u.sample(process, runtime)
		first, known := u.first[process]
		if !known {
			u.first[process] = now
			return usage{}
		}
		if grown := now.minus(first); allowed.atLeast(grown) == allowed {
			return grown
		} else if time.Now().After(deadline) {
			u.t.Fatalf("%s grew from %+v to %+v", name, first, now)
		}
	}
}

func (u *usageWatch) sample(process *lab.Process, runtime func() (goroutines, heap int)) usage {
	dir := fmt.Sprintf("/proc/%d/", process.PID())
	descriptors, err := os.ReadDir(dir + "fd")
	u.must(err)
	status, err := os.ReadFile(dir + "status")
	u.must(err)
	goroutines, heap := runtime()
	return usage{goroutines, len(descriptors), heap >> 10, u.figure(string(status), "RssAnon:")}
}

func (u *usageWatch) relayRuntime() (goroutines, heap int) {
	client := http.Client{Timeout: lab.Patience, Transport: &http.Transport{
		DisableKeepAlives: true,
		DialContext: func(context.Context, string, string) (net.Conn, error) {
			return u.relay.Host.Dial("tcp", metricsAddress)
		},
	}}
	response, err := client.Get("http://" + metricsAddress + "/metrics")
	u.must(err)
	defer response.Body.Close()
	metrics, err := io.ReadAll(response.Body)
	u.must(err)
	return u.figure(string(metrics), "go_goroutines"), u.figure(string(metrics), "go_memstats_heap_alloc_bytes")
}

// figure returns the number on the line that starts with name.
func (u *usageWatch) figure(text, name string) int {
	for line := range strings.Lines(text) {
		if fields := strings.Fields(line); len(fields) > 1 && fields[0] == name {
			value, err := strconv.ParseFloat(fields[1], 64)
			u.must(err)
			return int(value)
		}
	}
	u.t.Fatalf("no %s in %s", name, text)
	return 0
}

func (u *usageWatch) must(err error) {
	u.t.Helper()
	if err != nil {
		u.t.Fatal(err)
	}
}
