package machine

import (
	"fmt"
	"path/filepath"
)

// Fingerprint returns an opaque text that changes when a CPU or a NUMA node goes online or offline,
// a NUMA node's memory or one of its hugepage pools changes size, or a NIC comes or goes. It reads
// a few files for each NUMA node and interface, and none for each CPU, so it is cheap enough to poll.
//
// Call it before [Read], so that the next poll notices a change that happens during the read.
func Fingerprint(hostRoot string) (string, error) {
	text, err := newReader(hostRoot).fingerprint()
	if err != nil {
		return "", fmt.Errorf("fingerprint topology: %w", err)
	}
	return text, nil
}

// Telltales returns the paths of the files that change when a CPU goes online or offline, or a hugepage pool changes
// size. Reading them is cheaper still than a [Fingerprint].
func (m *Machine) Telltales(hostRoot string) []string {
	paths := []string{filepath.Join(hostRoot, cpuPath, "online")}
	for i := range m.NUMANodes {
		for _, size := range m.PageSizes {
			paths = append(paths, filepath.Join(HugepagePoolDir(hostRoot, m.NUMANodes[i].ID, size), "nr_hugepages"))
		}
	}
	return paths
}

func (r *reader) fingerprint() (string, error) {
	online, err := r.cpuDir.list("online")
	if optional(err) != nil {
		return "", err
	}
	ids, err := r.nodeDir.ids("node")
	if err != nil {
		return "", err
	}
	if ids.IsZero() {
		err = r.readAsOneNode()
	}
	for id := range ids.All() {
		node := NUMANode{ID: id}
		if err := r.readMemory(&node); err != nil {
			return "", err
		}
		r.machine.NUMANodes = append(r.machine.NUMANodes, node)
	}
	return fmt.Sprintln(online, r.listNICs(), r.machine.NUMANodes), err
}
