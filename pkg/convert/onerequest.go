package convert

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// namesClaimOnce reports whether each container may name the generated claim only once.
func (o Options) namesClaimOnce() bool { return o.NodeAllocatableMapping || o.ServerSide }

// restriction names, for a message, the option because of which [Options.namesClaimOnce] is true.
func (o Options) restriction() string {
	if o.NodeAllocatableMapping {
		return "nodeAllocatableMapping"
	}
	return "server-side apply"
}

// oneRequestOrAll regroups a claim's requests so that each container uses either one request or all of them. It returns
// an error if the pod's annotations or init containers make that impossible.
//
// An entry in a container's resources.claims names either one request or the whole claim. A container that uses several
// requests, but not all, therefore has to name the claim more than once. Kubernetes 1.37 cannot bind such a pod when
// the scheduler counts claims as pod requests ([Options.NodeAllocatableMapping]). The scheduler lists the container
// twice in the pod's status, and the API server refuses that status. Server-side apply refuses such a pod on any node
// ([Options.ServerSide]), because it tells the entries apart by the claim's name alone.
//
// A container normally uses one request for its CPUs and another for memory. So oneRequestOrAll removes the request for
// memory, and spreads its amounts over the requests for CPUs. The memory is still on one NUMA node, and still under the
// pod-level limit. A smaller request for memory remains if the pod has sharers, because they use no request for CPUs.
func oneRequestOrAll(p plan, requests []request, s settings, options Options) ([]request, error) {
	name, found := namesSeveral(p, requests)
	if !found {
		return requests, nil
	}
	refusal := func(advice string) error {
		return fmt.Errorf("container %q needs several requests, but with %s Kubernetes lets it name only one or all; %s",
			name, options.restriction(), advice)
	}
	const orShare = ", or let all containers share the pod's CPUs"
	switch {
	case s.numaNodes > 1:
		return nil, refusal("remove the annotation " + v1alpha1.AnnotationMaxNUMANodes + orShare)
	case s.cpuClass != s.memoryClass:
		return nil, refusal("remove the annotation " + v1alpha1.AnnotationClass + orShare)
	}
	var memory corev1.ResourceList
	if last := len(requests) - 1; requests[last].name == memoryRequest {
		requests, memory = requests[:last], requests[last].amounts
		if len(p.sharers) > 0 {
			requests = append(requests, request{name: memoryRequest, users: p.sharers, amounts: corev1.ResourceList{}})
		}
	}
	adjustInitContainers(p, requests)
	if name, found = namesSeveral(p, requests); found {
		return nil, refusal("start init containers before the sidecars, " +
			"or give none more CPUs than one regular container has")
	}
	spreadMemory(p, requests, memory)
	return requests, nil
}

// namesSeveral returns the name of a container that uses more than one of the claim's requests, but not all of them. It
// returns false if there is no such container. [oneRequestOrAll] explains why Kubernetes may refuse a pod that has one.
func namesSeveral(p plan, requests []request) (string, bool) {
	for _, name := range p.members {
		if n := len(usedBy(name, requests)); n > 1 && n < len(requests) {
			return name, true
		}
	}
	return "", false
}

func usedBy(container string, requests []request) []*request {
	var used []*request
	for i := range requests {
		if slices.Contains(requests[i].users, container) {
			used = append(used, &requests[i])
		}
	}
	return used
}

// adjustInitContainers tries to make each init container use either one of the claim's requests or all of them, for the
// reason given at [oneRequestOrAll]. It changes only the init containers that use several requests.
//
// Such a container normally gets all requests. But if a sidecar on the claim's CPUs has started earlier, the init
// container keeps only its largest request. If that request has too few CPUs for it, the init container is left
// unchanged.
func adjustInitContainers(p plan, requests []request) {
	sidecarRuns := false
	for i := range p.spec.InitContainers {
		c := &p.spec.InitContainers[i]
		used := usedBy(c.Name, requests)
		sidecarRuns = sidecarRuns || isSidecar(c) && len(used) > 0 && !slices.Contains(p.sharers, c.Name)
		switch {
		case isSidecar(c) || len(used) < 2:
		case !sidecarRuns:
			for j, r := range requests {
				if !slices.Contains(r.users, c.Name) {
					requests[j].users = append(slices.Clone(r.users), c.Name)
				}
			}
		case used[0].amounts.Cpu().Value() >= ownCPUs(c):
			for _, r := range used[1:] {
				r.users = slices.DeleteFunc(slices.Clone(r.users), func(name string) bool { return name == c.Name })
			}
		}
	}
}

// spreadMemory adds the pod's memory to the claim's requests for CPUs, in place of a separate request for memory. Each
// request that is used by a container gets at least 1Mi, so that the container's memory is bound to the NUMA node. If a
// request is for the CPUs of a single container, and that container has a memory limit, the request gets the amount of
// the limit. The remaining memory is divided equally among the other requests.
//
// The hugepages of each size all go to one request. The driver limits a container to the hugepages of the requests that
// the container uses, so dividing the hugepages would lower the containers' limits.
func spreadMemory(p plan, requests []request, memory corev1.ResourceList) {
	var used, open []*request
	mebibytes, left := map[*request]int64{}, memory.Memory().Value()/mebibyte
	give := func(r *request, n int64) {
		n = max(0, min(n, left))
		mebibytes[r], left = mebibytes[r]+n, left-n
	}
	for i := range requests {
		if r := &requests[i]; len(r.users) > 0 {
			used = append(used, r)
			give(r, 1)
		}
	}
	for _, r := range used {
		limit := p.container(r.users[0]).Resources.Limits.Memory()
		if r.name == sharedRequest || r.name == initRequest || r.name == memoryRequest || limit.IsZero() {
			open = append(open, r)
		} else {
			give(r, limit.Value()/mebibyte-1)
		}
	}
	if len(open) == 0 {
		// Each request has now been given as much memory as its container's limit. The pod may claim more than the sum of
		// those limits, for an init container or as spare pod-level memory. Give that surplus to the request that the most
		// containers use.
		open = []*request{slices.MaxFunc(used, func(a, b *request) int { return len(a.users) - len(b.users) })}
	}
	for i, r := range open {
		give(r, left/int64(len(open)-i))
	}
	for r, n := range mebibytes {
		if n > 0 {
			r.amounts[corev1.ResourceMemory] = *resource.NewQuantity(n*mebibyte, resource.BinarySI)
		}
	}
	for name, amount := range memory {
		if isHugepages(name) {
			asks := func(r *request) bool { return has(p.container(r.users[0]).Resources.Limits, name) }
			used[max(0, slices.IndexFunc(used, asks))].amounts[name] = amount
		}
	}
}

func (p *plan) container(name string) *corev1.Container {
	all := containersOf(p.spec)
	return all[slices.IndexFunc(all, func(c *corev1.Container) bool { return c.Name == name })]
}
