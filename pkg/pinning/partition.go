package pinning

import (
	"context"
	"errors"
	"strings"

	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// ContainerFence is the fence around the exclusive CPUs of one container.
type ContainerFence struct {
	desired.Fence
	// Path is the container's cgroup.
	Path string
	// Created says that the partition was missing or invalid, and that this call of [Host.Sync] made it.
	Created bool
}

// Change describes the write that makes the container a partition.
func (f *ContainerFence) Change() cgroup.Change {
	return cgroup.Change{Path: f.Path, File: cgroup.FilePartition, From: "no valid partition", To: string(f.Partition)}
}

// lacksPartition reports whether the fence's container should be a partition, and is not a valid one now.
func (h Host) lacksPartition(fence ContainerFence) bool {
	return fence.Partition != "" && !h.Cgroups.IsPartition(fence.Path, fence.Partition)
}

// dissolveUnwanted dissolves the partition of each container whose fence does not ask for one. It then takes the CPUs
// that no partition needs out of the cpuset.cpus.exclusive of the pod's cgroup and of its ancestors.
//
// It must run before the containers' cpusets are written, because the cpuset of one container may not overlap the
// partition of another.
func (h Host) dissolveUnwanted(pod cgroup.Pod, fences []ContainerFence) error {
	unwanted, err := h.Cgroups.Exclusive(pod.Path)
	if err != nil || unwanted.IsZero() {
		return err
	}
	for _, fence := range fences {
		if fence.Partition != "" {
			unwanted = unwanted.Minus(fence.CPUs)
		} else if err := h.Cgroups.DissolvePartition(fence.Path); err != nil {
			return err
		}
	}
	_ = h.Cgroups.RemoveExclusiveUpward(pod.Path, unwanted) // See removePartitions for why a failure does not matter.
	return nil
}

// makePartitions makes the partitions that the given fences ask for and that do not exist yet. It returns the resulting
// fence of each running container with exclusive CPUs. If the kernel refuses a partition, the reason goes into the
// fence's Obstacle field. That is not an error, because the other pods' cpusets still keep those pods off the CPUs.
func (h Host) makePartitions(fences []ContainerFence) []ContainerFence {
	var inForce []ContainerFence
	for _, fence := range fences {
		if h.lacksPartition(fence) {
			err := h.Cgroups.MakePartition(fence.Path, fence.Partition, fence.CPUs)
			if fence.Created = err == nil; !fence.Created {
				if live, _ := h.Cgroups.Populated(fence.Path); !live {
					continue
				}
				fence.Partition, fence.Obstacle = "", strings.ReplaceAll(err.Error(), "\n", "; ")
			}
		}
		if !fence.CPUs.IsZero() {
			inForce = append(inForce, fence)
		}
	}
	return inForce
}

// removePartitions dissolves the partitions of the given holders, which must have stopped. It then takes the given
// CPUs out of the cpuset.cpus.exclusive of their pod's cgroup and of its ancestors.
//
// The kernel can refuse those writes because of a cgroup of the host, and that must not keep a claim from ending or
// from serving another pod. So failures are ignored. A partition ends with its cgroup anyway, a CPU that stays listed
// keeps no process off it, and [Host.Tidy] tries again.
func (h Host) removePartitions(pod cgroup.Pod, holders []roster.Holder, cpus mask.Set) {
	for _, holder := range holders {
		_ = h.Cgroups.DissolvePartition(pod.Container(holder.Cgroup))
	}
	_ = h.Cgroups.RemoveExclusiveUpward(pod.Path, cpus)
}

// Tidy removes what ended pods have left behind. First it removes the roster entries of the given pods, even
// unreadable entries; the caller must know that those pods' cgroups are gone. Then it frees the shared hugetlbfs
// of any pod that is gone, and takes the [StaleCPUs] out of cpuset.cpus.exclusive, where they would block a later
// partition. Tidy waits for the roster's lock.
func (h Host) Tidy(ctx context.Context, endedPodUIDs ...string) error {
	unlock, err := h.Roster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, uid := range endedPodUIDs {
		err = errors.Join(err, h.Roster.RemovePod(uid))
	}
	err = errors.Join(err, h.freeOrphans())
	stale, readErr := h.StaleExclusive()
	for _, s := range stale {
		// A conflict with a cgroup of the host is no failure of the driver. doctor reports the CPUs that stay listed.
		if removeErr := h.Cgroups.RemoveExclusive(s.Path, s.CPUs); !cgroup.IsConflict(removeErr) {
			err = errors.Join(err, removeErr)
		}
	}
	return errors.Join(err, readErr)
}

// StaleCPUs are CPUs left over from a partition that has ended. The cgroup at Path, such as
// kubepods, still lists them in cpuset.cpus.exclusive, although no pod below that cgroup does.
type StaleCPUs struct {
	Path string
	CPUs mask.Set
}

// StaleExclusive returns the [StaleCPUs] of the cgroups above the pods, deepest first: the cgroups of the QoS
// classes, kubepods, and the ancestors of kubepods. A CPU in such a cgroup's cpuset.cpus.exclusive is stale unless a
// pod below the cgroup lists it too. Only pods with a roster entry are considered. StaleExclusive changes nothing and
// takes no lock.
func (h Host) StaleExclusive() ([]StaleCPUs, error) {
	entries, err := h.Roster.Pods()
	if err != nil {
		return nil, err
	}
	inUse := map[string]mask.Set{}
	for _, entry := range entries {
		if inUse[entry.Path], err = h.Cgroups.Exclusive(entry.Path); err != nil {
			return nil, err
		}
	}
	parents, err := h.Cgroups.AbovePods()
	if err != nil {
		return nil, err
	}
	var stale []StaleCPUs
	for _, parent := range parents {
		listed, err := h.Cgroups.Exclusive(parent)
		if err != nil {
			return nil, err
		}
		for pod, cpus := range inUse {
			if strings.HasPrefix(pod, parent+"/") {
				listed = listed.Minus(cpus)
			}
		}
		if !listed.IsZero() {
			stale = append(stale, StaleCPUs{Path: parent, CPUs: listed})
		}
	}
	return stale, nil
}
