package topology

import (
	"crypto/sha256"
	"fmt"
	"io"
)

// Fingerprint returns a text that changes when a CPU or a NUMA node goes on or
// offline, a node's memory or one of its pools changes size, or a NIC comes or goes.
// It costs a few reads for each NUMA node and interface, and none for each CPU, so
// it can be polled.
//
// Take it before [Read], so that a change during the read is noticed next time.
func Fingerprint(hostRoot string) (string, error) {
	digest := sha256.New()
	if err := newReader(hostRoot).describeChangeable(digest); err != nil {
		return "", fmt.Errorf("fingerprint topology: %w", err)
	}
	return fmt.Sprintf("%x", digest.Sum(nil)[:16]), nil
}

func (r *reader) describeChangeable(w io.Writer) error {
	online, err := r.cpuDir.list("online")
	if optional(err) != nil {
		return err
	}
	fmt.Fprintln(w, online, r.listNICs())
	ids, err := r.nodeDir.ids("node")
	if err != nil {
		return err
	}
	if ids.IsZero() {
		err := r.readAsOneNode()
		fmt.Fprintln(w, r.machine.NUMANodes)
		return err
	}
	for id := range ids.All() {
		node := NUMANode{ID: id}
		if err := r.readMemory(&node); err != nil {
			return err
		}
		fmt.Fprintln(w, id, node.Memory, node.Hugepages)
	}
	return nil
}
