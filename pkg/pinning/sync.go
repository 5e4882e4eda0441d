// Package pin applies what package enforce decides to the pods of a live node.
// The hook and the daemon both go through it, and it works from the roster and
// the cgroup tree alone, so neither needs the other to be running.
package pin

import (
	"context"
	"errors"
	"fmt"
	"iter"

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

// Migrate sets the NUMA nodes of a pod's memory ahead of [Node.Sync]. The kernel
// moves the pages before it answers, which is too long to hold the lock.
func (n Node) Migrate(node enforce.Node, pod cgroup.Pod) {
	if node.OrdinaryMems.IsZero() {
		return
	}
	// Sync meets any error again. A tenant is left to it, lest a hook be undone.
	if tenant, err := n.Roster.Tenant(pod.UID); tenant == nil && err == nil {
		_, _ = n.Cgroups.Apply(pod.Path, enforce.Values{Mems: enforce.Desired(node, n.describe(node, pod, nil)).Pod.Mems})
	}
}

// ConfineNew sets the cgroup of a pod that has no container yet. It does not
// wait for the lock, which is safe because no hook can be running for the pod.
func (n Node) ConfineNew(pod cgroup.Pod, state func() enforce.Node) error {
	tenant, err := n.Roster.Tenant(pod.UID)
	if err != nil {
		return err
	}
	// A claim may be prepared between the look at the state and the write.
	for applied, node := (enforce.Node{}), state(); !node.Equal(applied); applied, node = node, state() {
		if _, err := n.Cgroups.Apply(pod.Path, enforce.Desired(node, n.describe(node, pod, tenant)).Pod); err != nil && !n.Cgroups.Vacant(pod.Path, err) {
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
	pod, err := n.observe(node, cgroups, tenant)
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
