package sample

import (
	"fmt"
	"path/filepath"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/policy"
	"github.com/dranuma/dranuma/pkg/topology"
)

// HomeNodes returns the NUMA nodes that have both CPUs and memory.
func HomeNodes(machine *topology.Machine) (ids mask.Set) {
	for i := range machine.NUMANodes {
		if n := &machine.NUMANodes[i]; !n.CPUs.IsZero() && n.Memory > 0 {
			ids.Add(n.ID)
		}
	}
	return ids
}

// readMemory reads the memory of the home nodes. Page cache counts as available,
// and so as nobody's use.
func (r reader) readMemory(pods []cgroup.Pod) (map[int]policy.Memory, error) {
	inPods, inHolders, taken := map[int]int64{}, map[int]int64{}, map[int]int64{}
	for _, pod := range pods {
		if err := r.addResident(inPods, pod.Path); err != nil {
			return nil, err
		}
	}
	for _, tenant := range r.Tenants {
		used := map[int]int64{}
		for _, holder := range tenant.Holders {
			if holder.Grants.Total().Mems.IsZero() {
				continue
			}
			if err := r.addResident(used, tenant.Container(holder.Cgroup)); err != nil {
				return nil, err
			}
		}
		// One pod's excess does not make up for what another is still owed.
		owed := r.promised(func(uid string) bool { return len(tenant.Grants.Of(uid)) > 0 })
		for id, bytes := range used {
			inHolders[id] += bytes
			taken[id] += min(bytes, owed[id])
		}
	}

	promised := r.promised(func(string) bool { return true })
	nodes := map[int]policy.Memory{}
	for id := range HomeNodes(r.Stock.Machine).All() {
		info, err := readTable(filepath.Join(r.hostRoot, fmt.Sprintf("sys/devices/system/node/node%d/meminfo", id)), "MemTotal", "MemFree")
		if err != nil {
			return nil, err
		}
		m := policy.Memory{
			Total: info["MemTotal"], Available: info["MemFree"] + info["Active(file)"] + info["Inactive(file)"] + info["SReclaimable"],
			Promised: promised[id], Unused: max(0, promised[id]-taken[id]), Ordinary: max(0, inPods[id]-inHolders[id]),
			Closed: !r.Node.OrdinaryMems.IsZero() && !r.Node.OrdinaryMems.Has(id),
		}
		numaNode, _ := r.Stock.Machine.NUMANode(id)
		for _, bytes := range numaNode.Hugepages {
			m.Total -= bytes
		}
		nodes[id] = m
	}
	return nodes, nil
}

func (r reader) addResident(sum map[int]int64, path string) error {
	resident, err := readResident(r.file(path, "memory.numa_stat"))
	if err != nil && !r.cgroups.Vacant(path, err) {
		return err
	}
	for id, bytes := range resident {
		sum[id] += bytes
	}
	return nil
}

// promised returns the memory that the chosen claims hold, by NUMA node.
func (r reader) promised(chosen func(claimUID string) bool) map[int]int64 {
	bytes := map[int]int64{}
	for _, claim := range r.Claims {
		if !chosen(claim.UID) {
			continue
		}
		for i := range claim.Shares {
			// Only a recovered share can have several.
			share := &claim.Shares[i]
			for id := range share.Mems.All() {
				bytes[id] += share.Memory / int64(share.Mems.Len())
			}
		}
	}
	return bytes
}
