package pin

import (
	"context"
	"errors"
	"slices"
	"strings"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/grant"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/roster"
)

// Fenced is the fence in force around a running container's CPUs.
type Fenced struct {
	enforce.Fence
	Path   string
	Grants grant.Set
	// Made says that the partition was not there before this sync.
	Made bool
}

// fences returns the fences that the pod's containers should have, given what
// this kernel can do.
func (n Node) fences(cgroups cgroup.Pod, pod enforce.Pod, desired enforce.State) []Fenced {
	if len(pod.Containers) == 0 {
		return nil
	}
	obstacle := n.Cgroups.PartitionObstacle(cgroups)
	fences := make([]Fenced, len(pod.Containers))
	for i, container := range pod.Containers {
		fences[i] = Fenced{Fence: desired.Fences[i], Path: cgroups.Container(container.Cgroup), Grants: container.Grants}
		if fences[i].Partition != "" && obstacle != "" {
			fences[i].Partition, fences[i].Obstacle = "", obstacle
		}
	}
	return fences
}

// lower dissolves the pod's partitions that are not among the fences. It comes
// before any cpuset is written, since no sibling may list a partition's CPUs.
func (n Node) lower(cgroups cgroup.Pod, fences []Fenced) error {
	listed, err := n.Cgroups.Exclusive(cgroups.Path)
	if err != nil || listed.IsZero() {
		return err
	}
	for i := range fences {
		if fence := &fences[i]; fence.Partition != "" {
			listed = listed.Minus(fence.CPUs)
		} else if err := n.Cgroups.Dissolve(fence.Path); err != nil {
			return err
		}
	}
	return n.Cgroups.Disclaim(cgroups.Path, listed)
}

// raise makes the partitions that are missing, and returns the fences in force.
// Where the kernel refuses one, the cpusets of pods remain.
func (n Node) raise(fences []Fenced) []Fenced {
	var inForce []Fenced
	for _, fence := range fences {
		if fence.Partition != "" && !n.Cgroups.IsPartition(fence.Path, fence.Partition) {
			err := n.Cgroups.MakePartition(fence.Path, fence.Partition, fence.CPUs)
			if fence.Made = err == nil; !fence.Made {
				if live, _ := n.Cgroups.Populated(fence.Path); !live {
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

// unfence removes every trace of the partitions of holders that have stopped.
func (n Node) unfence(tenant *roster.Tenant, holders []roster.Holder, cpus mask.Set) error {
	for _, holder := range holders {
		if err := n.Cgroups.Dissolve(tenant.Container(holder.Cgroup)); err != nil {
			return err
		}
	}
	return n.Cgroups.Disclaim(tenant.Path, cpus)
}

// Shares reports whether a container of the tenant already has any of cpus.
func (n Node) Shares(tenant *roster.Tenant, cpus mask.Set) bool {
	return !n.sharedWith(tenant, cpus, "").IsZero()
}

// sharedWith returns all CPUs of the tenant's containers that have any of cpus,
// but for the container in the given cgroup.
func (n Node) sharedWith(tenant *roster.Tenant, cpus mask.Set, except string) mask.Set {
	present, _ := n.Cgroups.Children(tenant.Path) // none, if the pod has ended
	var shared mask.Set
	for _, holder := range tenant.Holders {
		if theirs := holder.Grants.Total().CPUs; holder.Cgroup != except && slices.Contains(present, holder.Cgroup) && theirs.Overlaps(cpus) {
			shared = shared.Union(theirs)
		}
	}
	return shared
}

// Tidy takes from the cgroups above pods the exclusive CPUs that no tenant below
// them lists. The kernel leaves those behind when a pod's cgroup is removed.
func (n Node) Tidy(ctx context.Context) error {
	unlock, err := n.Roster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	stale, err := n.StaleExclusive()
	for _, s := range stale {
		listed, readErr := n.Cgroups.Exclusive(s.Path)
		if err = errors.Join(err, readErr); readErr == nil {
			err = errors.Join(err, n.Cgroups.SetExclusive(s.Path, listed.Minus(s.CPUs)))
		}
	}
	return err
}

// Stale is a cgroup above pods, with exclusive CPUs that no tenant below it lists.
type Stale struct {
	Path string
	CPUs mask.Set
}

// StaleExclusive returns what [Node.Tidy] would remove, from the bottom up.
func (n Node) StaleExclusive() ([]Stale, error) {
	tenants, err := n.Roster.AllTenants()
	if err != nil {
		return nil, err
	}
	inUse := map[string]mask.Set{}
	for _, tenant := range tenants {
		if inUse[tenant.Path], err = n.Cgroups.Exclusive(tenant.Path); err != nil {
			return nil, err
		}
	}
	parents, err := n.Cgroups.AbovePods()
	if err != nil {
		return nil, err
	}
	var stale []Stale
	for _, parent := range parents {
		listed, err := n.Cgroups.Exclusive(parent)
		if err != nil {
			return nil, err
		}
		for pod, cpus := range inUse {
			if strings.HasPrefix(pod, parent+"/") {
				listed = listed.Minus(cpus)
			}
		}
		if !listed.IsZero() {
			stale = append(stale, Stale{Path: parent, CPUs: listed})
		}
	}
	return stale, nil
}
