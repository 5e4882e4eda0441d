// Package systemd tells systemd about values in the cgroups of its units. It
// writes its own idea of them again at every daemon-reload.
package systemd

import (
	"context"
	"errors"
	"fmt"
	"io/fs"
	"math"
	"net"
	"os"
	"path"
	"path/filepath"
	"strconv"
	"time"

	"github.com/godbus/dbus/v5"

	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/mask"
)

const callTimeout = 10 * time.Second

// Manager is the systemd of one machine.
type Manager struct {
	socket string
}

// At returns the systemd of the machine whose run directory is in hostRoot. Its
// private socket needs no bus daemon, and so no policy of one.
func At(hostRoot string) Manager {
	return Manager{socket: filepath.Join(hostRoot, "run/systemd/private")}
}

type property struct {
	Name  string
	Value dbus.Variant
}

// Set makes values those of the unit whose cgroup is at cgroupPath, until the
// unit ends. It reports false, and does nothing, if there is no such unit or
// systemd manages none of the values; it does not manage hugetlb.
func (m Manager) Set(ctx context.Context, cgroupPath string, values enforce.Values) (bool, error) {
	unit, props := path.Base(cgroupPath), properties(values)
	if kind := path.Ext(unit); len(props) == 0 || kind != ".slice" && kind != ".scope" {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := m.setUnitProperties(ctx, unit, props)
	var refusal dbus.Error
	if values.Priority.Idle && errors.As(err, &refusal) && refusal.Name == "org.freedesktop.DBus.Error.InvalidArgs" {
		// Before version 252 systemd knows no idleness, and so leaves it alone.
		values.Priority = enforce.Priority{}
		_, err := m.Set(ctx, cgroupPath, values)
		return err == nil, err
	}
	if errors.Is(err, fs.ErrNotExist) || errors.As(err, &refusal) && refusal.Name == "org.freedesktop.systemd1.NoSuchUnit" {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("tell systemd the values of %s: %w", unit, err)
	}
	return true, nil
}

// setUnitProperties connects for one call, because systemd sends every change of
// every unit to all who stay connected to this socket.
func (m Manager) setUnitProperties(ctx context.Context, unit string, props []property) error {
	socket, err := (&net.Dialer{}).DialContext(ctx, "unix", m.socket)
	if err != nil {
		return err
	}
	conn, err := dbus.NewConn(socket, dbus.WithContext(ctx))
	if err != nil {
		return errors.Join(err, socket.Close())
	}
	defer conn.Close()
	if err := conn.Auth([]dbus.Auth{dbus.AuthExternal(strconv.Itoa(os.Getuid()))}); err != nil {
		return err
	}
	const runtimeOnly = true
	return conn.Object("org.freedesktop.systemd1", "/org/freedesktop/systemd1").
		CallWithContext(ctx, "org.freedesktop.systemd1.Manager.SetUnitProperties", 0, unit, runtimeOnly, props).Err
}

func properties(values enforce.Values) []property {
	var props []property
	if !values.CPUs.IsZero() {
		props = append(props, property{"AllowedCPUs", dbus.MakeVariant(bitmap(values.CPUs))})
	}
	if !values.Mems.IsZero() {
		props = append(props, property{"AllowedMemoryNodes", dbus.MakeVariant(bitmap(values.Mems))})
	}
	if values.Unthrottled {
		props = append(props, property{"CPUQuotaPerSecUSec", dbus.MakeVariant(uint64(math.MaxUint64))})
	}
	if values.Priority.Idle || values.Priority.Weight > 0 {
		// A weight of 0 means idle.
		props = append(props, property{"CPUWeight", dbus.MakeVariant(uint64(values.Priority.Weight))})
	}
	if limit := values.Memory.Over(enforce.Unlimited); limit != enforce.Unlimited {
		props = append(props, property{"MemoryMax", dbus.MakeVariant(uint64(limit))})
	}
	return props
}

// bitmap returns a set as systemd takes it, with id 0 the lowest bit of byte 0.
func bitmap(set mask.Set) []byte {
	var bytes []byte
	for id := range set.All() {
		bytes = append(bytes, make([]byte, id/8+1-len(bytes))...)
		bytes[id/8] |= 1 << (id % 8)
	}
	return bytes
}
