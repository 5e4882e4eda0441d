package pin

import (
	"slices"

	"github.com/dranuma/dranuma/pkg/cgroup"
	"github.com/dranuma/dranuma/pkg/enforce"
	"github.com/dranuma/dranuma/pkg/roster"
)

// describe returns a pod without its containers. The tenant is nil for an
// ordinary pod.
func (n Node) describe(node enforce.Node, cgroups cgroup.Pod, tenant *roster.Tenant) enforce.Pod {
	pod := enforce.Pod{UID: cgroups.UID, HasHugepages: !node.OrdinaryMems.IsZero() && n.Cgroups.HasHugepages(cgroups.Path)}
	if tenant != nil {
		pod.Grants, pod.SpecHugepages, pod.SpecQuota, pod.SpecWeight = tenant.Grants, tenant.SpecHugepages, tenant.SpecQuota, tenant.SpecWeight
	}
	return pod
}

// observe joins a tenant's entry with the containers that it has now. The
// containers of an ordinary pod are left alone, and so not listed.
func (n Node) observe(node enforce.Node, cgroups cgroup.Pod, tenant *roster.Tenant) (enforce.Pod, error) {
	pod := n.describe(node, cgroups, tenant)
	if tenant == nil {
		return pod, nil
	}
	names, err := n.Cgroups.Children(cgroups.Path)
	if err != nil && !cgroup.IsGone(err) {
		return enforce.Pod{}, err
	}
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
