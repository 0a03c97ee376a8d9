package cgroup

import (
	"cmp"
	"context"
	"crypto/rand"
	"errors"
	"fmt"
	"os"
	"path/filepath"
	"strconv"
	"time"

	systemd "github.com/coreos/go-systemd/v22/dbus"
	"github.com/godbus/dbus/v5"
)

const scopeTimeout = 20 * time.Second

// enterScope has systemd move this process into a new delegated scope, as
// `systemd-run --scope -p Delegate=yes` would. systemd removes it when it empties.
func enterScope(ctx context.Context) error {
	ctx, cancel := context.WithTimeout(ctx, scopeTimeout)
	defer cancel()
	conn, err := systemd.NewConnection(func() (*dbus.Conn, error) { return dialManager(ctx) })
	if err != nil {
		return err
	}
	defer conn.Close()
	unit := "genie-worker-" + rand.Text()[:12] + ".scope"
	properties := []systemd.Property{
		systemd.PropDescription("genie-worker"),
		systemd.PropPids(uint32(os.Getpid())),
		{Name: "Delegate", Value: dbus.MakeVariant(true)},
		{Name: "CollectMode", Value: dbus.MakeVariant("inactive-or-failed")},
	}
	done := make(chan string, 1)
	_, err = conn.StartTransientUnitContext(ctx, unit, "fail", properties, done)
	if err != nil {
		return err
	}
	select {
	case result := <-done:
		if result != "done" {
			return errors.New("its job ended as " + result)
		}
		return nil
	case <-ctx.Done():
		return ctx.Err()
	}
}

// dialManager uses systemd's own socket, which exists even where no D-Bus daemon is installed.
func dialManager(ctx context.Context) (*dbus.Conn, error) {
	uid := strconv.Itoa(os.Geteuid())
	dir := "/run"
	if uid != "0" {
		dir = cmp.Or(os.Getenv("XDG_RUNTIME_DIR"), "/run/user/"+uid)
	}
	socket := filepath.Join(dir, "systemd/private")
	conn, err := dbus.Dial("unix:path="+dbus.EscapeBusAddressValue(socket), dbus.WithContext(ctx))
	if err != nil {
		return nil, err
	}
	if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(uid)}); err != nil {
		return nil, errors.Join(fmt.Errorf("sign in to %s: %w", socket, err), conn.Close())
	}
	return conn, nil
}
