package pinning

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/pinning/cgroup"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/roster"
)

// Host is a machine's cgroup tree, with the roster that says which pod may run on
// which CPUs. It keeps no state in memory, and is safe for concurrent use.
type Host struct {
	Cgroups cgroup.Tree
	Roster  roster.Roster
}

// Outcome is what [Host.Sync] found in one pod, and what it changed there.
type Outcome struct {
	// Entry is the pod's entry in the roster, or nil for an ordinary pod.
	Entry *roster.PodEntry
	// Cgroups has the cgroup of each of the pod's containers, and then that of the pod itself. The
	// containers of an ordinary pod are left out, and so is a cgroup that has vanished.
	Cgroups []Applied
	// Fences has the fence in force for each running container with exclusive CPUs.
	Fences []ContainerFence
	// Readings has what the kernel reported for each running holder, after the writes.
	Readings []Reading
	// MemoryOverrun warns the user that the pod's memory limits exceed the memory that the pod claims. It is empty if
	// there is nothing to warn about.
	MemoryOverrun string
	// Size is the pod's CPU weight, CFS quota and memory limit before the sync. It is zero for an ordinary pod.
	Size PodSize
}

// reading returns the reading of the holder whose cgroup is at path, or nil if there is none.
func (o *Outcome) reading(path string) *Reading {
	if i := slices.IndexFunc(o.Readings, func(r Reading) bool { return r.Path == path }); i >= 0 {
		return &o.Readings[i]
	}
	return nil
}

// PodSize holds the settings of a pod's cgroup that an in-place resize changes.
// Callers compare two sizes to notice a resize. A setting that cannot be read is 0.
type PodSize struct{ Weight, Quota, Memory int64 }

// Applied is one cgroup that a sync has checked, with its desired values and the writes that were made to reach
// them.
type Applied struct {
	Path    string
	Values  desired.Values
	Changes []cgroup.Change
	// Inner is true for the cgroup that crun makes inside a container's. See [cgroup.Inner].
	Inner bool
}

// canIgnore reports whether an error from reading or writing the target's files is harmless. An inner cgroup lacks the
// files of a controller that crun did not enable for it, such as hugetlb. The container's cgroup has those limits too.
func (h Host) canIgnore(target Applied, err error) bool {
	return target.Inner && cgroup.IsGone(err) || h.Cgroups.CanIgnore(target.Path, err)
}

// Sync gives the cgroups of a pod and its containers their desired values and partitions. It waits
// for the roster's lock. If it cannot set one file it still sets the others, and the [Outcome]
// describes what was done even if there is an error. Syncing a pod that has ended is not an error.
func (h Host) Sync(ctx context.Context, pod cgroup.Pod) (Outcome, error) {
	unlock, err := h.Roster.Lock(ctx)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	node, err := h.Roster.NodeState()
	if err != nil {
		return Outcome{}, err
	}
	return h.sync(node, pod)
}

// sync is [Host.Sync] for a caller that holds the roster's lock.
func (h Host) sync(node desired.NodeState, pod cgroup.Pod) (Outcome, error) {
	entry, err := h.Roster.Pod(pod.UID)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Entry: entry}
	if entry != nil {
		// Save the kubelet's CFS quotas in the roster now, because the writes below may overwrite them.
		if h.readSpecQuotas(entry) {
			if err := h.Roster.SetPod(entry); err != nil {
				return outcome, err
			}
		}
		outcome.Size = PodSize{Weight: h.Cgroups.Weight(pod.Path), Quota: entry.SpecQuota, Memory: h.memoryLimit(pod.Path)}
	}
	observed, err := h.observe(pod, entry)
	if err != nil {
		return outcome, err
	}
	want := desired.For(node, observed)
	targets, fences := h.plan(pod, observed, want)
	var errs error
	if entry != nil {
		errs = h.dissolveUnwanted(pod, fences)
	}
	outcome.Cgroups = targets[:0] // Reuse the slice's array, because each element takes over a kilobyte.
	for _, target := range targets {
		target.Changes, err = h.Cgroups.Apply(target.Path, target.Values)
		if h.Cgroups.CanIgnore(target.Path, err) {
			continue
		}
		if outcome.Cgroups = append(outcome.Cgroups, target); !h.canIgnore(target, err) {
			errs = errors.Join(errs, err)
		}
	}
	outcome.Fences = h.makePartitions(fences)
	outcome.Readings, err = h.readBack(node, pod, observed, want)
	if errs = errors.Join(errs, err); errs != nil {
		return outcome, fmt.Errorf("set the cgroups of pod %s: %w", pod.UID, errs)
	}
	if observed.Grants.Total().Memory > 0 {
		outcome.MemoryOverrun = desired.MemoryOverrun(observed, h.memoryLimits(pod, observed))
	}
	return outcome, nil
}

// Check returns what [Host.Sync] would change in a pod, given the node state, and what the kernel reports for the
// pod's holders. It changes nothing and takes no lock. So if the pod is just starting or being synced, Check can report
// differences that are gone a moment later.
func (h Host) Check(node desired.NodeState, pod cgroup.Pod) ([]cgroup.Change, []Reading, error) {
	entry, err := h.Roster.Pod(pod.UID)
	if err != nil {
		return nil, nil, err
	}
	observed, err := h.observe(pod, entry)
	if err != nil {
		return nil, nil, err
	}
	want := desired.For(node, observed)
	targets, fences := h.plan(pod, observed, want)
	readings, errs := h.readBack(node, pod, observed, want)
	var changes []cgroup.Change
	for _, target := range targets {
		diff, err := h.Cgroups.Diff(target.Path, target.Values)
		if h.Cgroups.CanIgnore(target.Path, err) {
			continue
		}
		if changes = append(changes, diff...); !h.canIgnore(target, err) {
			errs = errors.Join(errs, err)
		}
	}
	for _, fence := range fences {
		if h.lacksPartition(fence) {
			changes = append(changes, fence.Change())
		}
	}
	return changes, readings, errs
}

// plan returns the cgroups of a pod with their desired values, in the order in which to write them. The containers'
// cgroups come before the pod's. Otherwise a sidecar that inherits the pod's cpuset would briefly run on the
// exclusive CPUs that the pod gains for another container.
//
// The second result has each container's fence. If this machine cannot make partitions, no fence asks for one.
func (h Host) plan(pod cgroup.Pod, observed desired.Pod, want desired.PodState) ([]Applied, []ContainerFence) {
	targets := make([]Applied, 0, len(observed.Containers)+1)
	var fences []ContainerFence
	for i, container := range observed.Containers {
		path, fence := pod.Container(container.Cgroup), want.Fences[i]
		if fence.Partition != "" {
			if fence.Obstacle = h.Cgroups.PartitionObstacle(pod); fence.Obstacle != "" {
				fence.Partition = ""
			}
		}
		if values := want.Containers[i]; h.Cgroups.HasInner(path) {
			outer, inner := values.Split()
			targets = append(targets,
				Applied{Path: path, Values: outer}, Applied{Path: cgroup.Inner(path), Values: inner, Inner: true})
		} else {
			targets = append(targets, Applied{Path: path, Values: values})
		}
		fences = append(fences, ContainerFence{Fence: fence, Path: path})
	}
	return append(targets, Applied{Path: pod.Path, Values: want.Pod}), fences
}

// Migrate writes the cpuset.mems of an ordinary pod, without the roster's lock. That write can be slow, because the
// kernel moves the pod's pages during it. Call Migrate before [Host.Sync], which would otherwise make the write under
// the lock and keep hooks waiting. Migrate returns no error, because Sync retries a failed write and reports it.
func (h Host) Migrate(node desired.NodeState, pod cgroup.Pod) {
	if node.AllMems.IsZero() {
		return
	}
	// Write only if the pod has no roster entry. A hook may be writing the cgroups of a pod that has one, and a write
	// without the roster's lock could undo the hook's.
	if entry, err := h.Roster.Pod(pod.UID); entry == nil && err == nil {
		_, _ = h.Cgroups.Apply(pod.Path, desired.Values{Mems: node.UnclaimedMems(pod.UID)})
	}
}

// ConfineNew writes the desired values to the cgroup of a pod that has no container yet, so that the pod is off the
// held CPUs from the start. The function nodeState must return the latest node state each time it is called.
// ConfineNew does not wait for the roster's lock, which is safe because no hook can be running for such a pod.
func (h Host) ConfineNew(pod cgroup.Pod, nodeState func() desired.NodeState) error {
	entry, err := h.Roster.Pod(pod.UID)
	if err != nil {
		return err
	}
	// A claim may be prepared between reading the node state and writing the cgroup, so repeat until
	// the node state that was applied is still the latest.
	for applied, node := (desired.NodeState{}), nodeState(); !node.Equal(applied); applied, node = node, nodeState() {
		observed, err := h.observe(pod, entry)
		if err == nil {
			_, err = h.Cgroups.Apply(pod.Path, desired.For(node, observed).Pod)
		}
		if err != nil && !h.Cgroups.CanIgnore(pod.Path, err) {
			return err
		}
	}
	return nil
}
