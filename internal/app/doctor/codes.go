package doctor

import "github.com/ghostlan/ghostlan/internal/fault"

// The checks.
const (
	checkService    = "service"
	checkPermission = "permission"
	checkSettings   = "settings"
	checkAdapter    = "adapter"
	checkRoutes     = "routes"
	checkDHT        = "dht"
	checkHome       = "home"
	checkRelay      = "relay"
	checkUDP        = "udp"
	checkNAT        = "nat"
	checkMTU        = "mtu"
	checkRoom       = "room"
	checkNames      = "names"
	checkFirewall   = "firewall"
	checkGame       = "game"
)

// The codes that only the doctor gives. It also passes on those of package fault.
const (
	codeRouteTaken         fault.Code = "route_taken"
	codeRelayNameFails     fault.Code = "relay_name_fails"
	codeUDPBlocked         fault.Code = "udp_blocked"
	codeSymmetricNAT       fault.Code = "symmetric_nat"
	codeSmallMTU           fault.Code = "small_mtu"
	codeStillJoining       fault.Code = "still_joining"
	codeHomeOnly           fault.Code = "home_only"
	codeMemberUnreachable  fault.Code = "member_unreachable"
	codePacketLoss         fault.Code = "packet_loss"
	codeFirewallDrops      fault.Code = "firewall_drops"
	codeWrongGamePort      fault.Code = "wrong_game_port"
	codeNeedsPrivateRoom   fault.Code = "needs_private_room"
	codePacketTooBig       fault.Code = "packet_too_big"
	codeNothingListens     fault.Code = "nothing_listens"
	codeWrongAddress       fault.Code = "wrong_bind_address"
	codePortBlocked        fault.Code = "port_blocked"
	codeMemberNotListening fault.Code = "member_not_listening"
	codeWaitingForMember   fault.Code = "waiting_for_member"
	codeStaysHome          fault.Code = "stays_home"
	codeNoSuchMember       fault.Code = "no_such_member"
)

// Why checks are skipped.
const (
	noService  = "The service does not answer."
	noRoom     = "This PC is not in a room."
	noEvidence = "The service did not let you see this."
)
