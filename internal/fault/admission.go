package fault

// The codes for a relay that guards its door, and for reaching one over TLS.
const (
	TokenNeeded          Code = "token_needed"
	WrongToken           Code = "wrong_token"
	Banned               Code = "banned"
	TooManyFromAddress   Code = "too_many_from_address"
	TooManyRooms         Code = "too_many_rooms"
	RelayStopped         Code = "relay_stopped"
	WrongPin             Code = "wrong_pin"
	UntrustedCertificate Code = "untrusted_certificate"
)
