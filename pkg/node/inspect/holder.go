package inspect

import (
	"cmp"
	"errors"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
)

// holder is one running container with grants.
type holder struct {
	pinning.Reading
	namespace, pod string
	// partition is the kind of partition that the container is, or empty.
	partition desired.Partition
}

// runningHolders returns the holders in the order of their pods' names, and within a pod of their starts. If some pods
// cannot be read, it returns the others together with an error.
func runningHolders(host pinning.Host) (holders []holder, errs error) {
	node, err := host.Roster.NodeState()
	if err != nil {
		return nil, err
	}
	entries, errs := host.Roster.Pods()
	for _, entry := range entries {
		readings, err := host.Readings(node, entry)
		errs = errors.Join(errs, err)
		for _, started := range entry.Holders {
			i := slices.IndexFunc(readings, func(r pinning.Reading) bool { return r.Path == entry.Container(started.Cgroup) })
			if i < 0 {
				continue
			}
			h := holder{Reading: readings[i], namespace: entry.Namespace, pod: entry.Name}
			for _, kind := range []desired.Partition{desired.PartitionRoot, desired.PartitionIsolated} {
				if host.Cgroups.IsPartition(h.Path, kind) {
					h.partition = kind
				}
			}
			holders = append(holders, h)
		}
	}
	slices.SortStableFunc(holders, func(a, b holder) int {
		return cmp.Or(cmp.Compare(a.namespace, b.namespace), cmp.Compare(a.pod, b.pod))
	})
	return holders, errs
}

func (h *holder) String() string {
	return fmt.Sprintf("container %s of pod %s/%s", h.Container, h.namespace, h.pod)
}

// isOf reports whether the holder is in a pod that is given as NAME or NAMESPACE/NAME. All are of the pod "".
func (h *holder) isOf(pod string) bool {
	return pod == "" || pod == h.pod || pod == h.namespace+"/"+h.pod
}

func (h *holder) exclusive() mask.Set { return h.Grants.Total().CPUs }

// remoteMemory returns the bytes that the holder has on each NUMA node that is not the nearest to any of its CPUs. It
// counts hugepages, and leaves out the page cache.
func (h *holder) remoteMemory(cgroups cgroup.Tree, m *machine.Machine) (map[int]int64, error) {
	bytes, errs := cgroups.MemoryByNUMANode(h.Path)
	if errs != nil {
		return nil, errs
	}
	for size := range h.Grants.Total().Hugepages {
		_, located, err := cgroups.Hugepages(h.Path, size)
		errs = errors.Join(errs, err)
		for id, n := range located {
			bytes[id] += n
		}
	}
	for _, node := range m.NUMANodes {
		if node.CPUs.Overlaps(h.Effective.CPUs) {
			delete(bytes, m.HomeNode(node))
		}
	}
	return bytes, errs
}

func total(bytes map[int]int64) (sum int64) {
	for _, n := range bytes {
		sum += n
	}
	return sum
}
