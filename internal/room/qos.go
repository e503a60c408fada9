package room

import (
	"context"
	"errors"
	"slices"
	"strconv"
	"strings"

	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/members"
	"github.com/ghostlan/ghostlan/internal/room/qos"
	"github.com/ghostlan/ghostlan/internal/wire/safetext"
)

var (
	errPlainRelay = fault.New(fault.PlainRelay, "this relay forwards only game traffic, and a probe would reach the game").
			Fix("use a private room or a ghostlan-relay to measure members")
	errPlainMember = fault.New(fault.PlainMember, "this member is a game that speaks v5 itself, and takes no probes")
	errNoAnswer    = fault.New(fault.NoAnswer, "no probe was answered").Fix("their connection, or this PC's, may be down")
)

// QoS measures the way to some members.
func (r *Room) QoS(ctx context.Context, request control.QoSRequest) ([]control.QoSResult, error) {
	if request.Probes < 0 || request.Probes > qos.MaxProbes {
		return nil, fault.Newf(fault.BadUsage, "cannot send %d probes", request.Probes).Fix("use 1 to %d", qos.MaxProbes)
	} else if request.Probes == 0 {
		request.Probes = qos.DefaultProbes
	}
	targets, err := selectMembers(r.table.Snapshot(), request.Members)
	if err != nil {
		return nil, err
	}
	results, ids := make([]control.QoSResult, len(targets)), make([]uint32, len(targets))
	r.call(func() {
		now := r.relayStatus()
		for i, m := range targets {
			ids[i], err = r.kind.probeID(now, m)
			results[i] = control.QoSResult{SessionID: m.SessionID, Name: m.Name, Address: m.Address, RelayRTT: control.Measured(now.RTT), Reason: errPlainRelay}
		}
	})
	if errors.Is(err, errPlainRelay) {
		return results, nil
	} else if err != nil {
		return nil, err
	}
	measured, err := r.prober.Lookup(ctx, ids, request.Probes, request.Bandwidth)
	for i, m := range measured {
		fillIn(&results[i], m)
	}
	return results, err
}

func fillIn(result *control.QoSResult, m qos.Result) {
	if m.Unreachable {
		result.Reason = errPlainMember
		return
	}
	result.ProbesSent, result.ProbesReceived, result.Loss = &m.Sent, &m.Received, new(float64(m.Sent-m.Received)/float64(m.Sent))
	if m.Received == 0 {
		result.Reason = errNoAnswer
		return
	}
	result.Contacted, result.Reason = true, nil
	result.RTTMin, result.RTTMedian = control.Milliseconds(m.Min), control.Milliseconds(m.Median)
	if m.Received > 1 {
		result.Jitter = control.Milliseconds(m.Jitter)
	}
	if m.Up > 0 {
		result.Up = new(int64(m.Up))
	}
	if m.Down > 0 {
		result.Down = new(int64(m.Down))
	}
}

// selectMembers returns each other member that is named, once, or all if none is.
func selectMembers(table []members.Member, wanted []string) ([]members.Member, error) {
	others := slices.DeleteFunc(slices.Clone(table), func(m members.Member) bool { return m.Self })
	if len(wanted) == 0 {
		return others, nil
	}
	var selected []members.Member
	for _, name := range wanted {
		found := matching(others, name)
		if len(found) == 0 && len(matching(table, name)) > 0 {
			return nil, fault.Newf(fault.UnknownMember, "%q is this PC", name).Fix("name another member, or none to probe them all")
		} else if len(found) == 0 {
			return nil, fault.Newf(fault.UnknownMember, "nobody in the room is called %q", name).Fix("%s lists the members", fault.Status)
		}
		for _, m := range found {
			if !slices.Contains(selected, m) {
				selected = append(selected, m)
			}
		}
	}
	return selected, nil
}

// matching prefers what identifies one member, so that nobody can pose as
// another by taking their address as a display name.
func matching(list []members.Member, name string) (found []members.Member) {
	name = strings.TrimSpace(name)
	for _, m := range list {
		if name == m.Address.String() || m.SessionID != 0 && name == strconv.FormatUint(uint64(m.SessionID), 10) || strings.EqualFold(name, m.ID.Fingerprint()) ||
			(m.Label != "" && strings.EqualFold(strings.TrimSuffix(name, "."), m.DNSName())) {
			return []members.Member{m}
		}
		if strings.EqualFold(safetext.Name(name), safetext.Name(m.Name)) || (m.Label != "" && strings.EqualFold(name, m.Label)) {
			found = append(found, m)
		}
	}
	return found
}
