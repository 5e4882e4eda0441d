package protection

import (
	"slices"

	corev1 "k8s.io/api/core/v1"
	resourcehelper "k8s.io/component-helpers/resource"

	"github.com/dranuma/dranuma/pkg/machine/hugepage"
	"github.com/dranuma/dranuma/pkg/machine/mask"
	"github.com/dranuma/dranuma/pkg/node/protection/plan"
	"github.com/dranuma/dranuma/pkg/node/status"
	"github.com/dranuma/dranuma/pkg/pinning/desired"
	"github.com/dranuma/dranuma/pkg/pinning/grant"
	"github.com/dranuma/dranuma/pkg/placement"
)

// podFacts is what is known about one pod, apart from its use of memory.
type podFacts struct {
	uid string
	// spec is nil if the daemon has not seen the pod in the API.
	spec *corev1.Pod
	// records are those of the pod's claims.
	records []*placement.Record
	// limits are those of the pod's cgroup. A hugetlb limit that is not set counts as 0.
	limits plan.Amounts
	// isGuaranteed says that the pod's memory limit is its request too.
	isGuaranteed bool
	// lastUnclaimed is the pod's present entry in [desired.NodeState.UnclaimedHugepages], or nil.
	lastUnclaimed hugepage.Amounts
}

// promisesOf returns what a claim holds on each NUMA node.
func promisesOf(record *placement.Record) (promises []plan.Promise) {
	for i := range record.Shares {
		share := &record.Shares[i]
		// A share has one NUMA node, unless its record was lost and rebuilt from grants. Such a share can have several, and
		// its amounts are split evenly among them.
		for id := range share.Mems.All() {
			amounts := plan.AmountsOf(share.Memory, share.Hugepages)
			for kind := range amounts {
				amounts[kind] /= int64(share.Mems.Len())
			}
			promises = append(promises, plan.Promise{ClaimUID: record.UID, NUMANode: id, Amounts: amounts})
		}
	}
	return promises
}

// claimed returns what the pod's claims hold on each NUMA node, and on all of them together.
func (f podFacts) claimed() (byNUMANode plan.ByNUMANode, total plan.Amounts) {
	byNUMANode, total = plan.ByNUMANode{}, plan.Amounts{}
	for _, record := range f.records {
		for _, promise := range promisesOf(record) {
			for kind, bytes := range promise.Amounts {
				byNUMANode.Add(promise.NUMANode, kind, bytes)
				total[kind] += bytes
			}
		}
	}
	return byNUMANode, total
}

// demand returns what the pod may take without having claimed it. The caller fills in Mems and Used. The second result
// is the pod's entry in [desired.NodeState.UnclaimedHugepages], or nil if it has none or that cannot be known.
func (f podFacts) demand() (plan.Pod, hugepage.Amounts) {
	pod := plan.Pod{UID: f.uid, Name: f.uid, Request: plan.Amounts{}, Bound: plan.ByNUMANode{}, Credit: plan.ByNUMANode{}}
	for _, record := range f.records {
		pod.Claims = append(pod.Claims, record.UID)
	}
	if f.spec != nil {
		pod.Name = f.spec.Namespace + "/" + f.spec.Name
	}
	if f.spec != nil && len(f.records) > 0 {
		return f.withClaims(pod)
	}
	claimed, total := f.claimed()
	pod.Limit = max(0, f.limits[plan.Memory]-total[plan.Memory])
	for kind, limit := range f.limits {
		unclaimed, wasKnown := f.lastUnclaimed[hugepage.Size(kind)]
		switch {
		case f.spec != nil && kind == plan.Memory:
			pod.Request[kind] = f.requested(kind)
		case f.spec != nil:
			// An in-place resize sets the hugetlb limits to 0, so the cgroup does not always show the request.
			pod.Request[kind] = max(limit, f.requested(kind))
		case kind == plan.Memory:
			if f.isGuaranteed && limit != desired.Unlimited {
				pod.Request[kind] = pod.Limit
			}
		case wasKnown:
			pod.Request[kind] = min(unclaimed, max(0, limit-total[kind]))
		default:
			// The pages beyond the claims may be for any of the containers.
			pod.Request[kind] = max(0, limit-total[kind])
			for id, amounts := range claimed {
				pod.Bound.Add(id, kind, max(0, limit-amounts[kind]))
			}
		}
	}
	if f.spec != nil {
		return pod, nil
	}
	return pod, f.lastUnclaimed
}

// withClaims is [podFacts.demand] for a pod with claims whose spec is known. A container that claims any memory or
// hugepages takes all that it uses from the claims' NUMA nodes. The other containers can be moved.
//
// For example, two holders share a claim of 32Mi of hugepages, and a sidecar requests 4Mi. The pod's hugetlb limit is
// then 36Mi. The sidecar's 4Mi are the Request, and are unclaimed. Each holder's own limit is 32Mi, so together the
// holders can reach the pod's limit, and 4Mi are Bound to the claim's NUMA node.
func (f podFacts) withClaims(pod plan.Pod) (_ plan.Pod, unclaimed hugepage.Amounts) {
	containers := status.Containers(f.spec, f.records)
	claimed, total := f.claimed()
	isFree := func(held grant.Resources) bool { return held.Mems.IsZero() }
	for kind, limit := range f.limits {
		most := func(chosen func(grant.Resources) bool) int64 { return f.most(containers, kind, total[kind], chosen) }
		pod.Request[kind] = most(isFree)
		others := most(func(held grant.Resources) bool { return held.Hugepages[hugepage.Size(kind)] == 0 })
		hugetlb := desired.PodHugetlbLimit(total[kind], others, max(limit, f.requested(kind)))
		for id, amounts := range claimed {
			bound := most(func(held grant.Resources) bool { return held.Mems.Has(id) })
			if kind == plan.Memory {
				// Only hugepages are counted against each NUMA node of a claim that spans several. Memory is seldom bound to
				// one NUMA node, so a holder finds elsewhere what another has taken.
				bound -= total[kind]
			} else {
				bound = min(bound, hugetlb) - amounts[kind]
			}
			pod.Bound.Add(id, kind, max(0, bound))
			if kind != plan.Memory && amounts[kind] > 0 {
				pod.Credit.Add(id, kind, max(0, pod.Request[kind]-(hugetlb-total[kind])))
			}
		}
		if kind != plan.Memory && total[kind] > 0 {
			unclaimed = unclaimed.Plus(hugepage.Amounts{hugepage.Size(kind): others})
		}
		if kind == plan.Memory && slices.ContainsFunc(containers, func(c status.Container) bool {
			return c.LongRunning && isFree(c.Grants.Total())
		}) {
			pod.Limit = max(0, limit-total[kind])
		}
	}
	return pod, unclaimed
}

// most returns the most of one kind that some of the pod's containers may have at one time, within their requests and
// claims. The function chooses the containers by the total of their grants. claimed is what the pod's claims hold.
func (f podFacts) most(
	containers []status.Container, kind plan.Kind, claimed int64, chosen func(grant.Resources) bool,
) int64 {
	// common is what the pod has for containers that have no request of their own.
	var common int64
	if podLevel := f.spec.Spec.Resources; podLevel != nil {
		// Nothing keeps such a container from the hugepages of its pod's claims.
		if common = amountOf(podLevel.Requests, kind); kind == plan.Memory {
			common = max(0, common-claimed)
		}
	}
	var together, largestInit, shared int64
	for _, c := range containers {
		held := c.Grants.Total()
		bytes := amountOf(c.Resources.Requests, kind)
		if pages := held.Hugepages[hugepage.Size(kind)]; pages > 0 {
			bytes = pages
		}
		switch {
		case !chosen(held):
		case bytes == 0 && kind != plan.Memory && status.MountsHugepages(f.spec, c.Container):
			// A runtime that sets no hugetlb limit on containers lets this one fill the volume.
			shared = f.requested(kind)
		case bytes == 0:
			shared = max(shared, common)
		case c.LongRunning:
			together += bytes
		case kind != plan.Memory:
			// The memory of an init container is left to be measured. It would otherwise count for the pod's whole life.
			largestInit = max(largestInit, together+bytes)
		}
	}
	return max(together, largestInit, shared)
}

// requested returns the request of the pod as a whole. The pod's spec must be known.
func (f podFacts) requested(kind plan.Kind) int64 {
	return amountOf(resourcehelper.PodRequests(f.spec, resourcehelper.PodResourcesOptions{}), kind)
}

// local returns the NUMA nodes of the pod's exclusive CPUs if it claims no memory to go with them.
func (f podFacts) local(numaNodesOf func(cpus mask.Set) mask.Set) (local mask.Set) {
	if _, total := f.claimed(); total[plan.Memory] == 0 {
		for _, record := range f.records {
			local = local.Union(numaNodesOf(record.CPUs()))
		}
	}
	return local
}

func amountOf(list corev1.ResourceList, kind plan.Kind) int64 {
	amount := list[corev1.ResourceName(kind.String())]
	return amount.Value()
}
