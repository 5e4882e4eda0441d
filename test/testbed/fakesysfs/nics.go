package fakesysfs

import (
	"errors"
	"os"
	"path/filepath"
	"strconv"
)

const netDir = "sys/class/net"

// AddNIC adds a NIC on the given NUMA node to the tree under dir. The link in sys/class/net is
// created last, so a concurrent reader never sees an incomplete NIC.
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

// RemoveNIC hides a NIC in the tree under dir, as happens when a NIC moves into a pod's network
// namespace.
func RemoveNIC(dir, name string) error { return os.Remove(filepath.Join(dir, netDir, name)) }
