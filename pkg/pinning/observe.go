package pinning

import (
	"cmp"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// ContainerValues predicts the cgroup values that the hook and the reconciler will give container c. The NRI plugin
// passes these values to the runtime when the runtime creates or updates c. The caller must set c.Name and c.Grants,
// and also c.Cgroup if the cgroup exists. The result is nil for a container of an ordinary pod. ContainerValues
// changes nothing and does not wait for the roster's lock.
//
// The result has no CPUs if c shares exclusive CPUs with another container of the pod. The other container may be a
// partition, which the runtime cannot dissolve. The hook dissolves the partition, and then sets c's cpuset.
//
// Ignore the result's Ration, because it depends on a CFS quota that the runtime has not written yet.
func (h Host) ContainerValues(node desired.NodeState, pod cgroup.Pod, c desired.Container) (*desired.Values, error) {
	entry, err := h.Roster.Pod(pod.UID)
	if ordinary := entry == nil && len(c.Grants) == 0; err != nil || ordinary {
		return nil, err
	}
	// The hook and the next sync will add the container's grants and the kubelet's CFS quotas to the pod's roster entry.
	// Make the same changes here, but only in memory.
	entry = cmp.Or(entry, &roster.PodEntry{Pod: pod})
	if holder := entry.Holder(c.Cgroup); holder != nil && holder.Unhooked {
		c.Grants = holder.Grants
	}
	// addGrants can fail here, because the pod's cgroup may lack its hugetlb files until the pod has a container.
	// Ignore the error: the hook calls addGrants again, and reports the error if it persists.
	_ = h.addGrants(entry, c.Grants)
	h.readSpecQuotas(entry)
	observed, err := h.observe(entry.Pod, entry)
	if err != nil {
		return nil, err
	}
	siblings := slices.DeleteFunc(observed.Containers, func(o desired.Container) bool { return o.Cgroup == c.Cgroup })
	observed.Containers = append([]desired.Container{c}, siblings...)
	values := &desired.For(node, observed).Containers[0]
	if !h.siblingCPUs(entry, c.Cgroup, c.Grants.Total().CPUs).IsZero() {
		values.CPUs = mask.Set{}
	}
	return values, nil
}

// observe builds the input of [desired.For] from a pod's roster entry and its cgroups. Nothing else builds a
// [desired.Pod], so the hook, the NRI plugin and the reconciler all compute the same cgroup values.
//
// For an ordinary pod, pass a nil entry. The result then lists no containers, because the driver does not touch the
// containers of an ordinary pod.
func (h Host) observe(pod cgroup.Pod, entry *roster.PodEntry) (desired.Pod, error) {
	observed := desired.Pod{UID: pod.UID, BestEffort: pod.IsBestEffort()}
	if entry == nil {
		return observed, nil
	}
	observed.Grants, observed.SpecHugepages = entry.Grants, entry.SpecHugepages
	observed.SpecQuota, observed.SpecWeight = entry.SpecQuota, entry.SpecWeight
	names, err := h.Cgroups.Children(pod.Path)
	if err != nil && !cgroup.IsGone(err) {
		return desired.Pod{}, err
	}
	for _, name := range names {
		container := desired.Container{Cgroup: name, Monitor: cgroup.IsMonitor(name)}
		if holder := entry.Holder(name); holder != nil {
			container.Name, container.Grants, container.SpecQuota = holder.Name, holder.Grants, holder.SpecQuota
			live, err := h.Cgroups.Populated(pod.Container(name))
			if err != nil {
				return desired.Pod{}, err
			}
			container.Stopped = !live
		}
		observed.Containers = append(observed.Containers, container)
	}
	return observed, nil
}

// readSpecQuotas copies the CFS quotas that the kubelet has set into a pod's roster entry, because the driver may
// overwrite them. It reads the quotas of the pod and of its reclaimed containers. The kubelet sets those when the pod
// starts, and again in each in-place resize. readSpecQuotas reports whether the entry changed, and does not store the
// entry.
func (h Host) readSpecQuotas(entry *roster.PodEntry) (changed bool) {
	read := func(path string, into *int64) {
		if quota, ok := h.Cgroups.SpecQuota(path); ok && quota != *into {
			*into, changed = quota, true
		}
	}
	read(entry.Path, &entry.SpecQuota)
	for i := range entry.Holders {
		if holder := &entry.Holders[i]; holder.Grants.Total().OnlyReclaimed() {
			read(entry.Container(holder.Cgroup), &holder.SpecQuota)
		}
	}
	return changed
}

// memoryLimits reads the memory.max of a pod and of each container that observed.Containers lists.
func (h Host) memoryLimits(pod cgroup.Pod, observed desired.Pod) desired.MemoryLimits {
	limits := desired.MemoryLimits{Pod: h.memoryLimit(pod.Path)}
	for _, container := range observed.Containers {
		path := pod.Container(container.Cgroup)
		limit := h.memoryLimit(path)
		if inner, err := h.Cgroups.Limit(cgroup.Inner(path), cgroup.FileMemory); err == nil {
			limit = min(limit, inner)
		}
		limits.Containers = append(limits.Containers, limit)
	}
	return limits
}

// memoryLimit returns a cgroup's memory limit in bytes. It returns 0 if the limit
// cannot be read, because the cgroup has then just ended and can use no memory.
func (h Host) memoryLimit(path string) int64 {
	bytes, _ := h.Cgroups.Limit(path, cgroup.FileMemory)
	return bytes
}
