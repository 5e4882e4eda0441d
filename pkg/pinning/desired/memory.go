package desired

import (
	"fmt"
	"math"
)

// Unlimited is the value of a CFS quota, memory limit or hugetlb limit that is not set: "max" in the cgroup file.
const Unlimited = math.MaxInt64

// MemoryLimits are the memory limits that the cgroups of a [Pod] have, in bytes.
type MemoryLimits struct {
	Pod int64
	// Containers has one entry for each of [Pod.Containers], in order.
	Containers []int64
}

// MemoryOverrun returns a message for the user if the given memory limits let the pod use more NUMA-local memory
// than it claims, and so take memory that was promised to other claims. Otherwise it returns "".
func MemoryOverrun(pod Pod, limits MemoryLimits) string {
	var together int64
	for i, container := range pod.Containers {
		own := container.Grants.Total()
		if own.Memory == 0 || container.Stopped {
			continue
		}
		// Compare the container's limit with all the memory that the pod claims on the container's NUMA nodes. That
		// includes the memory of requests that this container does not name. After the loop, a second check compares the
		// sum of the containers' limits with all the memory that the pod claims.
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
		return fmt.Sprintf("the containers that share the claim may use %s of memory together but claim %s; "+
			"lower their memory limits, set a pod-level limit or claim more", mebibytes(together), mebibytes(claimed))
	}
	return ""
}

// exceeds reports whether a memory limit is above the claimed amount by a mebibyte or more. A smaller excess is
// rounding, because memory is claimed in whole mebibytes.
func exceeds(limit, claimed int64) bool { return limit-claimed >= 1<<20 }

func mebibytes(bytes int64) string {
	if bytes == Unlimited {
		return "any amount"
	}
	return fmt.Sprintf("%dMi", (bytes+1<<20-1)>>20)
}
