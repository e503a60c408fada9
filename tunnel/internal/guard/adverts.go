package guard

import (
	"time"

	"github.com/ghostlan/ghostlan/internal/room/ports"
)

// The system's responder may send a game's mDNS or SSDP for it, so a record is judged by the port that it names.

// Advertises says whether the room may hear a record that names the port. If so, that announces it. It belongs to Outbound.
func (g *Guard) Advertises(now time.Duration, port ports.Port) (drop string) {
	if g.policy.Load().isOpen(port) {
		return pass
	}
	return g.Out.decide(now, Question{Port: port, Advert: true}, nil, notAGame)
}

// Serves says whether a game still holds a port that it has advertised. It belongs to Inbound.
func (g *Guard) Serves(now time.Duration, port ports.Port) (drop string) {
	return g.In.decide(now, Question{Port: port, Advert: true}, nil, notAGame)
}

func (r *Round) judgeAdvert(q Question) Verdict {
	holder, found := r.holder(q.Port, r.hearsTheRoom)
	return Verdict{Question: q, open: found && r.policy.isOpen(q.Port) || r.policy.canOpen(q.Port) && holder.CouldBeGame(), holder: holder}
}

// isAdvertised holds for as long as the same process listens, since a record is sent once and then cached.
func (r *Round) isAdvertised(port ports.Port, listener *Socket) bool {
	advert := r.advertised[port]
	return advert.open && advert.holder.Process == listener.Process && (listener.Process != 0 || r.now-advert.at < senderMemory)
}
