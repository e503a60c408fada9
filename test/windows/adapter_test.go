//go:build installed && windows

package windows

import (
	"net"
	"slices"
	"strconv"
	"testing"
	"time"

	"golang.org/x/sys/windows"
	"golang.zx2c4.com/wireguard/windows/tunnel/winipcfg"

	"github.com/ghostlan/ghostlan/test/plainrelay"
)

func TestTheAdapterHasTheRoomsAddressesAndKeepsThePlayersMetric(t *testing.T) {
	relay := listen(t, "127.0.0.1:0")
	defer plainrelay.Serve(relay, plainrelay.Quirks{}).Close()
	for flag, metric := range map[string]uint32{"--prefer-room=false": 9000, "--prefer-room": 0} {
		t.Run(flag, func(t *testing.T) {
			ghostlan(t, "connect", flag, "--relay", relay.LocalAddr().String(), "--resolvers=", "--room", room,
				"--name", "runner", "--address", "10.80.0.2", "--game-port", strconv.Itoa(gamePort))
			defer ghostlan(t, "disconnect")
			adapter := must(net.InterfaceByName("Ghostlan"))
			luid := must(winipcfg.LUIDFromIndex(uint32(adapter.Index)))
			row := must(luid.IPInterface(windows.AF_INET))
			if row.Metric != metric {
				t.Errorf("the metric is %d", row.Metric)
			}
			row.Metric = 5
			if err := row.Set(); err != nil {
				t.Fatal(err)
			}
			time.Sleep(silence)
			if row = must(luid.IPInterface(windows.AF_INET)); row.Metric != 5 {
				t.Errorf("the player's metric became %d", row.Metric)
			}
			var addresses []string
			for _, address := range must(adapter.Addrs()) {
				addresses = append(addresses, address.String())
			}
			if slices.Sort(addresses); !slices.Equal(addresses, []string{"10.80.0.2/24", "fd67:686f:7374::a50:2/64", "fe80::a50:2/64"}) {
				t.Errorf("the addresses are %v", addresses)
			}
		})
	}
}

func must[T any](value T, err error) T {
	if err != nil {
		panic(err)
	}
	return value
}
