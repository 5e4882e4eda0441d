package reconciler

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

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

const callTimeout = 10 * time.Second

// Systemd sets properties, such as AllowedCPUs, on the systemd units of pods and containers. At every daemon-reload
// systemd writes its units' properties to their cgroups, and so undoes cgroup values that it was not told about.
type Systemd struct {
	socket string
}

// SystemdAt returns the host's systemd. The "hostRoot" parameter is the directory that holds the host's /run. systemd
// is reached through its private socket, so the host needs no D-Bus daemon and no D-Bus policy.
func SystemdAt(hostRoot string) Systemd {
	return Systemd{socket: filepath.Join(hostRoot, "run/systemd/private")}
}

// property is one property of a unit, as SetUnitProperties takes it.
type property struct {
	Name  string
	Value dbus.Variant
}

// Set stores cgroup values as properties of the systemd unit whose cgroup is at cgroupPath, for as long as the unit
// lasts. It reports false and no error if the machine has no systemd or no such unit, or if systemd manages none of the
// values. For example, systemd does not manage hugetlb limits.
func (s Systemd) Set(ctx context.Context, cgroupPath string, values desired.Values) (bool, error) {
	unit, props := path.Base(cgroupPath), properties(values)
	isUnit := path.Ext(unit) == ".slice" || path.Ext(unit) == ".scope"
	if len(props) == 0 || !isUnit {
		return false, nil
	}
	ctx, cancel := context.WithTimeout(ctx, callTimeout)
	defer cancel()
	err := s.setUnitProperties(ctx, unit, props)
	refusal, _ := errors.AsType[dbus.Error](err)
	if values.Priority.Idle && refusal.Name == "org.freedesktop.DBus.Error.InvalidArgs" {
		// Try again without the CPU priority, because systemd before version 252 refuses to set cpu.idle. That loses nothing,
		// since those versions never overwrite cpu.idle either.
		values.Priority = desired.Priority{}
		_, err := s.Set(ctx, cgroupPath, values)
		return err == nil, err
	}
	if errors.Is(err, fs.ErrNotExist) || refusal.Name == "org.freedesktop.systemd1.NoSuchUnit" {
		return false, nil
	}
	if err != nil {
		return false, fmt.Errorf("tell systemd the values of %s: %w", unit, err)
	}
	return true, nil
}

// isDenied reports whether an error of [Systemd.Set] means that a security policy of the host, such as SELinux's, keeps
// the daemon from reaching systemd or from changing its units.
func isDenied(err error) bool {
	refusal, _ := errors.AsType[dbus.Error](err)
	return errors.Is(err, fs.ErrPermission) || refusal.Name == "org.freedesktop.DBus.Error.AccessDenied"
}

// setUnitProperties calls systemd's SetUnitProperties over a new connection, and closes it again. A connection that
// stayed open would be flooded, because systemd sends every change of every unit to all clients of its private socket.
func (s Systemd) setUnitProperties(ctx context.Context, unit string, props []property) error {
	socket, err := (&net.Dialer{}).DialContext(ctx, "unix", s.socket)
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

// properties translates cgroup values into systemd's unit properties, such as cpuset.cpus into AllowedCPUs.
func properties(values desired.Values) []property {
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
		// Pass the weight on as it is even for an idle cgroup: its Weight is 0, and systemd takes 0 to mean idle.
		props = append(props, property{"CPUWeight", dbus.MakeVariant(uint64(values.Priority.Weight))})
	}
	if limit := values.Memory.Apply(desired.Unlimited); limit != desired.Unlimited {
		props = append(props, property{"MemoryMax", dbus.MakeVariant(uint64(limit))})
	}
	if values.MemoryLow > 0 {
		props = append(props, property{"MemoryLow", dbus.MakeVariant(uint64(values.MemoryLow))})
	}
	if values.NoSwap {
		props = append(props, property{"MemorySwapMax", dbus.MakeVariant(uint64(0))})
	}
	return props
}

// bitmap encodes a set of CPUs or NUMA nodes as systemd's D-Bus API takes it: id 0 is the lowest bit of byte 0.
func bitmap(set mask.Set) []byte {
	var bytes []byte
	for id := range set.All() {
		bytes = append(bytes, make([]byte, id/8+1-len(bytes))...)
		bytes[id/8] |= 1 << (id % 8)
	}
	return bytes
}
