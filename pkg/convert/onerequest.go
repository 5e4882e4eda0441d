package convert

import (
	"fmt"
	"slices"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/resource"

	"github.com/dranuma/dranuma/api/v1alpha1"
)

// fold returns requests of which each container needs either one or all.
//
// With nodeAllocatableMapping, Kubernetes 1.37 cannot bind a pod in which a
// container names a claim twice: the scheduler lists that container twice in the
// pod's status, which the API server refuses. So the memory is spread over the
// requests for CPUs. It is on one NUMA node and under the pod-level limit either way.
func fold(p plan, requests []request, s settings) ([]request, error) {
	name, found := namesSeveral(p, requests)
	if !found {
		return requests, nil
	}
	refusal := func(advice string) error {
		return fmt.Errorf("container %q needs several requests, but with nodeAllocatableMapping Kubernetes lets it name only one or all; %s", name, advice)
	}
	switch {
	case s.numaNodes > 1:
		return nil, refusal("remove the annotation " + v1alpha1.AnnotationMaxNUMANodes + ", or let all containers share the pod's CPUs")
	case s.cpuClass != s.memoryClass:
		return nil, refusal("remove the annotation " + v1alpha1.AnnotationClass + ", or let all containers share the pod's CPUs")
	}
	var memory corev1.ResourceList
	if last := len(requests) - 1; requests[last].name == memoryRequest {
		requests, memory = requests[:last], requests[last].amounts
	}
	reseatInitContainers(p, requests)
	if name, found = namesSeveral(p, requests); found {
		return nil, refusal("start init containers before the sidecars, or give none more CPUs than one regular container has")
	}
	spreadMemory(p, requests, memory)
	return requests, nil
}

// namesSeveral finds a container that uses more than one request, but not all.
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

// reseatInitContainers gives an init container with several requests all of them
// while no sidecar runs on one, and after that its largest, if that will do.
func reseatInitContainers(p plan, requests []request) {
	sidecarRuns := false
	for i := range p.spec.InitContainers {
		c := &p.spec.InitContainers[i]
		used := usedBy(c.Name, requests)
		sidecarRuns = sidecarRuns || isSidecar(c) && len(used) > 0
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

// spreadMemory gives each request that is in use some memory, which binds its
// containers to the NUMA node: a container's own limit where it has one, and equal
// shares of the rest. The hugepages stay together, because a request's amount caps
// its containers, while all others are under the pod-level limit alone.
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
		if limit := p.container(r.users[0]).Resources.Limits.Memory(); r.name == sharedRequest || r.name == initRequest || limit.IsZero() {
			open = append(open, r)
		} else {
			give(r, limit.Value()/mebibyte-1)
		}
	}
	if len(open) == 0 {
		// What is left is an init container's, or nobody's.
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
