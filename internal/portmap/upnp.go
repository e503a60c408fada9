package portmap

import (
	"context"
	"errors"
	"fmt"
	"net/http"
	"net/netip"
	"strconv"
	"strings"
	"time"

	"github.com/huin/goupnp/soap"

	"github.com/ghostlan/ghostlan/internal/localnet"
)

const (
	// description is what the router's own page shows beside a mapping.
	description = "Ghostlan"
	// How many outside ports are tried.
	maxPortTries = 6

	// The errors of WANIPConnection.
	codeInvalidArgs   = 402
	codeForbidden     = 606
	codeNoSuchEntry   = 714
	codeTaken         = 718
	codeSamePortOnly  = 724
	codePermanentOnly = 725
	codeFull          = 728
	codeTakenByOther  = 729
)

type upnp struct {
	client  *http.Client
	service service
	route   localnet.Route
	ledger  *ledger

	permanentOnly bool
	// asked is the entry that the router has, or may have.
	asked entry
}

// entryKey names a mapping. The order of an action's arguments matters.
type entryKey struct{ NewRemoteHost, NewExternalPort, NewProtocol string }

type addArguments struct {
	NewRemoteHost, NewExternalPort, NewProtocol string
	NewInternalPort, NewInternalClient          string
	NewEnabled, NewPortMappingDescription       string
	NewLeaseDuration                            string
}

func (*upnp) name() string { return "UPnP" }

func (u *upnp) soap() *soap.SOAPClient {
	return &soap.SOAPClient{EndpointURL: u.service.control, HTTPClient: *u.client}
}

func (u *upnp) outside(ctx context.Context) (netip.Addr, error) {
	var answer struct{ NewExternalIPAddress string }
	if err := u.soap().PerformActionCtx(ctx, u.service.kind, "GetExternalIPAddress", nil, &answer); err != nil {
		return netip.Addr{}, explain(err)
	}
	if addr, _ := netip.ParseAddr(strings.TrimSpace(answer.NewExternalIPAddress)); addr.Is4() {
		return addr, nil
	}
	return netip.Addr{}, nil
}

func (u *upnp) add(ctx context.Context, port, wanted uint16) (uint16, time.Duration, error) {
	for try := range maxPortTries {
		e := entry{Route: u.route, Port: port, Outside: wanted}
		if try > 0 {
			e.Outside = sparePort(u.route.Local, port, try)
		}
		err := u.addEntry(ctx, e)
		if code := errorCode(err); (code == codePermanentOnly || code == codeInvalidArgs) && !u.permanentOnly {
			u.permanentOnly = true
			err = u.addEntry(ctx, e)
		}
		if code := errorCode(err); code != codeTaken && code != codeTakenByOther {
			return e.Outside, leaseTime, explain(err)
		}
		// Some routers call our own entry a conflict, and let it run out instead of renewing it.
		if ours, _ := u.has(ctx, e); ours && u.deleteEntry(ctx, e) == nil && u.addEntry(ctx, e) == nil {
			return e.Outside, leaseTime, nil
		}
		u.ledger.forget(e)
	}
	return 0, 0, errTaken
}

// sparePort is the same after a restart, so that invites last, and differs
// between housemates. It is never a port that a server would want.
func sparePort(local netip.Addr, port uint16, try int) uint16 {
	const first, count, stride = 49152, 16384, 1021
	return uint16(first + (int(port)+int(local.As4()[3])*maxPortTries*stride+try*stride)%count)
}

func (u *upnp) addEntry(ctx context.Context, e entry) error {
	lease := leaseTime
	if u.permanentOnly {
		lease = 0
		u.ledger.note(e) // first, in case of a crash
	}
	u.asked = e
	return u.soap().PerformActionCtx(ctx, u.service.kind, "AddPortMapping", &addArguments{
		NewExternalPort: decimal(e.Outside), NewProtocol: "UDP", NewInternalPort: decimal(e.Port), NewInternalClient: e.Local.String(),
		NewEnabled: "1", NewPortMappingDescription: description, NewLeaseDuration: strconv.Itoa(int(lease.Seconds())),
	}, nil)
}

func (u *upnp) remove(ctx context.Context) error {
	err := u.removeEntry(ctx, u.asked)
	if err == nil {
		u.ledger.forget(u.asked)
	}
	return err
}

// removeEntry looks first: the router may since have given the port to another
// PC, or be another home's router at the same address.
func (u *upnp) removeEntry(ctx context.Context, e entry) error {
	if ours, err := u.has(ctx, e); !ours {
		return explain(err)
	}
	return explain(u.deleteEntry(ctx, e))
}

func (u *upnp) has(ctx context.Context, e entry) (bool, error) {
	var answer struct{ NewInternalPort, NewInternalClient string }
	err := u.soap().PerformActionCtx(ctx, u.service.kind, "GetSpecificPortMappingEntry", e.key(), &answer)
	if errorCode(err) == codeNoSuchEntry {
		return false, nil
	}
	return err == nil && strings.TrimSpace(answer.NewInternalPort) == decimal(e.Port) && strings.TrimSpace(answer.NewInternalClient) == e.Local.String(), err
}

func (u *upnp) deleteEntry(ctx context.Context, e entry) error {
	return u.soap().PerformActionCtx(ctx, u.service.kind, "DeletePortMapping", e.key(), nil)
}

func (e entry) key() *entryKey {
	return &entryKey{NewExternalPort: decimal(e.Outside), NewProtocol: "UDP"}
}

func decimal(port uint16) string { return strconv.Itoa(int(port)) }

func errorCode(err error) int {
	if fault, ok := errors.AsType[*soap.SOAPFaultError](err); ok {
		return fault.Detail.UPnPError.Errorcode
	}
	return 0
}

// explain keeps the router's own words away from the player's terminal.
func explain(err error) error {
	switch code := errorCode(err); code {
	case 0:
		return err
	case codeForbidden:
		return errForbidden
	case codeFull:
		return errFull
	case codeSamePortOnly:
		return errTaken
	default:
		return refusal(fmt.Sprintf("error %d", code))
	}
}
