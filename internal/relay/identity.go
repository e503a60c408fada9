package relay

import (
	"crypto/rand"
	"errors"
	"io/fs"

	"github.com/ghostlan/ghostlan/internal/fault"
	"github.com/ghostlan/ghostlan/internal/sys/statedir"
	"github.com/ghostlan/ghostlan/internal/wire/ghost"
	"github.com/ghostlan/ghostlan/internal/wire/seal"
)

const (
	identityFile    = "relay.json"
	identityVersion = 1
)

type identity struct {
	ID string `json:"id"`
	// Key is the private one. The first release kept none.
	Key []byte `json:"key"`
}

// LoadIdentity returns the relay's id and key, and makes what it lacks. Invites name
// both, so a damaged file is an error and never silently replaced.
func LoadIdentity(dir statedir.Dir) (id ghost.RelayID, key *seal.Identity, err error) {
	stored, err := statedir.Load[identity](dir, identityFile, identityVersion)
	if errors.Is(err, fs.ErrNotExist) {
		rand.Read(id[:])
		stored.ID = id.String()
	} else if err != nil {
		return id, nil, err
	}
	var secret seal.Secret
	if id, err = ghost.ParseRelayID(stored.ID); err != nil || id == (ghost.RelayID{}) || stored.Key != nil && len(stored.Key) != len(secret) {
		return ghost.RelayID{}, nil, fault.Newf(fault.Storage, "%s holds no relay id, or a damaged key", dir.File(identityFile)).
			Fix("restore it, or delete it and hand out new invites")
	}
	if stored.Key == nil {
		rand.Read(secret[:])
		stored.Key = secret[:]
		err = statedir.Save(dir, identityFile, identityVersion, stored)
	}
	return id, seal.NewIdentity(seal.Secret(stored.Key)), err
}
