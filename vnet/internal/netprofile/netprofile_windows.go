// Package netprofile looks after what Windows remembers of the room's network.
package netprofile

import (
	"errors"
	"unsafe"

	"github.com/go-ole/go-ole"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"

	"github.com/ghostlan/ghostlan/vnet/internal/com"
)

// From netlistmgr.h: each method's place in its interface.
const (
	managerGetNetworkConnections = 9
	connectionsNext              = 8
	connectionGetNetwork         = 7
	connectionGetAdapterID       = 12
	networkGetCategory           = 18
	networkSetCategory           = 19
)

// Category is an NLM_NETWORK_CATEGORY.
type Category int32

// The categories.
const (
	Public Category = iota
	Private
	Domain
)

const (
	maxConnections = 1024
	networkList    = `SOFTWARE\Microsoft\Windows NT\CurrentVersion\NetworkList`
)

var (
	managerClass     = ole.NewGUID("{DCB00C01-570F-4A9B-8D69-199FDBA5723B}")
	managerInterface = ole.NewGUID("{DCB00000-570F-4A9B-8D69-199FDBA5723B}")

	errNotListed = errors.New("the adapter is not in Windows' list of networks yet")
)

// MakePrivate moves the adapter's network from Public to Private, the one
// category on which players usually let their games through the firewall.
func MakePrivate(adapter windows.GUID) error {
	return withNetwork(adapter, func(network *ole.IUnknown, category Category) error {
		if category != Public {
			return nil
		}
		return com.Call(network, networkSetCategory, uintptr(Private))
	})
}

// CategoryOf returns that of the adapter's network, and Public with an error.
func CategoryOf(adapter windows.GUID) (found Category, err error) {
	err = withNetwork(adapter, func(_ *ole.IUnknown, category Category) error {
		found = category
		return nil
	})
	return found, err
}

func withNetwork(adapter windows.GUID, work func(*ole.IUnknown, Category) error) error {
	return com.Do(func() error {
		network, err := networkOf(adapter)
		if err != nil {
			return err
		}
		defer network.Release()
		var category Category
		if err := com.Call(network, networkGetCategory, uintptr(unsafe.Pointer(&category))); err != nil {
			return err
		}
		return work(network, category)
	})
}

func networkOf(adapter windows.GUID) (*ole.IUnknown, error) {
	manager, err := ole.CreateInstance(managerClass, managerInterface)
	if err != nil {
		return nil, err
	}
	defer manager.Release()
	var connections *ole.IUnknown
	if err := com.Call(manager, managerGetNetworkConnections, uintptr(unsafe.Pointer(&connections))); err != nil {
		return nil, err
	}
	defer connections.Release()
	for range maxConnections {
		var connection, network *ole.IUnknown
		var fetched uint32
		if err := com.Call(connections, connectionsNext, 1, uintptr(unsafe.Pointer(&connection)), uintptr(unsafe.Pointer(&fetched))); err != nil {
			return nil, err
		}
		if fetched == 0 {
			break
		}
		var id windows.GUID
		if com.Call(connection, connectionGetAdapterID, uintptr(unsafe.Pointer(&id))) == nil && id == adapter {
			err = com.Call(connection, connectionGetNetwork, uintptr(unsafe.Pointer(&network)))
		}
		connection.Release()
		if err != nil || network != nil {
			return network, err
		}
	}
	return nil, errNotListed
}

// Forget deletes the profiles that Windows made for the adapter of this name.
// There is no call for that, only the registry.
func Forget(adapter string) error { return forget(registry.LOCAL_MACHINE, networkList, adapter) }

func forget(root registry.Key, list, adapter string) error {
	var failures error
	for _, path := range []string{list + `\Profiles`, list + `\Signatures\Unmanaged`} {
		parent, err := registry.OpenKey(root, path, registry.READ)
		if errors.Is(err, registry.ErrNotExist) {
			continue
		} else if err != nil {
			return err
		}
		names, err := parent.ReadSubKeyNames(0)
		for _, name := range names {
			if description(parent, name) == adapter {
				err = errors.Join(err, registry.DeleteKey(parent, name))
			}
		}
		failures = errors.Join(failures, err, parent.Close())
	}
	return failures
}

func description(parent registry.Key, name string) string {
	key, err := registry.OpenKey(parent, name, registry.QUERY_VALUE)
	if err != nil {
		return ""
	}
	defer key.Close()
	text, _, _ := key.GetStringValue("Description")
	return text
}
