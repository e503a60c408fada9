package fault

// InviteOutdated warns that the router no longer forwards the address in the host's invite.
const InviteOutdated Code = "invite_outdated"
