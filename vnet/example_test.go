package vnet_test

import (
	"errors"
	"fmt"
	"log"
	"net/netip"

	"github.com/ghostlan/ghostlan/vnet"
)

// This puts the PC on the room's network, and shows the first packets that its
// programs send there. It needs root or an administrator to run.
func Example() {
	adapter, err := vnet.Local().OpenTUN(1428)
	if err != nil {
		log.Fatal(err)
	}
	defer adapter.Close()
	if err := adapter.SetAddress(netip.MustParseAddr("10.80.0.2"), false); err != nil {
		log.Print(err)
		return
	}
	buffers, sizes := make([][]byte, adapter.BatchSize()), make([]int, adapter.BatchSize())
	for i := range buffers {
		buffers[i] = make([]byte, 1428)
	}
	count, err := adapter.Read(buffers, sizes, 0)
	fmt.Println(adapter.Name(), "got packets of", sizes[:count], "bytes", err)
}

// noDriver is the local system with one answer changed.
type noDriver struct{ vnet.System }

func (noDriver) CheckDriver(bool) error { return errors.New("no driver") }

// Code that takes a System can be tried without privileges, on a stand-in.
func ExampleSystem() {
	canPlay := func(system vnet.System) error {
		if err := system.CheckDriver(false); err != nil {
			return err
		}
		_, err := system.CheckOverlap(nil)
		return err
	}
	fmt.Println(canPlay(noDriver{vnet.Local()}))
	// Output: no driver
}
