package daemon

import (
	"context"
	"errors"

	"github.com/ghostlan/ghostlan/config"
	"github.com/ghostlan/ghostlan/internal/control"
	"github.com/ghostlan/ghostlan/internal/fault"
)

// Members implements control.Service. An open room knows only who is present.
func (d *Daemon) Members(context.Context) ([]control.Member, error) {
	c, s, err := d.activeSession()
	if err != nil {
		return nil, err
	} else if c.settings().Private {
		return s.room.List()
	}
	members := []control.Member{}
	for _, m := range s.room.Members().Snapshot() {
		members = append(members, control.Member{Name: m.Name, Address: m.Address, DNSName: m.DNSName(), Present: true, Self: m.Self})
	}
	return members, nil
}

// NewInvite implements control.Service.
func (d *Daemon) NewInvite(ctx context.Context, remove []string) (control.Invite, error) {
	err := d.manage(func(_ *connection, s *session) error {
		if len(remove) == 0 {
			return s.room.RetireInvite()
		}
		return s.room.Remove(remove)
	})
	if err != nil {
		return control.Invite{}, err
	}
	d.log.Info("the invite is retired", "members_removed", len(remove))
	invite, err := d.Invite(ctx)
	if err != nil {
		return invite, fault.Wrap(fault.NoInvite, "the change is made, but ", err)
	}
	return invite, nil
}

// Promote implements control.Service.
func (d *Daemon) Promote(ctx context.Context, member string) ([]control.Member, error) {
	if err := d.manage(func(_ *connection, s *session) error { return s.room.Promote(member) }); err != nil {
		return nil, err
	}
	return d.Members(ctx)
}

// Rename implements control.Service.
func (d *Daemon) Rename(ctx context.Context, name string) ([]control.Member, error) {
	name, err := config.ParseName(name)
	if err != nil {
		return nil, err
	}
	if err := d.manage(func(c *connection, s *session) error {
		err := s.room.Rename(name)
		c.update(func() { take(&c.request.Name, name, err == nil) })
		return err
	}); err != nil {
		return nil, err
	}
	return d.Members(ctx)
}

// manage changes a private room's list of members, and succeeds only once that is on the disk.
func (d *Daemon) manage(change func(*connection, *session) error) error {
	d.change.Lock()
	defer d.change.Unlock()
	c, s, err := d.activeSession()
	if err != nil {
		return err
	} else if !c.isEstablished() {
		return errNotYet
	}
	if err := change(c, s); err != nil {
		return err
	}
	if err := errors.Join(c.save(s), d.store.flush()); err != nil {
		return fault.Wrap(fault.Storage, "the change is made, but this PC may lose it at a restart: ", err)
	}
	return nil
}
