package pinning

import (
	"cmp"
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/pinning/hugetlbfs"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// NewContainer describes a holder that is to be added to the roster. The runtime has already created its cgroup.
type NewContainer struct {
	Pod                cgroup.Pod
	Namespace, PodName string
	Holder             roster.Holder
	// PID is the container's first process, or 0 if the caller cannot see the host's processes.
	PID int
	// Mounts has the changes to the container's hugetlbfs mounts. Only the hook can make them, so others leave it zero.
	Mounts hugetlbfs.Container
	// Rlimits are those of the container's OCI spec. Only the hook needs them.
	Rlimits []Rlimit
}

// Admit readies a holder to run. It makes the container's pod the owner of the container's claims,
// pins the container, reads the result back from the kernel, and moves every other pod off the container's exclusive
// CPUs. The container must not run unless Admit succeeds. The error is an [InUseError] if another pod owns one of the
// claims, and a [NotPinnedError] if the kernel gives the container other CPUs or NUMA nodes than it was granted.
// Admit also corrects the container's hugetlbfs mounts. Admitting the same container again changes nothing.
func (h Host) Admit(ctx context.Context, container NewContainer) error {
	unlock, err := h.Roster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	node, err := h.Roster.NodeState()
	if err != nil {
		return err
	}
	pod, holder := container.Pod, container.Holder
	if err := h.checkCurrent(holder.Grants); err != nil {
		return err
	}
	if err := h.takeClaims(pod.UID, holder.Grants.Claims()); err != nil {
		return err
	}
	entry, err := h.register(container)
	if err != nil {
		return err
	}
	cpus, path := holder.Grants.Total().CPUs, pod.Container(holder.Cgroup)
	// Another container of the pod may share exclusive CPUs with this one. The sync below then dissolves that
	// container's partition, because no sibling cgroup may use a partition's CPUs. That partition may be the only thing
	// that keeps other pods off the CPUs, so first take the CPUs out of the other pods' cpusets.
	if err := h.moveOthersOff(node, pod, h.siblingCPUs(entry, holder.Cgroup, cpus)); err != nil {
		return err
	}
	outcome, err := h.pin(node, container)
	if errors.As(err, new(*overwrittenError)) {
		// systemd rewrites a unit's cgroup whenever one of its properties is set, which takes no lock. One such write
		// is no reason to fail the container.
		outcome, err = h.pin(node, container)
	}
	if err != nil {
		return err
	}
	// If the container's cgroup is a partition, the kernel already keeps every other pod off its CPUs, so skip moving
	// the other pods.
	if !slices.ContainsFunc(outcome.Fences, func(f ContainerFence) bool { return f.Path == path && f.Partition != "" }) {
		if err := h.moveOthersOff(node, pod, cpus); err != nil {
			return err
		}
	}
	if err := container.Mounts.Apply(h.shared(), pod.UID); err != nil {
		return err
	}
	return h.clearRefusals(container)
}

// pin syncs a holder's pod, and verifies the result for that holder.
func (h Host) pin(node desired.NodeState, container NewContainer) (Outcome, error) {
	outcome, err := h.sync(node, container.Pod)
	if err != nil {
		return outcome, err
	}
	return outcome, h.verify(container, outcome)
}

// checkCurrent returns an error if one of the grants is left over from an earlier allocation of its claim.
func (h Host) checkCurrent(grants grant.Set) error {
	for i := range grants {
		if current, err := h.Roster.IsCurrent(grants[i]); err != nil {
			return err
		} else if !current {
			return fmt.Errorf("the container was created from the CDI spec of an earlier allocation of claim %s; "+
				"a container that is created again gets the new spec", grants[i].Claim)
		}
	}
	return nil
}

// register adds the container to its pod's roster entry, drops the holders whose cgroups are gone,
// and stores the entry. The caller holds the roster's lock.
func (h Host) register(container NewContainer) (*roster.PodEntry, error) {
	entry, err := h.Roster.Pod(container.Pod.UID)
	if err != nil {
		return nil, err
	}
	entry = cmp.Or(entry, &roster.PodEntry{Namespace: container.Namespace, Name: container.PodName})
	entry.Pod = container.Pod
	holder := container.Holder
	if err := h.addGrants(entry, holder.Grants); err != nil {
		return nil, err
	}
	present, err := h.Cgroups.Children(entry.Path)
	if err != nil {
		return nil, err
	}
	if earlier := entry.Holder(holder.Cgroup); earlier != nil {
		// The container is already in the entry, because the hook runs once for each request that the container names. An
		// earlier run may have overwritten the kubelet's CFS quota with a ration, so keep the quota that the earlier run
		// saved.
		holder.SpecQuota = earlier.SpecQuota
	}
	entry.Holders = slices.DeleteFunc(entry.Holders, func(other roster.Holder) bool {
		return other.Cgroup == holder.Cgroup || !slices.Contains(present, other.Cgroup)
	})
	entry.Holders = append(entry.Holders, holder)
	return entry, h.Roster.SetPod(entry)
}

// addGrants adds grants to a pod's roster entry, without storing the entry. If the driver is about
// to overwrite the pod's CPU weight or hugetlb limits for the first time, addGrants saves the
// kubelet's values in the entry. The grants are added even if there is an error.
func (h Host) addGrants(entry *roster.PodEntry, grants grant.Set) error {
	entry.Grants = entry.Grants.With(grants...)
	if entry.SpecWeight == 0 && len(grants.Total().Fractions) > 0 {
		entry.SpecWeight = h.Cgroups.Weight(entry.Path)
	}
	for size := range grants.Total().Hugepages {
		if _, known := entry.SpecHugepages[size]; known {
			continue
		}
		limit, err := h.Cgroups.Limit(entry.Path, cgroup.HugetlbFiles(size)[0])
		if err != nil {
			return fmt.Errorf("read the pod's hugetlb limit, which needs the hugetlb cgroup controller: %w", err)
		}
		entry.SpecHugepages = entry.SpecHugepages.Plus(hugepage.Amounts{size: limit})
	}
	return nil
}

// siblingCPUs finds the other holders of a pod whose exclusive CPUs overlap the given CPUs, as happens when two
// containers name the same request. It returns all exclusive CPUs of those holders. The parameter self is the
// cgroup name of the container to leave out. Holders whose cgroup is gone are left out too.
func (h Host) siblingCPUs(entry *roster.PodEntry, self string, cpus mask.Set) mask.Set {
	present, _ := h.Cgroups.Children(entry.Path) // The list is empty if the pod has ended.
	var all mask.Set
	for _, holder := range entry.Holders {
		held := holder.Grants.Total().CPUs
		if holder.Cgroup != self && slices.Contains(present, holder.Cgroup) && held.Overlaps(cpus) {
			all = all.Union(held)
		}
	}
	return all
}

// moveOthersOff takes the given CPUs out of the cpuset of every pod except their owner. It fails if another pod can
// still run on them afterwards. Usually it writes nothing, because the reconciler moved the pods when the claim was
// prepared. But the hook cannot rely on the reconciler, because the daemon may have died.
func (h Host) moveOthersOff(node desired.NodeState, owner cgroup.Pod, cpus mask.Set) error {
	if cpus.IsZero() {
		return nil
	}
	pods, err := h.Cgroups.Pods()
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod == owner || !h.mayRunOn(pod, cpus) {
			continue
		}
		// Fail only if this pod can still run on the CPUs after its sync. Otherwise ignore the sync's error, because a
		// problem in another pod must not keep the owner's container from starting.
		if _, err := h.sync(node, pod); h.mayRunOn(pod, cpus) {
			return errors.Join(fmt.Errorf("pod %s could not be moved off CPUs %s", pod.UID, cpus), err)
		}
	}
	return nil
}

// mayRunOn reports whether a pod's cpuset allows any of the given CPUs. The effective CPUs count too, because a pod
// that can use none of the CPUs it lists gets all of its parent's. If the cpuset cannot be read, mayRunOn reports true
// unless the pod is known to have no process.
func (h Host) mayRunOn(pod cgroup.Pod, cpus mask.Set) bool {
	listed, err := h.Cgroups.CPUs(pod.Path)
	effective, effectiveErr := h.Cgroups.EffectiveCPUs(pod.Path)
	if err != nil || effectiveErr != nil {
		return !h.Cgroups.IsEmpty(pod.Path)
	}
	return listed.IsZero() || listed.Union(effective).Overlaps(cpus)
}
