package main

import (
	"fmt"

	"github.com/dranuma/dranuma/pkg/machine/mask"
)

// pinning is the CPUs that a container got, and the NUMA nodes of its memory.
type pinning struct{ cpus, mems mask.Set }

// usage has the pinning of every running workload, by the name of its node. It holds both sides to the same rules.
type usage map[string]map[workload]pinning

var topology = hardware.Machine()

// add fails unless w got as many CPUs as it asked for, for itself alone, on the one NUMA node that has its memory.
func (u usage) add(node string, w workload, got pinning) error {
	home, _ := topology.NUMANode(got.mems.First())
	free := home.CPUs.Minus(reservedCPUs)
	for _, other := range u[node] {
		free = free.Minus(other.cpus)
	}
	if got.mems.Len() != 1 || got.cpus.Len() != w.cpus || !free.Contains(got.cpus) {
		return fmt.Errorf("%s gave CPUs %s and memory nodes %s; want one memory node, and %d of its free CPUs %s", node, got.cpus, got.mems, w.cpus, free)
	}
	u[node][w] = got
	return nil
}

func (u usage) cpus() (sum int) {
	for _, pinnings := range u {
		for _, p := range pinnings {
			sum += p.cpus.Len()
		}
	}
	return sum
}

// hasRoom reports whether some node could run a pod of the given size on one NUMA node.
func (u usage) hasRoom(size amounts) bool {
	for _, pinnings := range u {
		var used [numaNodes]amounts
		total := size
		for w, p := range pinnings {
			used[p.mems.First()] = used[p.mems.First()].plus(w.amounts)
			total = total.plus(w.amounts)
		}
		// The DaemonSet's pod requests a part of the node's last CPU and last GiB.
		if total.cpus >= numaNodes*numaNodeSize.cpus || total.gib >= numaNodes*numaNodeSize.gib {
			continue
		}
		for _, taken := range used {
			if after := taken.plus(size); after.cpus <= numaNodeSize.cpus && after.gib <= numaNodeSize.gib {
				return true
			}
		}
	}
	return false
}

func (a amounts) plus(b amounts) amounts { return amounts{cpus: a.cpus + b.cpus, gib: a.gib + b.gib} }
