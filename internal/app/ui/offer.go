package ui

import (
	"context"
	"crypto/rand"
	"crypto/subtle"
	"net/netip"
	"time"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// A clicked invite's page waits no longer for the daemon.
const offerTimeout = 2 * time.Second

// offer is a clicked invite that waits for the player's answer.
type offer struct {
	// ID ties the answer to what was shown, since another click replaces the offer.
	ID    string `json:"id"`
	Relay string `json:"relay"`
	// Fallback is shown too, or an invite could name a trusted relay and lead elsewhere.
	Fallback []netip.AddrPort `json:"fallback,omitzero"`
	// Members, DHT and Home are the other places that a join would contact.
	Members []netip.AddrPort `json:"members,omitzero"`
	DHT     bool             `json:"dht"`
	Home    bool             `json:"home"`
	Room    string           `json:"room"`
	Private bool             `json:"private"`
	Problem *fault.Error     `json:"problem"`
	invite  string
}

func (s *server) newOffer(ctx context.Context, text string) *offer {
	invite, err := config.ParseInvite(text)
	// To join its own room anew, a host would first have to end it.
	if err == nil && s.isIn(ctx, invite) {
		err = fault.New(fault.AlreadyConnected, "you are in room "+invite.Room+" already")
	}
	// A mistake in the settings fails the join, and may be mended before it, so the defaults stand in.
	settings, broken := config.Load("", map[string]string{"invite": text})
	searches := invite.Relay == "" && (broken != nil || !settings.NoDirect)
	return &offer{
		ID: rand.Text(), Relay: invite.Relay, Fallback: invite.Fallback, Room: invite.Room, Private: invite.Secret != nil,
		Members: invite.Members, DHT: searches && (broken != nil || len(settings.DHT) > 0), Home: searches,
		Problem: worded(err), invite: text,
	}
}

func (s *server) isIn(ctx context.Context, room config.Invite) bool {
	ctx, cancel := context.WithTimeout(ctx, offerTimeout)
	defer cancel()
	text, _ := s.daemon.Invite(ctx) // outside a room it is empty
	present, err := config.ParseInvite(text.Invite)
	sameRelay := present.Relay == room.Relay || present.RelayID != "" && present.RelayID == room.RelayID
	return err == nil && sameRelay && present.Room == room.Room && subtle.ConstantTimeCompare(present.Secret, room.Secret) == 1
}

type offerAnswer struct {
	Offer string `json:"offer"`
}

// accept returns the invite of the offer that was shown.
func (s *server) accept(id string) (invite string, err error) {
	err = fault.New(fault.BadInvite, "that invite has been answered, or replaced by another").Fix("click it again")
	s.watcher.change(func(v *view) {
		if v.Offer.is(id) {
			invite, err, v.Offer = v.Offer.invite, nil, nil
		}
	})
	return invite, err
}

func (o *offer) is(id string) bool { return o != nil && o.ID == id }

func (s *server) decline(_ context.Context, answer offerAnswer) (nothing, error) {
	s.watcher.change(func(v *view) {
		if v.Offer.is(answer.Offer) {
			v.Offer = nil
		}
	})
	return nothing{}, nil
}
