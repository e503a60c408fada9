package portmap

import (
	"context"
	"crypto/rand"
	"crypto/sha256"
	"encoding/binary"
	"errors"
	"fmt"
	"io/fs"
	"log/slog"
	"net/netip"
	"slices"
	"time"

	"github.com/ghostlan/ghostlan/internal/sys/localnet"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
)

// PCP (RFC 6887), on NAT-PMP's ports. An IPv4 address is written as ::ffff:a.b.c.d.
//
//	request  2(1) op(1) 0(2) seconds(4) this PC(16)
//	answer   2(1) op+128(1) 0(1) result(1) seconds(4) uptime(4) 0(12)
//	then, in both, to map: nonce(12) 17(1) 0(3) port(2) outside(2) outside address(16)
const (
	pcpName    = "PCP"
	pcpVersion = 2
	pcpHeader  = 24
	pcpMapSize = 60

	opAnnounce = 0
	opMap      = 1
	protoUDP   = 17

	pcpForbidden = 2
	pcpOffline   = 7
	pcpFull      = 8
	pcpOverQuota = 10
	pcpMismatch  = 12

	seedFile    = "pcp.json"
	seedVersion = 1
)

// mapKey is the nonce, protocol and port by which both sides know a mapping.
type mapKey struct {
	nonce [12]byte
	proto byte
	port  uint16
}

type pcpAnswer struct {
	op, result byte
	lease      time.Duration
	key        mapKey
	outside    netip.AddrPort
}

// parsePCP lets a failure end after its header, and ignores options.
func parsePCP(datagram []byte) (answer pcpAnswer, ok bool) {
	be := binary.BigEndian
	if len(datagram) < pcpHeader || datagram[0] != pcpVersion || datagram[1] < opAnswer {
		return answer, false
	}
	answer = pcpAnswer{op: datagram[1] - opAnswer, result: datagram[3], lease: time.Duration(be.Uint32(datagram[4:])) * time.Second}
	if answer.op != opMap || len(datagram) < pcpMapSize {
		return answer, answer.op == opAnnounce || answer.result != 0
	}
	answer.key = mapKey{[12]byte(datagram[24:]), datagram[36], be.Uint16(datagram[40:])}
	answer.outside = netip.AddrPortFrom(netip.AddrFrom16([16]byte(datagram[44:])).Unmap(), be.Uint16(datagram[42:]))
	return answer, true
}

func (a pcpAnswer) refusal() error {
	switch a.result {
	case 0, pcpOffline:
		return nil
	case pcpForbidden:
		return errForbidden
	case pcpFull, pcpOverQuota:
		return errFull
	case pcpMismatch:
		return errMismatch
	default:
		return refusal(fmt.Sprintf("error %d", a.result))
	}
}

func pcpRequest(op byte, lease time.Duration, local netip.Addr) []byte {
	client := local.As16()
	return append(binary.BigEndian.AppendUint32([]byte{pcpVersion, op, 0, 0}, uint32(lease.Seconds())), client[:]...)
}

// loadSeed returns the secret that nonces come from. It is stored because a
// router refuses another nonce for as long as a mapping from before a crash lasts.
func loadSeed(dir statedir.Dir, log *slog.Logger) string {
	if dir == "" {
		return rand.Text()
	}
	seed, err := statedir.Load[string](dir, seedFile, seedVersion)
	if err != nil {
		seed = rand.Text()
	}
	if errors.Is(err, fs.ErrNotExist) || errors.Is(err, statedir.ErrDamaged) {
		err = statedir.Save(dir, seedFile, seedVersion, seed)
	}
	if err != nil {
		log.Warn("cannot keep the secret for PCP, so after a crash the router may refuse the port for some minutes", "error", err)
	}
	return seed
}

type pcpFinder struct {
	port uint16
	seed func() string
}

// find asks by ANNOUNCE, which changes nothing on the router.
func (f pcpFinder) find(ctx context.Context, route localnet.Route) (protocol, error) {
	p := &pcp{local: route.Local, gateway: netip.AddrPortFrom(route.Gateway, f.port)}
	if answer, err := p.call(ctx, pcpRequest(opAnnounce, 0, p.local)); err != nil || answer.result == resultBadVersion {
		return nil, errSilent
	}
	p.seed = f.seed()
	return p, nil
}

type pcp struct {
	local   netip.Addr
	gateway netip.AddrPort
	seed    string
	key     mapKey     // that add was called for
	told    netip.Addr // by the answer to add
}

func (*pcp) name() string { return pcpName }

func (p *pcp) outside(context.Context) (netip.Addr, error) { return p.told, nil }

// add leaves it to the router to find another port.
func (p *pcp) add(ctx context.Context, port, wanted uint16) (uint16, time.Duration, error) {
	sum := sha256.Sum256(fmt.Append(nil, p.seed, p.gateway.Addr().WithZone(""), p.local, port))
	p.key = mapKey{[12]byte(sum[:]), protoUDP, port}
	// miniupnpd 2.3.1 on nftables garbles the nonce of a pinhole that it renews, and then
	// will not delete it. So each is made afresh, while its firewall keeps the flows under way.
	if p.local.Is6() {
		_ = p.remove(ctx)
	}
	answer, err := p.setLease(ctx, wanted, leaseTime)
	switch p.told = answer.outside.Addr(); {
	case answer.result == pcpOffline:
		p.told = netip.Addr{}
	case err == nil && (answer.outside.Port() == 0 || answer.lease == 0 || p.told.Is4() != p.local.Is4()):
		err = errGarbled
	}
	return answer.outside.Port(), answer.lease, err
}

func (p *pcp) remove(ctx context.Context) error {
	_, err := p.setLease(ctx, 0, 0)
	return err
}

func (p *pcp) setLease(ctx context.Context, outside uint16, lease time.Duration) (pcpAnswer, error) {
	be := binary.BigEndian
	var anyAddress [16]byte // its family is the one that is asked for
	if p.local.Is4() {
		anyAddress = netip.IPv4Unspecified().As16()
	}
	ports := be.AppendUint16(be.AppendUint16([]byte{protoUDP, 0, 0, 0}, p.key.port), outside)
	answer, err := p.call(ctx, slices.Concat(pcpRequest(opMap, lease, p.local), p.key.nonce[:], ports, anyAddress[:]))
	if err != nil {
		return answer, err
	}
	return answer, answer.refusal()
}

func (p *pcp) call(ctx context.Context, request []byte) (answer pcpAnswer, err error) {
	// To a slow router, a repeated request for a pinhole would be a renewal: see add.
	opensPinhole := p.local.Is6() && request[1] == opMap && binary.BigEndian.Uint32(request[4:]) > 0
	err = ask(ctx, p.local, p.gateway, opensPinhole, func(datagram []byte) (ok bool) {
		answer, ok = parsePCP(datagram)
		return ok && answer.op == request[1] && (answer.key == p.key || !answer.outside.IsValid())
	}, request)
	return answer, err
}
