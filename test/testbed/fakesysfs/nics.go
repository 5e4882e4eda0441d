package synthetic

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
)

const netDir = "sys/class/net"

// AddNIC plugs a NIC into a NUMA node of the tree under dir. Its link appears last,
// so whoever sees that finds the rest done.
func AddNIC(dir, name string, numaNode int) error {
	device := filepath.Join("devices/pci0000:00", "slot-"+name)
	iface := filepath.Join(device, "net", name)
	return errors.Join(
		create(filepath.Join(dir, "sys", device, "numa_node"), strconv.Itoa(numaNode)),
		os.MkdirAll(filepath.Join(dir, "sys", iface), 0o755),
		os.Symlink("../..", filepath.Join(dir, "sys", iface, "device")),
		os.MkdirAll(filepath.Join(dir, netDir), 0o755),
		os.Symlink(filepath.Join("../..", iface), filepath.Join(dir, netDir, name)),
	)
}

// RemoveNIC hides a NIC, as when it moves to a pod's network namespace.
func RemoveNIC(dir, name string) error { return os.Remove(filepath.Join(dir, netDir, name)) }
