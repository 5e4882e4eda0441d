package pin

import (
	"context"
	"errors"
	"fmt"
	"slices"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/hugepage"
	"github.com/dranuma/dranuma/pkg/mask"
	"github.com/dranuma/dranuma/pkg/roster"
)

// Arrival is a container that has its cgroup, and is about to start with grants.
type Arrival struct {
	Pod                cgroup.Pod
	Namespace, PodName string
	Holder             roster.Holder
}

// Admit makes the container's pod the owner of its claims, pins the container,
// and moves every other pod off its CPUs. The container must not run unless
// Admit succeeds. Admitting it again changes nothing.
func (n Node) Admit(ctx context.Context, arrival Arrival) error {
	unlock, err := n.Roster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()

	node, err := n.Roster.Node()
	if err != nil {
		return err
	}
	if err := n.takeClaims(arrival.Pod.UID, arrival.Holder.Grants.Claims()); err != nil {
		return err
	}
	cpus, path := arrival.Holder.Grants.Total().CPUs, arrival.Pod.Container(arrival.Holder.Cgroup)
	tenant, err := n.enrol(arrival)
	if err != nil {
		return err
	}
	// Sharing ends a partition, which may be all that keeps some pods away.
	if shared := n.sharedWith(tenant, cpus, arrival.Holder.Cgroup); !shared.IsZero() {
		if err := n.vacate(node, arrival.Pod, shared); err != nil {
			return err
		}
	}
	outcome, err := n.sync(node, arrival.Pod)
	if err != nil {
		return err
	}
	// Sync passes over cgroups that vanish, which is no success here.
	if !slices.ContainsFunc(outcome.Cgroups, func(a Applied) bool { return a.Path == path }) {
		return fmt.Errorf("cgroup %s does not exist", path)
	}
	// With a partition, the kernel has moved everyone, however many they are.
	if slices.ContainsFunc(outcome.Fences, func(f Fenced) bool { return f.Path == path && f.Partition != "" }) {
		return nil
	}
	return n.vacate(node, arrival.Pod, cpus)
}

// Adopt enters running containers into a roster that has lost them.
func (n Node) Adopt(ctx context.Context, running []Arrival) error {
	unlock, err := n.Roster.Lock(ctx)
	if err != nil {
		return err
	}
	defer unlock()
	for _, arrival := range running {
		_, err := n.enrol(arrival)
		if n.Cgroups.Vacant(arrival.Pod.Path, err) {
			continue
		}
		for _, claim := range arrival.Holder.Grants.Claims() {
			err = errors.Join(err, n.Roster.SetOwner(claim.UID, arrival.Pod.UID))
		}
		if err != nil {
			return err
		}
	}
	return nil
}

// enrol adds the container to its pod's entry, and drops those that have ended.
func (n Node) enrol(arrival Arrival) (*roster.Tenant, error) {
	tenant, err := n.Roster.Tenant(arrival.Pod.UID)
	if err != nil {
		return nil, err
	}
	if tenant == nil {
		tenant = &roster.Tenant{Namespace: arrival.Namespace, Name: arrival.PodName}
	}
	tenant.Pod = arrival.Pod
	if tenant.SpecWeight == 0 && len(arrival.Holder.Grants.Total().Fractions) > 0 {
		tenant.SpecWeight = n.Cgroups.Weight(tenant.Path)
	}
	for size := range arrival.Holder.Grants.Total().Hugepages {
		if _, known := tenant.SpecHugepages[size]; known {
			continue
		}
		limit, err := n.Cgroups.Limit(tenant.Path, cgroup.HugetlbFiles(size)[0])
		if err != nil {
			return nil, fmt.Errorf("read the pod's hugetlb limit, which needs the hugetlb cgroup controller: %w", err)
		}
		tenant.SpecHugepages = tenant.SpecHugepages.Plus(hugepage.Amounts{size: limit})
	}
	present, err := n.Cgroups.Children(tenant.Path)
	if err != nil {
		return nil, err
	}
	if i := slices.IndexFunc(tenant.Holders, func(h roster.Holder) bool { return h.Cgroup == arrival.Holder.Cgroup }); i >= 0 {
		// The hook of the container's first request may have rationed it.
		arrival.Holder.SpecQuota = tenant.Holders[i].SpecQuota
	}
	tenant.Holders = slices.DeleteFunc(tenant.Holders, func(h roster.Holder) bool {
		return h.Cgroup == arrival.Holder.Cgroup || !slices.Contains(present, h.Cgroup)
	})
	tenant.Holders = append(tenant.Holders, arrival.Holder)
	tenant.Grants = tenant.Grants.With(arrival.Holder.Grants...)
	return tenant, n.Roster.SetTenant(tenant)
}

// vacate moves every pod but one off cpus. The reconciler has usually done so
// since prepare, and then this only reads; but the daemon may have died first.
func (n Node) vacate(node enforce.Node, keep cgroup.Pod, cpus mask.Set) error {
	if cpus.IsZero() {
		return nil
	}
	pods, err := n.Cgroups.Pods()
	if err != nil {
		return err
	}
	for _, pod := range pods {
		if pod == keep {
			continue
		}
		// Trouble in a pod that is off the CPUs is no reason to refuse this one.
		if !n.mayRunOn(pod, cpus) {
			continue
		}
		if _, err := n.sync(node, pod); n.mayRunOn(pod, cpus) {
			return errors.Join(fmt.Errorf("pod %s could not be moved off CPUs %s", pod.UID, cpus), err)
		}
	}
	return nil
}

func (n Node) mayRunOn(pod cgroup.Pod, cpus mask.Set) bool {
	listed, err := n.Cgroups.CPUs(pod.Path)
	if err != nil {
		live, err := n.Cgroups.Populated(pod.Path)
		return live || err != nil
	}
	return listed.IsZero() || listed.Overlaps(cpus)
}
