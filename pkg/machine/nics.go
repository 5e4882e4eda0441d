package machine

import (
	"os"
	"path/filepath"
	"regexp"
	"strings"
)

// netPath is the sysfs directory that lists network interfaces. It shows the interfaces of the network namespace in
// which sysfs was mounted, whichever namespace the reading process is in. A bind mount of the host's /sys therefore
// shows the host's interfaces, even in a pod with its own network namespace.
const netPath = "sys/class/net"

// NoNUMANode is the value of [NIC.NUMANode] when the firmware does not say where the NIC is
// attached.
const NoNUMANode = -1

// NIC is a network interface with hardware of its own.
type NIC struct {
	Name     string `json:"name"`
	NUMANode int    `json:"numaNode"`
}

// representorPort matches the phys_port_name of a representor, such as "pf0vf3". A representor is
// the interface that stands for a virtual function or subfunction on a NIC's embedded switch.
var representorPort = regexp.MustCompile(`^(c\d+)?(pf\d+)?[vs]f\d+$`)

// readNICs fills in the machine's NICs. The NUMA nodes must have been read before.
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

// listNICs returns the NICs, sorted by name, each with the NUMA node that the kernel reports. It
// ignores errors, because an interface may vanish while it is read, and CPUs can be offered without
// knowing the NICs.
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

// isPhysical reports whether a network interface is backed by a hardware device, and is neither an
// SR-IOV virtual function nor a representor (see [representorPort]). Virtual functions are left out
// because there may be hundreds, they come and go with pods, and each is on the NUMA node of its
// physical function.
func isPhysical(iface dir) bool {
	if !iface.has("device") || iface.has("device/physfn") {
		return false
	}
	port, _ := iface.text("phys_port_name") // Most drivers do not provide this file.
	return !representorPort.MatchString(port)
}

// numaNodeOf returns the NUMA node of the device at a sysfs path, or [NoNUMANode]. A virtio or USB
// device has no numa_node file, so the file of its nearest ancestor, a PCI device, is used.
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
