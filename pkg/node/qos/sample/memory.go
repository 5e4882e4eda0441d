package sample

import (
	"fmt"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/machine"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/qos/policy"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
)

// NodesWithCPUsAndMemory returns the NUMA nodes that have both CPUs and memory. Only these can be closed to ordinary
// pods.
func NodesWithCPUsAndMemory(m *machine.Machine) (ids mask.Set) {
	for _, n := range m.NUMANodes {
		if !n.CPUs.IsZero() && n.Memory > 0 {
			ids.Add(n.ID)
		}
	}
	return ids
}

// readMemory reads how the memory of each NUMA node with CPUs is used. The page cache counts as available memory, and
// not as memory that a pod uses.
func (r reader) readMemory(pods []cgroup.Pod) error {
	// These three maps hold bytes by NUMA node. inPods is what all pods use. inHolders is what the containers with claimed
	// memory use. The map "taken" is the part of inHolders that is within their claims.
	inPods, inHolders, taken := map[int]int64{}, map[int]int64{}, map[int]int64{}
	for _, pod := range pods {
		if err := r.addResident(inPods, pod.Path); err != nil {
			return err
		}
	}
	for _, entry := range r.Entries {
		used := map[int]int64{}
		for _, holder := range entry.Holders {
			if holder.Grants.Total().Mems.IsZero() {
				continue
			}
			if err := r.addResident(used, entry.Container(holder.Cgroup)); err != nil {
				return err
			}
		}
		// Count a pod's memory use as "taken" only up to what its own claims hold. The taken memory is subtracted from all
		// promised memory below, so any excess would hide memory that other pods were promised and have yet to use.
		owed := r.promised(func(uid string) bool { return len(entry.Grants.Of(uid)) > 0 })
		for id, bytes := range used {
			inHolders[id] += bytes
			taken[id] += min(bytes, owed[id])
		}
	}

	promised := r.promised(func(string) bool { return true })
	r.memory = map[int]policy.Memory{}
	for id := range NodesWithCPUsAndMemory(r.Placer.Machine).All() {
		file := filepath.Join(r.hostRoot, fmt.Sprintf("sys/devices/system/node/node%d/meminfo", id))
		info, err := readTable(file, "MemTotal", "MemFree")
		if err != nil {
			return err
		}
		m := policy.Memory{
			Total:     info["MemTotal"],
			Available: info["MemFree"] + info["Active(file)"] + info["Inactive(file)"] + info["SReclaimable"],
			Promised:  promised[id], Unused: max(0, promised[id]-taken[id]), Ordinary: max(0, inPods[id]-inHolders[id]),
			Closed: !r.Node.OrdinaryMems.IsZero() && !r.Node.OrdinaryMems.Has(id),
		}
		numaNode, _ := r.Placer.Machine.NUMANode(id)
		for _, bytes := range numaNode.Hugepages {
			m.Total -= bytes
		}
		r.memory[id] = m
	}
	return nil
}

// addResident adds the memory that the cgroup at path uses on each NUMA node to the given map.
func (r reader) addResident(sum map[int]int64, path string) error {
	return r.unlessEnded(path, addResident(sum, r.file(path, "memory.numa_stat")))
}

// promised returns the bytes of memory that claims hold on each NUMA node. It counts the claims for which the given
// function returns true.
func (l Layout) promised(chosen func(claimUID string) bool) map[int]int64 {
	bytes := map[int]int64{}
	for _, record := range l.Records {
		if !chosen(record.UID) {
			continue
		}
		for _, share := range record.Shares {
			// A share has one NUMA node, unless its record was lost and rebuilt from grants. Such a share can have several, and
			// its memory is split evenly among them.
			for id := range share.Mems.All() {
				bytes[id] += share.Memory / int64(share.Mems.Len())
			}
		}
	}
	return bytes
}
