package enforce

import (
	"fmt"
	"math"
)

// Unlimited stands for a limit that is not set.
const Unlimited = math.MaxInt64

// MemoryLimits are the limits in force on a [Pod], in bytes.
type MemoryLimits struct {
	Pod int64
	// Containers has one entry for each of [Pod.Containers], in order.
	Containers []int64
}

// MemoryOverrun says how the pod can use more NUMA-local memory than it
// claimed, and so take what other claims were promised. It returns "" if it
// cannot.
func MemoryOverrun(pod Pod, limits MemoryLimits) string {
	var together int64
	for i, container := range pod.Containers {
		own := container.Grants.Total()
		if own.Memory == 0 || container.Stopped {
			continue
		}
		// Containers may share out what their requests hold on the same NUMA nodes.
		var claimed int64
		for i := range pod.Grants {
			if own.Mems.Contains(pod.Grants[i].Mems) {
				claimed += pod.Grants[i].Memory
			}
		}
		limit := min(limits.Containers[i], limits.Pod)
		if exceeds(limit, claimed) {
			return fmt.Sprintf("container %q may use %s of memory but claims %s; lower its memory limit or claim more",
				container.Name, mebibytes(limit), mebibytes(claimed))
		}
		together += limit
	}
	together = min(together, limits.Pod)
	if claimed := pod.Grants.Total().Memory; exceeds(together, claimed) {
		return fmt.Sprintf("the containers that share the claim may use %s of memory together but claim %s; lower their memory limits, set a pod-level limit or claim more",
			mebibytes(together), mebibytes(claimed))
	}
	return ""
}

// exceeds passes over less than a mebibyte, the unit in which memory is claimed.
func exceeds(limit, claimed int64) bool { return limit-claimed >= 1<<20 }

func mebibytes(bytes int64) string {
	if bytes == Unlimited {
		return "any amount"
	}
	return fmt.Sprintf("%dMi", (bytes+1<<20-1)>>20)
}
