// Package pin applies what package enforce decides to the pods of a live node.
// The hook and the daemon both go through it, and it works from the roster and
// the cgroup tree alone, so neither needs the other to be running.
package pin

import (
	"context"
	"errors"
	"fmt"
	"iter"
	"slices"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/roster"
)

// Node is a machine's cgroups, with the record of who may run where.
type Node struct {
	Cgroups cgroup.Tree
	Roster  roster.Roster
}

// Outcome is what [Node.Sync] found and did.
type Outcome struct {
	// Tenant is nil for an ordinary pod.
	Tenant *roster.Tenant
	// Cgroups has the pod's containers, if it is a tenant, and then the pod.
	Cgroups []Applied
	// Fences has the running containers that hold CPUs.
	Fences []Fenced
	// MemoryOverrun is the finding of [enforce.MemoryOverrun].
	MemoryOverrun string
	// Size is text that changes when a tenant is resized.
	Size string
}

// Applied is the work on one cgroup.
type Applied struct {
	Path    string
	Values  enforce.Values
	Changes []cgroup.Change
}

// Sync gives a pod and its containers their desired values. The outcome is
// valid as far as it goes even with an error.
func (n Node) Sync(ctx context.Context, pod cgroup.Pod) (Outcome, error) {
	unlock, err := n.Roster.Lock(ctx)
	if err != nil {
		return Outcome{}, err
	}
	defer unlock()
	node, err := n.Roster.Node()
	if err != nil {
		return Outcome{}, err
	}
	return n.sync(node, pod)
}

// ConfineNew sets the cgroup of a pod that has no container yet. It does not
// wait for the lock, which is safe because no hook can be running for the pod.
func (n Node) ConfineNew(pod cgroup.Pod, state func() enforce.Node) error {
	tenant, err := n.Roster.Tenant(pod.UID)
	if err != nil {
		return err
	}
	held := enforce.Pod{UID: pod.UID}
	if tenant != nil {
		held.Grants, held.SpecHugepages = tenant.Grants, tenant.SpecHugepages
	}
	// A claim may be prepared between the look at the state and the write.
	for applied, node := (enforce.Node{}), state(); !node.Equal(applied); applied, node = node, state() {
		if _, err := n.Cgroups.Apply(pod.Path, enforce.Desired(node, held).Pod); err != nil && !n.Cgroups.Vacant(pod.Path, err) {
			return err
		}
	}
	return nil
}

func (n Node) sync(node enforce.Node, cgroups cgroup.Pod) (Outcome, error) {
	tenant, err := n.Roster.Tenant(cgroups.UID)
	if err != nil {
		return Outcome{}, err
	}
	outcome := Outcome{Tenant: tenant}
	if tenant != nil {
		if err := n.noteQuotas(tenant); err != nil {
			return outcome, err
		}
		outcome.Size = fmt.Sprint(n.Cgroups.Size(cgroups.Path), " ", tenant.SpecQuota)
	}
	pod, err := n.observe(cgroups, tenant)
	if err != nil {
		return outcome, err
	}
	desired := enforce.Desired(node, pod)
	fences := n.fences(cgroups, pod, desired)
	var errs error
	if tenant != nil {
		errs = n.lower(cgroups, fences)
	}
	outcome.Cgroups = make([]Applied, 0, len(pod.Containers)+1) // each is over a kilobyte
	for path, values := range targets(cgroups, pod, desired) {
		if changes, err := n.Cgroups.Apply(path, values); !n.Cgroups.Vacant(path, err) {
			outcome.Cgroups = append(outcome.Cgroups, Applied{Path: path, Values: values, Changes: changes})
			errs = errors.Join(errs, err)
		}
	}
	outcome.Fences = n.raise(fences)
	if errs != nil {
		return outcome, fmt.Errorf("set the cgroups of pod %s: %w", cgroups.UID, errs)
	}
	if pod.Grants.Total().Memory > 0 {
		outcome.MemoryOverrun = enforce.MemoryOverrun(pod, n.memoryLimits(cgroups, pod))
	}
	return outcome, nil
}

// noteQuotas records the quotas that the kubelet has given a tenant, at its start
// or in a resize, before the driver replaces them.
func (n Node) noteQuotas(tenant *roster.Tenant) error {
	var changed bool
	note := func(path string, record *int64) {
		if quota, ok := n.Cgroups.SpecQuota(path); ok && quota != *record {
			*record, changed = quota, true
		}
	}
	note(tenant.Path, &tenant.SpecQuota)
	for i := range tenant.Holders {
		if holder := &tenant.Holders[i]; holder.Grants.Total().OnlyReclaimed() {
			note(tenant.Container(holder.Cgroup), &holder.SpecQuota)
		}
	}
	if !changed {
		return nil
	}
	return n.Roster.SetTenant(tenant)
}

// targets yields each cgroup with its values. Containers go first, so that a
// sidecar is off the held CPUs before its pod gains them.
func targets(cgroups cgroup.Pod, pod enforce.Pod, desired enforce.State) iter.Seq2[string, enforce.Values] {
	return func(yield func(string, enforce.Values) bool) {
		for i, container := range pod.Containers {
			if !yield(cgroups.Container(container.Cgroup), desired.Containers[i]) {
				return
			}
		}
		yield(cgroups.Path, desired.Pod)
	}
}

// observe joins a tenant's entry with the containers that it has now. The
// containers of an ordinary pod are left alone, and so not listed.
func (n Node) observe(cgroups cgroup.Pod, tenant *roster.Tenant) (enforce.Pod, error) {
	if tenant == nil {
		return enforce.Pod{UID: cgroups.UID}, nil
	}
	names, err := n.Cgroups.Children(cgroups.Path)
	if err != nil && !cgroup.IsGone(err) {
		return enforce.Pod{}, err
	}
	pod := enforce.Pod{UID: cgroups.UID, Grants: tenant.Grants, SpecHugepages: tenant.SpecHugepages, SpecQuota: tenant.SpecQuota}
	for _, name := range names {
		container := enforce.Container{Cgroup: name}
		if i := slices.IndexFunc(tenant.Holders, func(h roster.Holder) bool { return h.Cgroup == name }); i >= 0 {
			holder := &tenant.Holders[i]
			container.Name, container.Grants, container.SpecQuota = holder.Name, holder.Grants, holder.SpecQuota
			live, err := n.Cgroups.Populated(cgroups.Container(name))
			if err != nil {
				return enforce.Pod{}, err
			}
			container.Stopped = !live
		}
		pod.Containers = append(pod.Containers, container)
	}
	return pod, nil
}

// memoryLimits reads the limits in force. A cgroup that has just ended, and so
// cannot be read, can use nothing.
func (n Node) memoryLimits(cgroups cgroup.Pod, pod enforce.Pod) enforce.MemoryLimits {
	limit := func(path string) int64 {
		bytes, _ := n.Cgroups.Limit(path, cgroup.FileMemory)
		return bytes
	}
	limits := enforce.MemoryLimits{Pod: limit(cgroups.Path)}
	for _, container := range pod.Containers {
		limits.Containers = append(limits.Containers, limit(cgroups.Container(container.Cgroup)))
	}
	return limits
}
