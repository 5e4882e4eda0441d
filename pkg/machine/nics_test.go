package machine_test

import (
	"fmt"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/synthetic"
	"github.com/dranuma/dranuma/test/testbed/fakesysfs"
)

// plug adds the interface eth0 to the device at a path below sys/devices. The path "virtual" makes
// an interface without a device. plug also writes the files, whose names are relative to
// sys/devices.
func plug(t *testing.T, root, device string, files map[string]string) {
	t.Helper()
	devices := filepath.Join(root, "sys/devices")
	iface := filepath.Join(devices, device, "net/eth0")
	must(t, os.MkdirAll(iface, 0o755))
	must(t, os.MkdirAll(filepath.Join(root, "sys/class/net"), 0o755))
	must(t, os.Symlink(iface, filepath.Join(root, "sys/class/net/eth0")))
	if device != "virtual" {
		must(t, os.Symlink("../..", filepath.Join(iface, "device")))
	}
	for name, text := range files {
		must(t, os.MkdirAll(filepath.Dir(filepath.Join(devices, name)), 0o755))
		must(t, os.WriteFile(filepath.Join(devices, name), []byte(text+"\n"), 0o644))
	}
}

func TestNICsAreLocated(t *testing.T) {
	type files = map[string]string
	for _, test := range []struct {
		name    string
		sockets int
		device  string
		files   files
		want    string
	}{
		{"a PCI device says where it is", 2, "pci/a", files{"pci/a/numa_node": "1"}, "[{eth0 1}]"},
		{"virtio asks the device above", 2, "pci/a/virtio0", files{"pci/a/numa_node": "1"}, "[{eth0 1}]"},
		{"USB asks further up", 2, "pci/a/usb1/1-1/1-1:1.0", files{"pci/a/numa_node": "1"}, "[{eth0 1}]"},
		{"the firmware does not say", 2, "pci/a", files{"pci/a/numa_node": "-1"}, "[{eth0 -1}]"},
		{"no device says", 2, "platform/a", nil, "[{eth0 -1}]"},
		{"the NUMA node is not there", 2, "pci/a", files{"pci/a/numa_node": "7"}, "[{eth0 -1}]"},
		{"the file is garbled", 2, "pci/a", files{"pci/a/numa_node": "?"}, "[{eth0 -1}]"},
		{"the only NUMA node has every NIC", 1, "pci/a", files{"pci/a/numa_node": "-1"}, "[{eth0 0}]"},
		{"an uplink counts", 2, "pci/a", files{"pci/a/numa_node": "0", "pci/a/net/eth0/phys_port_name": "p0"}, "[{eth0 0}]"},
		{"a representor does not", 2, "pci/a", files{"pci/a/numa_node": "0", "pci/a/net/eth0/phys_port_name": "pf0vf3"}, "[]"},
		{"nor a virtual function", 2, "pci/a", files{"pci/a/numa_node": "0", "pci/a/physfn/numa_node": "0"}, "[]"},
		{"nor a veth or a bond", 2, "virtual", nil, "[]"},
	} {
		t.Run(test.name, func(t *testing.T) {
			root := t.TempDir()
			must(t, fakesysfs.Write(synthetic.Spec{Sockets: test.sockets}, root))
			before, err := machine.Fingerprint(root)
			must(t, err)
			plug(t, root, test.device, test.files)
			m, err := machine.Read(root)
			must(t, err)
			if got := fmt.Sprint(m.NICs); got != test.want || len(m.Warnings) > 0 {
				t.Errorf("got %s with warnings %q, want %s", got, m.Warnings, test.want)
			}
			after, err := machine.Fingerprint(root)
			must(t, err)
			if changed := after != before; changed != (len(m.NICs) > 0) {
				t.Errorf("the fingerprint changed: %t", changed)
			}
		})
	}
}

func TestPictureShowsNICs(t *testing.T) {
	m := small.Machine()
	m.NICs = []machine.NIC{{Name: "a\x1b", NUMANode: 1}, {Name: "eth0", NUMANode: machine.NoNUMANode}, {Name: "eth2", NUMANode: 1}}
	first, second, _ := strings.Cut(m.Picture(), "NUMA node 1:")
	if !strings.Contains(first, "NICs in no NUMA node: eth0\n") || !strings.Contains(second, `├─ NICs       a\x1b eth2`+"\n") {
		t.Errorf("got\n%s", m.Picture())
	}
}
