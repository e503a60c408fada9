package daemon

import (
	"slices"
	"testing"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/room/ports"
	"github.com/ghostlan/ghostlan/internal/sys/sockets"
	"github.com/ghostlan/ghostlan/vnet"
)

// windowsLike has a firewall with rules against programs.
type windowsLike struct {
	vnet.System
	blocks *[]vnet.Block
}

type guardedAdapter struct {
	vnet.Adapter
	blocks *[]vnet.Block
}

func (s windowsLike) OpenTUN(mtu int) (vnet.Adapter, error) {
	adapter, err := s.System.OpenTUN(mtu)
	return guardedAdapter{adapter, s.blocks}, err
}

func (a guardedAdapter) Firewall() (vnet.Firewall, error) {
	return vnet.Firewall{Profile: "Public", On: true, Blocks: slices.Clone(*a.blocks)}, nil
}

func (a guardedAdapter) Unblock(program string) error {
	*a.blocks = slices.DeleteFunc(*a.blocks, func(b vnet.Block) bool { return b.Program == program })
	return nil
}

func TestOnlyAPersonsRunningProgramIsUnblocked(t *testing.T) {
	blocks := []vnet.Block{{Program: "doom.exe", UDP: true}, {Program: "QUAKE.EXE", TCP: true}, {Program: "service.exe", UDP: true}}
	d := startDaemon(t, t.TempDir())
	d.system.System = windowsLike{d.system.System, &blocks}
	d.system.listeners = func() []listener {
		return []listener{
			{ports.UDP(2342), sockets.Program{Name: "Doom", Path: "doom.exe", User: "1000"}},
			{ports.TCP(2342), sockets.Program{Name: "Doom", Path: "doom.exe", User: "1000"}},
			{ports.TCP(26000), sockets.Program{Path: "quake.exe", User: "1000"}},
			{ports.UDP(500), sockets.Program{Path: "service.exe", User: "0"}},
		}
	}
	expectBlocked := func(want ...string) {
		t.Helper()
		if exam, err := d.Examine(t.Context(), false); err != nil || !slices.Equal(exam.Firewall.Blocked, want) {
			t.Errorf("got %+v, %v; want %v", exam.Firewall, err, want)
		}
	}
	_, err := d.Unblock(t.Context(), "2342/udp")
	expectCode(t, err, fault.NotConnected)
	d.connect(openRequest(startRelay(t)))
	expectBlocked("2342/udp", "26000/tcp")
	for port, code := range map[string]fault.Code{"500/udp": fault.Firewall, "2342/tcp": fault.Firewall, "1-65535": fault.BadUsage, "doom.exe": fault.BadUsage} {
		_, err := d.Unblock(t.Context(), port)
		expectCode(t, err, code)
	}
	if done, err := d.Unblock(t.Context(), "2342/udp"); err != nil || !slices.Equal(done.Programs, []string{"Doom"}) || len(blocks) != 2 {
		t.Errorf("got %+v, %v, leaving %v", done, err, blocks)
	}
	expectBlocked("26000/tcp")
}
