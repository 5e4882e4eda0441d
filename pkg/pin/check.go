package pin

import (
	"errors"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
)

// Check returns what [Node.Sync] would change in a pod if the node were in this
// state. It changes nothing and takes no lock, so a pod that is just starting or
// being moved can show differences that pass.
func (n Node) Check(node enforce.Node, cgroups cgroup.Pod) ([]cgroup.Change, error) {
	tenant, err := n.Roster.Tenant(cgroups.UID)
	if err != nil {
		return nil, err
	}
	pod, err := n.observe(node, cgroups, tenant)
	if err != nil {
		return nil, err
	}
	desired := enforce.Desired(node, pod)
	var changes []cgroup.Change
	var errs error
	for path, values := range targets(cgroups, pod, desired) {
		if diff, err := n.Cgroups.Diff(path, values); !n.Cgroups.Vacant(path, err) {
			changes, errs = append(changes, diff...), errors.Join(errs, err)
		}
	}
	for _, fence := range n.fences(cgroups, pod, desired) {
		if fence.Partition != "" && !n.Cgroups.IsPartition(fence.Path, fence.Partition) {
			changes = append(changes, fence.Change())
		}
	}
	return changes, errs
}

// Change describes the making of the fence's partition.
func (f *Fenced) Change() cgroup.Change {
	return cgroup.Change{Path: f.Path, File: cgroup.FilePartition, From: "no valid partition", To: string(f.Partition)}
}
