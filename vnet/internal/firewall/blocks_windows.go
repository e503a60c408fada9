package firewall

import (
	"errors"
	"slices"
	"strings"

	"github.com/go-ole/go-ole"
	"github.com/go-ole/go-ole/oleutil"
	"golang.org/x/sys/windows"
	"golang.org/x/sys/windows/registry"
)

// Profile is a set of the firewall's settings, as NET_FW_PROFILE_TYPE2. A network's category chooses one.
type Profile int32

// The profiles.
const (
	Domain  Profile = 1
	Private Profile = 2
	Public  Profile = 4
)

const (
	anyProtocol                = 256
	edgeTraversal, deferToUser = "EdgeTraversalOptions", 3
	// A PC has some hundreds.
	maxRules = 1 << 15
)

// State is how the firewall treats a profile's networks.
type State struct {
	On bool
	// Shut is "Block all incoming connections", which overrides every rule that allows.
	Shut   bool
	Blocks []Block
}

// Block is a rule that keeps everyone from a program. It overrides the room's rule.
type Block struct {
	Program  string
	TCP, UDP bool
}

// Inspect reads the settings and the PC's own rules. Those of a group policy are not among them.
func Inspect(profile Profile) (state State, err error) {
	err = withPolicy(func(policy, rules *ole.IDispatch) error {
		on, errOn := get(policy, "FirewallEnabled", int32(profile))
		shut, errShut := get(policy, "BlockAllInboundTraffic", int32(profile))
		if state.On, state.Shut = on == true, on == true && shut == true; !state.On {
			return errOn
		}
		return errors.Join(errShut, eachBlock(rules, profile, func(block Block, _ *ole.IDispatch) error {
			state.Blocks = append(state.Blocks, block)
			return nil
		}))
	})
	return state, err
}

// Unblock takes the room's addresses out of the rules against a program. They stay in force for all others. To delete
// them would bring Windows' question back, and with it new ones, whatever an ordinary user answers.
func Unblock(profile Profile, program string) error {
	return withPolicy(func(_, rules *ole.IDispatch) error {
		return eachBlock(rules, profile, func(block Block, rule *ole.IDispatch) error {
			if !strings.EqualFold(block.Program, program) {
				return nil
			}
			// Each change is checked and stored at once, and a rule that defers to the user may name no addresses.
			if options, _ := get(rule, edgeTraversal); options == int32(deferToUser) {
				if _, err := oleutil.PutProperty(rule, edgeTraversal, 0); err != nil {
					return err
				}
			}
			return put(rule, "RemoteAddresses", strangers)
		})
	})
}

func eachBlock(rules *ole.IDispatch, profile Profile, visit func(Block, *ole.IDispatch) error) error {
	seen := 0
	return oleutil.ForEach(rules, func(item *ole.VARIANT) error {
		defer release(item)
		if seen++; seen > maxRules {
			return errors.New("the firewall has too many rules")
		}
		if rule := item.ToIDispatch(); rule != nil {
			if block, ok := blockOf(func(property string) any { value, _ := get(rule, property); return value }, profile); ok {
				return visit(block, rule)
			}
		}
		return nil
	})
}

// blockOf judges an INetFwRule by its properties. One with a further condition may not touch the room.
func blockOf(property func(name string) any, profile Profile) (Block, bool) {
	if property("Action") != int32(actionBlock) || property("Direction") != int32(directionIn) || property("Enabled") != true {
		return Block{}, false
	}
	for _, condition := range []string{"LocalPorts", "RemotePorts", "LocalAddresses", "RemoteAddresses", "ServiceName", "InterfaceTypes", "Interfaces"} {
		if !slices.Contains([]any{nil, "", "*", "All"}, property(condition)) {
			return Block{}, false
		}
	}
	profiles, _ := property("Profiles").(int32)
	protocol, _ := property("Protocol").(int32)
	path, _ := property("ApplicationName").(string)
	path, err := registry.ExpandString(path)
	block := Block{path, protocol == windows.IPPROTO_TCP || protocol == anyProtocol, protocol == windows.IPPROTO_UDP || protocol == anyProtocol}
	return block, err == nil && path != "" && Profile(profiles)&profile != 0
}
