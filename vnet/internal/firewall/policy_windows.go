package firewall

import (
	"errors"
	"fmt"
	"unsafe"

	"github.com/go-ole/go-ole"
	"github.com/go-ole/go-ole/oleutil"
	"golang.org/x/sys/windows"

	"github.com/ghostlan/ghostlan/vnet/internal/com"
)

// From netfw.h and icftypes.h.
const (
	directionIn   = 1
	actionBlock   = 0
	actionAllow   = 1
	allProfiles   = 0x7fffffff
	putInterfaces = 30
)

var (
	ruleInterface = ole.NewGUID("{AF230D27-BABA-4E42-ACED-F524F22CFCE2}")

	oleaut32              = windows.NewLazySystemDLL("oleaut32.dll")
	safeArrayCreateVector = oleaut32.NewProc("SafeArrayCreateVector")
	safeArrayPutElement   = oleaut32.NewProc("SafeArrayPutElement")
)

func withRules(work func(ruleList) error) error {
	return withPolicy(func(_, rules *ole.IDispatch) error { return work(systemRules{rules}) })
}

// withPolicy gives work an INetFwPolicy2 and its INetFwRules.
func withPolicy(work func(policy, rules *ole.IDispatch) error) error {
	return com.Do(func() error {
		policy, err := create("HNetCfg.FwPolicy2")
		if err != nil {
			return fmt.Errorf("cannot reach Windows Firewall: %w", err)
		}
		defer policy.Release()
		rules, err := oleutil.GetProperty(policy, "Rules")
		if err != nil {
			return fmt.Errorf("cannot read the rules of Windows Firewall: %w", err)
		}
		defer release(rules)
		return work(policy, rules.ToIDispatch())
	})
}

func create(class string) (*ole.IDispatch, error) {
	object, err := oleutil.CreateObject(class)
	if err != nil {
		return nil, err
	}
	defer object.Release()
	return object.QueryInterface(ole.IID_IDispatch)
}

func release(value *ole.VARIANT) { _ = value.Clear() }

// systemRules is an INetFwRules.
type systemRules struct{ list *ole.IDispatch }

func (s systemRules) has(name string) bool {
	found, err := oleutil.CallMethod(s.list, "Item", name)
	if err == nil {
		release(found)
	}
	return err == nil
}

func (s systemRules) remove(name string) error {
	_, err := oleutil.CallMethod(s.list, "Remove", name)
	return err
}

func (s systemRules) add(r rule) error {
	object, err := create("HNetCfg.FWRule")
	if err == nil {
		defer object.Release()
		err = r.fill(object)
	}
	if err == nil {
		_, err = oleutil.CallMethod(s.list, "Add", object)
	}
	if err != nil {
		return fmt.Errorf("cannot add the firewall rule %q: %w", r.name, err)
	}
	return nil
}

func (r rule) fill(object *ole.IDispatch) error {
	return errors.Join(
		put(object, "Name", r.name), put(object, "Description", r.description), put(object, "Grouping", group),
		put(object, "ApplicationName", r.program), put(object, "LocalAddresses", r.local), put(object, "RemoteAddresses", r.remote),
		put(object, "Direction", directionIn), put(object, "Action", actionAllow), put(object, "Profiles", allProfiles),
		put(object, "Enabled", true), bindToAdapter(object, r.adapter))
}

// get returns a property that is no object. Of an array it tells only that it is one.
func get(object *ole.IDispatch, property string, arguments ...any) (any, error) {
	value, err := oleutil.GetProperty(object, property, arguments...)
	if err != nil {
		return nil, fmt.Errorf("%s: %w", property, err)
	}
	defer release(value)
	if value.VT&ole.VT_ARRAY != 0 {
		return ole.VT_ARRAY, nil
	}
	return value.Value(), nil
}

// put leaves a property at its default for a zero value.
func put[T string | int | bool](object *ole.IDispatch, property string, value T) error {
	var zero T
	if value == zero {
		return nil
	}
	if _, err := oleutil.PutProperty(object, property, value); err != nil {
		return fmt.Errorf("%s: %w", property, err)
	}
	return nil
}

// bindToAdapter sets Interfaces, which takes an array of variants, not the
// array of strings that go-ole would make.
func bindToAdapter(object *ole.IDispatch, adapter string) error {
	if adapter == "" {
		return nil
	}
	typed, err := object.QueryInterface(ruleInterface)
	if err != nil {
		return err
	}
	defer typed.Release()
	names, err := variantArray(adapter)
	if err != nil {
		return err
	}
	defer release(names)
	// 64-bit Windows passes a VARIANT, being large, as a pointer to a copy.
	argument := *names
	return com.Call(&typed.IUnknown, putInterfaces, uintptr(unsafe.Pointer(&argument)))
}

func variantArray(text string) (*ole.VARIANT, error) {
	vector, _, _ := safeArrayCreateVector.Call(uintptr(ole.VT_VARIANT), 0, 1)
	if vector == 0 {
		return nil, windows.ERROR_OUTOFMEMORY
	}
	array := ole.NewVariant(ole.VT_ARRAY|ole.VT_VARIANT, int64(vector))
	element := ole.NewVariant(ole.VT_BSTR, int64(uintptr(unsafe.Pointer(ole.SysAllocString(text)))))
	defer release(&element) // the array takes a copy
	var index int32
	if result, _, _ := safeArrayPutElement.Call(vector, uintptr(unsafe.Pointer(&index)), uintptr(unsafe.Pointer(&element))); result != 0 {
		release(&array)
		return nil, ole.NewError(result)
	}
	return &array, nil
}
