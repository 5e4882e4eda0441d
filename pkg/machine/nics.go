package topology

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// netPath lists the interfaces of the network namespace in which sysfs was mounted.
// A bind mount of the host's /sys thus shows the host's, wherever its reader runs.
const netPath = "sys/class/net"

// NoNUMANode is the NUMA node of a NIC that the firmware does not locate.
const NoNUMANode = -1

// NIC is a network interface with hardware of its own.
type NIC struct {
	Name     string `json:"name"`
	NUMANode int    `json:"numaNode"`
}

// representorPort matches the port names of a switch's stand-ins for virtual
// functions and subfunctions, such as "pf0vf3".
var representorPort = regexp.MustCompile(`^(c\d+)?(pf\d+)?[vs]f\d+$`)

// readNICs needs the NUMA nodes.
func (r *reader) readNICs() {
	for _, nic := range r.listNICs() {
		if nodes := r.machine.NUMANodes; len(nodes) == 1 {
			nic.NUMANode = nodes[0].ID
		} else if _, known := r.machine.NUMANode(nic.NUMANode); !known {
			nic.NUMANode = NoNUMANode
		}
		r.machine.NICs = append(r.machine.NICs, nic)
	}
}

// listNICs returns the NICs by name, with the NUMA nodes that the kernel states.
// It never fails: interfaces vanish while they are read, and no CPU depends on one.
func (r *reader) listNICs() (nics []NIC) {
	class := r.root.sub(netPath)
	entries, _ := os.ReadDir(string(class))
	for _, entry := range entries {
		if iface := dir(class.path(entry.Name())); isPhysical(iface) {
			nics = append(nics, NIC{Name: entry.Name(), NUMANode: r.numaNodeOf(iface.path("device"))})
		}
	}
	return nics
}

// isPhysical leaves out virtual functions and their representors. There may be
// hundreds, they come and go with pods, and each is where its physical function is.
func isPhysical(iface dir) bool {
	if !iface.has("device") || iface.has("device/physfn") {
		return false
	}
	port, _ := iface.text("phys_port_name") // most drivers have none
	return !representorPort.MatchString(port)
}

// numaNodeOf asks a device, or else the nearest one above it that can tell: a
// virtio or USB device has its NUMA node from a PCI device.
func (r *reader) numaNodeOf(device string) int {
	id, err := dir(device).number("numa_node")
	if missing(err) {
		devices, _ := filepath.EvalSymlinks(r.root.path("sys/devices"))
		device, _ = filepath.EvalSymlinks(device)
		for missing(err) && devices != "" && strings.HasPrefix(device, devices+"/") {
			device = filepath.Dir(device)
			id, err = dir(device).number("numa_node")
		}
	}
	if err != nil {
		return NoNUMANode
	}
	return id
}

// nicsOf returns the names of the NICs of a NUMA node, or of [NoNUMANode].
func (m *Machine) nicsOf(numaNode int) (names []string) {
	for _, nic := range m.NICs {
		if nic.NUMANode == numaNode {
			names = append(names, nic.Name)
		}
	}
	return names
}
